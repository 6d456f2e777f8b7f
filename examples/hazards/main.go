// Hazards runs UCC's first one-sided alltoall on Slingshot under the checker, then a mended one.
//
// The first has two faults. Nothing keeps the add that counts a block behind the block itself, so a rank can finish
// before its data is there. And a fast rank's next call can reach a slow rank that has yet to reset its counter,
// which loses the add and hangs.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"

	"github.com/warpline/warpline/clock"
	"github.com/warpline/warpline/fabric"
	"github.com/warpline/warpline/shmem"
)

const (
	ranks      = 4
	blockBytes = 1024
	calls      = 2
)

type alltoall func(pe *shmem.PE, dst, src, counter shmem.Buffer)

func block(b shmem.Buffer, rank int) shmem.Buffer { return b.Slice(rank*blockBytes, blockBytes) }

func original(pe *shmem.PE, dst, src, counter shmem.Buffer) {
	for i := 1; i <= ranks; i++ {
		peer := (pe.Number() + i) % ranks
		pe.PutNBI(block(dst, pe.Number()), block(src, peer), peer)
		pe.Atomic(counter, shmem.Inc(), peer)
	}
	pe.WaitUntil(counter, shmem.GE, ranks)
	pe.Quiet()
	pe.Store(counter, 0)
}

func mended(pe *shmem.PE, dst, src, counter shmem.Buffer) {
	pe.Sync(pe.World()) // every rank has reset its counter and is done with its destination
	for i := 1; i <= ranks; i++ {
		peer := (pe.Number() + i) % ranks
		pe.PutSignalNBI(block(dst, pe.Number()), block(src, peer), counter, shmem.Inc(), peer)
	}
	pe.WaitUntil(counter, shmem.GE, ranks)
	pe.Quiet()
	pe.Store(counter, 0)
}

// check calls an alltoall back to back. A seed other than 0 shuffles the order of delivery.
func check(call alltoall, seed uint64) error {
	system, err := fabric.Load("slingshot-hosts")
	if err != nil {
		return err
	}
	f, err := fabric.New(new(clock.Clock), system, fabric.Placement{Ranks: ranks})
	if err != nil {
		return err
	}
	world, err := shmem.NewWorld(f, shmem.Config{Check: true, Seed: seed})
	if err != nil {
		return err
	}
	_, err = world.Run(context.Background(), func(pe *shmem.PE) {
		all := pe.World()
		dst, src := all.Malloc(pe, "destination", ranks*blockBytes), all.Malloc(pe, "source", ranks*blockBytes)
		counter := all.Malloc(pe, "counter", 8)
		for range calls {
			call(pe, dst, src, counter)
			pe.Read(dst)
		}
	})
	return err
}

const seeds = 100

func report(w io.Writer, name string, call alltoall) error {
	var first shmem.Findings
	faulty, hung := 0, 0
	for seed := range uint64(seeds) {
		var findings shmem.Findings
		if err := check(call, seed); err == nil {
			continue
		} else if !errors.As(err, &findings) {
			return err
		}
		if faulty++; first == nil {
			first = findings
		}
		if findings[len(findings)-1].Kind == shmem.Deadlock {
			hung++
		}
	}
	fmt.Fprintf(w, "%s: of %d orders of delivery, %d have findings and %d hang\n", name, seeds, faulty, hung)
	if first != nil {
		fmt.Fprintf(w, "%v\n\n", first)
	}
	return nil
}

func main() {
	if err := errors.Join(report(os.Stdout, "original", original), report(os.Stdout, "mended", mended)); err != nil {
		log.Fatal(err)
	}
}
