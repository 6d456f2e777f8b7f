package trace

import (
	"errors"
	"io"
	"sync"
	"sync/atomic"

	"github.com/warpline/warpline/kernel"
)

const (
	// Spare threads read ahead until this much is ready, and start again when half of it has gone. Working in bursts
	// keeps each thread's data in its own cache.
	readAheadBytes = 1 << 20
	// maxUnassembled bounds the batches that wait for an earlier one.
	maxUnassembled = 64
)

// Reader is a kernel that comes from a trace file, in any dialect and encoding.
type Reader struct {
	path   string
	source *source
	code   codeTable
	spool  spool
	hungry atomic.Bool

	claimMu  sync.Mutex // serialises the source
	claimed  int
	drained  bool
	inFlight sync.WaitGroup

	mu        sync.Mutex // guards all below
	changed   sync.Cond
	parsers   []*parser
	spare     []*batch
	waiting   [maxUnassembled]*parsedChunk
	assembled atomic.Int64
	assembler assembler
	lines     int
	err       error // io.EOF once all is assembled
}

type parsedChunk struct {
	*batch
	last bool
}

// Open reads a kernel file's header. The blocks are read as they are asked for.
func Open(path string) (*Reader, error) {
	s, err := openSource(path)
	if err != nil {
		return nil, err
	}
	r := &Reader{path: path, source: s, lines: s.headerLines}
	r.changed.L = &r.mu
	r.hungry.Store(true)
	if s.raw {
		r.assembler = newUngrouped(&s.layout, &r.code, &r.spool)
	} else {
		r.assembler = &grouped{blockQueue: blockQueue{code: &r.code}, layout: &s.layout, spool: &r.spool}
	}
	return r, nil
}

// Launch implements [kernel.Kernel].
func (r *Reader) Launch() kernel.Launch { return r.source.Launch }

// NextBlock implements [kernel.Kernel].
func (r *Reader) NextBlock() (*kernel.Block, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for {
		block, err := r.assembler.next()
		switch {
		case err != nil:
			return nil, &Error{r.path, r.lines, err}
		case block != nil:
			if r.err == nil && r.assembler.readyBytes() < readAheadBytes/2 && !r.hungry.Load() {
				r.hungry.Store(true)
			}
			return block, nil
		case r.err != nil:
			return nil, r.err
		}
		before := r.assembled.Load()
		r.mu.Unlock()
		worked := r.work()
		r.mu.Lock()
		for !worked && r.assembled.Load() == before {
			r.changed.Wait()
		}
	}
}

// ReadAhead implements [kernel.ReadAheader].
func (r *Reader) ReadAhead() bool {
	return r.hungry.Load() && r.claimMu.TryLock() && r.parseChunk() || r.source.decodeAhead()
}

// work is ReadAhead for a thread that waits for a block.
func (r *Reader) work() bool {
	if !r.claimMu.TryLock() {
		if r.source.decodeAhead() {
			return true
		}
		r.claimMu.Lock()
	}
	return r.parseChunk()
}

// parseChunk reads, parses and hands in the next chunk, if there is one. It unlocks claimMu as early as it can.
func (r *Reader) parseChunk() bool {
	if r.drained || r.claimed-int(r.assembled.Load()) == maxUnassembled {
		r.claimMu.Unlock()
		return false
	}
	r.inFlight.Add(1)
	defer r.inFlight.Done()
	c := chunkPool.Get().(*chunk)
	defer chunkPool.Put(c)
	c.text = nil
	last, err := r.source.chunks.claim(c)
	number := r.claimed
	r.claimed++
	r.drained = last || err != nil
	r.claimMu.Unlock()

	if loadErr := r.source.chunks.load(c); loadErr != nil {
		err = loadErr
	}
	p, b := r.borrow()
	p.parse(c.text, b)
	if b.err == nil && err != nil {
		b.lines, b.err = b.lines+1, err
	}
	r.handIn(number, p, &parsedChunk{b, last})
	return true
}

func (r *Reader) borrow() (p *parser, b *batch) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if n := len(r.parsers); n > 0 {
		p, r.parsers = r.parsers[n-1], r.parsers[:n-1]
	} else {
		p = newParser(&r.source.layout, &r.code)
	}
	if n := len(r.spare); n > 0 {
		b, r.spare = r.spare[n-1], r.spare[:n-1]
		return p, b
	}
	return p, new(batch)
}

// handIn assembles every batch whose turn has come.
func (r *Reader) handIn(number int, p *parser, parsed *parsedChunk) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.parsers = append(r.parsers, p)
	r.waiting[number%maxUnassembled] = parsed
	for r.err == nil {
		slot := &r.waiting[r.assembled.Load()%maxUnassembled]
		if *slot == nil {
			break
		}
		b := (*slot).batch
		r.err = r.assemble(b, (*slot).last)
		clear(b.segments)
		*b = batch{items: b.items[:0], segments: b.segments[:0], positions: b.positions[:0]}
		*slot, r.spare = nil, append(r.spare, b)
		r.assembled.Add(1)
	}
	if r.err != nil || r.assembler.readyBytes() >= readAheadBytes {
		r.hungry.Store(false)
	}
	r.changed.Broadcast()
}

func (r *Reader) assemble(b *batch, last bool) error {
	line, err := r.assembler.add(b)
	if err == nil {
		line, err = b.lines, b.err
	}
	if err == nil && last {
		if err = r.assembler.end(); err == nil {
			r.lines += b.lines
			return io.EOF
		}
	}
	if err != nil {
		return &Error{r.path, r.lines + line, err}
	}
	r.lines += b.lines
	return nil
}

// Close implements [kernel.Kernel].
func (r *Reader) Close() error {
	r.claimMu.Lock()
	r.drained = true
	r.claimMu.Unlock()
	r.inFlight.Wait()
	r.hungry.Store(false)
	return errors.Join(r.source.close(), r.spool.close())
}
