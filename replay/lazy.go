package replay

import (
	"io"
	"sync"

	"github.com/warpline/warpline/kernel"
)

// lazyKernel opens a command's kernel when it is first read, so that a deep queue of launches holds no files.
type lazyKernel struct {
	command    kernel.Command
	blocksLeft *int64 // of the whole run, if that is limited

	once   sync.Once
	opened kernel.Kernel
	err    error
}

func (k *lazyKernel) open() { k.opened, k.err = k.command.Open() }

func (k *lazyKernel) Launch() kernel.Launch { return k.command.Launch }

func (k *lazyKernel) NextBlock() (*kernel.Block, error) {
	if k.once.Do(k.open); k.err != nil {
		return nil, k.err
	}
	if k.blocksLeft != nil && *k.blocksLeft == 0 {
		return nil, io.EOF
	}
	block, err := k.opened.NextBlock()
	if k.blocksLeft != nil && err == nil {
		*k.blocksLeft--
	}
	return block, err
}

func (k *lazyKernel) ReadAhead() bool {
	k.once.Do(k.open)
	reader, ok := k.opened.(kernel.ReadAheader)
	return ok && reader.ReadAhead()
}

func (k *lazyKernel) Close() error {
	if k.once.Do(func() {}); k.opened == nil {
		return nil
	}
	return k.opened.Close()
}
