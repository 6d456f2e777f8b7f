package shmem_test

import (
	"context"
	"fmt"
	"log"

	"github.com/warpline/warpline/clock"
	"github.com/warpline/warpline/fabric"
	"github.com/warpline/warpline/shmem"
)

// One PE hands a greeting to another across Slingshot, under the checker.
func Example() {
	system, err := fabric.Load("slingshot-hosts")
	if err != nil {
		log.Fatal(err)
	}
	f, err := fabric.New(new(clock.Clock), system, fabric.Placement{Ranks: 2})
	if err != nil {
		log.Fatal(err)
	}
	world, err := shmem.NewWorld(f, shmem.Config{Check: true})
	if err != nil {
		log.Fatal(err)
	}
	_, err = world.Run(context.Background(), func(pe *shmem.PE) {
		inbox, flag := pe.World().Malloc(pe, "inbox", 5), pe.World().Malloc(pe, "flag", 8)
		if pe.Number() == 0 {
			pe.PutSignal(inbox, pe.Private([]byte("hello")), flag, shmem.Set(1), 1)
			return
		}
		pe.WaitUntil(flag, shmem.EQ, 1)
		fmt.Printf("%s after %.1f us\n", pe.Read(inbox), pe.Now().Micros())
	})
	fmt.Println("findings:", err)
	// Output:
	// hello after 3.1 us
	// findings: <nil>
}

// A caller that owns the clock starts threads from its own events: here a tile leaves each time one is computed.
func ExampleWorld_Go() {
	system, err := fabric.Load("dgx-h100")
	if err != nil {
		log.Fatal(err)
	}
	var c clock.Clock
	f, err := fabric.New(&c, system, fabric.Placement{Ranks: 2})
	if err != nil {
		log.Fatal(err)
	}
	world, err := shmem.NewWorld(f, shmem.Config{TimingOnly: true})
	if err != nil {
		log.Fatal(err)
	}
	var tile, count shmem.Buffer
	world.Start(func(pe *shmem.PE) {
		tile, count = pe.World().Malloc(pe, "tile", 1<<20), pe.World().Malloc(pe, "count", 8)
		if pe.Number() == 1 {
			pe.WaitUntil(count, shmem.EQ, 3)
			fmt.Printf("all tiles are there after %.0f us\n", pe.Now().Micros())
		}
	})
	for _, computed := range []clock.Micros{10, 20, 30} {
		c.At(computed.Time(), clock.Func(func() {
			world.Go(0, func(pe *shmem.PE) { pe.PutSignal(tile, tile, count, shmem.Inc(), 1) })
		}))
	}
	c.Run()
	if _, err := world.Finish(); err != nil {
		log.Fatal(err)
	}
	// Output: all tiles are there after 35 us
}
