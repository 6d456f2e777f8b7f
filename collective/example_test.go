package collective_test

import (
	"context"
	"fmt"
	"log"

	"github.com/warpline/warpline/clock"
	"github.com/warpline/warpline/collective"
	"github.com/warpline/warpline/fabric"
	"github.com/warpline/warpline/shmem"
)

// Eight PEs on two nodes gather a letter from each.
func Example() {
	system, err := fabric.Load("alps")
	if err != nil {
		log.Fatal(err)
	}
	library, err := collective.LoadLibrary("nccl")
	if err != nil {
		log.Fatal(err)
	}
	f, err := fabric.New(new(clock.Clock), system, fabric.Placement{Ranks: 8})
	if err != nil {
		log.Fatal(err)
	}
	world, err := shmem.NewWorld(f, shmem.Config{Software: library.Software})
	if err != nil {
		log.Fatal(err)
	}
	_, err = world.Run(context.Background(), func(pe *shmem.PE) {
		comm := collective.New(pe, pe.World(), &library)
		letter, all := pe.Private([]byte{"warpline"[pe.Number()]}), pe.Private(make([]byte, 8))
		plan, err := comm.Do(pe, collective.Call{Op: collective.Allgather, Src: letter, Dst: all})
		if err != nil {
			pe.Fail(err)
		}
		if pe.Number() == 5 {
			fmt.Printf("%s, by %s\n", pe.Read(all), plan.Algorithm)
		}
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: warpline, by ring
}

func ExampleBenchmark() {
	system, err := fabric.Load("slingshot-hosts")
	if err != nil {
		log.Fatal(err)
	}
	library, err := collective.LoadLibrary("raw")
	if err != nil {
		log.Fatal(err)
	}
	b := collective.Benchmark{System: system, Library: &library, Placement: fabric.Placement{Ranks: 16}, Op: collective.Allreduce, Bytes: 1 << 30}
	for _, b.Algorithm = range []string{"ring", "doubling"} {
		m, err := b.Measure(context.Background())
		if err != nil {
			log.Fatal(err)
		}
		fmt.Printf("%s: %.0f GB/s\n", m.Algorithm, m.BusRate)
	}
	// Output:
	// ring: 24 GB/s
	// doubling: 11 GB/s
}
