package shmem_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/warpline/warpline/clock"
	"github.com/warpline/warpline/fabric"
	"github.com/warpline/warpline/shmem"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

var hosts = must(fabric.Load("slingshot-hosts"))

func provider(name string, overrides ...string) *shmem.Provider {
	return new(must(shmem.LoadProvider(name, overrides...)))
}

func newFabric(pes int) *fabric.Fabric {
	return must(fabric.New(new(clock.Clock), hosts, fabric.Placement{Ranks: pes}))
}

// run runs a program with a PE on each node.
func run(pes int, config shmem.Config, program func(*shmem.PE)) (shmem.Result, error) {
	return must(shmem.NewWorld(newFabric(pes), config)).Run(context.Background(), program)
}

// alwaysPasses runs a correct program under the checker on every provider, with and without a proxy, in many orders.
func alwaysPasses(t *testing.T, pes int, program func(*shmem.PE)) {
	t.Helper()
	softwares := []shmem.Software{{}, {SignalWaits: true, BounceBytes: 2048}, {Network: shmem.Costs{Proxy: 1}}}
	for _, name := range []string{"cxi", "verbs", "nvlink"} {
		p := provider(name)
		for seed := range uint64(24) {
			if _, err := run(pes, shmem.Config{Network: p, Software: softwares[seed%3], Check: true, Seed: seed}, program); err != nil {
				t.Fatalf("%s, seed %d: %v", name, seed, err)
			}
		}
	}
}

// expect ends the run unless a value is as it should be.
func expect[T comparable](pe *shmem.PE, what string, got, want T) {
	if got != want {
		pe.Fail(fmt.Errorf("%s is %v, want %v", what, got, want))
	}
}

func malloc(pe *shmem.PE, name string, size int) shmem.Buffer {
	return pe.World().Malloc(pe, name, size)
}
