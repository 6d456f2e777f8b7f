package cli

import (
	"context"
	"errors"
	"time"

	"github.com/warpline/warpline/gpu"
)

var errInterrupted = errors.New("interrupted")

// interruptGrace is how long an interrupted job gets to stop. It may be deep in reading a large file.
const interruptGrace = 200 * time.Millisecond

// interruptibly runs a job, but does not wait long for it after Ctrl-C. The process is about to exit then.
func interruptibly(ctx context.Context, job func() error) error {
	var err error
	done := make(chan struct{})
	go func() {
		defer close(done)
		err = job()
	}()
	select {
	case <-done:
		if err == nil || ctx.Err() == nil {
			return err
		}
	case <-ctx.Done():
		select {
		case <-done:
		case <-time.After(interruptGrace):
		}
	}
	return errInterrupted
}

// onDevice runs a job on a new device.
func onDevice(ctx context.Context, spec *gpu.Spec, options gpu.Options, job func(*gpu.Device) error) error {
	return interruptibly(ctx, func() error { return gpu.With(spec, options, job) })
}
