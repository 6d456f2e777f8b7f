package replay

import (
	"errors"
	"fmt"
	"strings"

	"github.com/warpline/warpline/gpu"
	"github.com/warpline/warpline/kernel"
)

func withKernel(c kernel.Command, use func(kernel.Kernel) error) error {
	k, err := c.Open()
	if err != nil {
		return err
	}
	return errors.Join(use(k), k.Close())
}

// step is a command that a run includes.
type step struct {
	kernel.Command
	number int
	timed  bool
	weight float64 // its guessed share of the run's time
}

// plan leaves out the launches that are neither timed nor needed to warm L2, and all that follows the last timed one.
func plan(commands []kernel.Command, options Options) []step {
	var steps []step
	number, needed := 0, 0
	for _, c := range commands {
		s := step{Command: c}
		if c.Open != nil {
			number++
			s.number, s.timed = number, options.Select == nil || options.Select(number, c.Launch)
			if s.weight = float64(c.Size); c.Size == 0 {
				s.weight = float64(c.Launch.Grid.Size() * c.Launch.WarpsPerBlock())
			}
		}
		if s.timed || c.Open == nil || options.WarmSkipped {
			steps = append(steps, s)
		}
		if s.timed {
			needed = len(steps)
		}
	}
	return steps[:needed]
}

// blame says which launch a fault is in.
func (s *step) blame(err error) error {
	if fault, ok := errors.AsType[*gpu.KernelError](err); ok {
		err = fault.Cause
	}
	if s.Origin == "" {
		return fmt.Errorf("kernel %s: %w", s.Launch.Name, err)
	}
	if strings.HasPrefix(err.Error(), s.Origin) {
		return err
	}
	return fmt.Errorf("%s: %w", s.Origin, err)
}
