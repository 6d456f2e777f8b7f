package shmem_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/warpline/warpline/clock"
	"github.com/warpline/warpline/fabric"
	"github.com/warpline/warpline/shmem"
)

func allToAll(pe *shmem.PE) {
	const block = 512
	n := pe.World().Size()
	src, dst := malloc(pe, "source", block), malloc(pe, "destination", n*block)
	for i := range n {
		pe.PutNBI(dst.Slice(pe.Number()*block, block), src, (pe.Number()+i)%n)
	}
	pe.Barrier(pe.World())
}

func TestARunRepeatsExactly(t *testing.T) {
	history := func(config shmem.Config) (messages []shmem.Message) {
		config.Observe = func(m shmem.Message) { messages = append(messages, m) }
		must(run(40, config, allToAll))
		return messages
	}
	plain, seeded := history(shmem.Config{}), history(shmem.Config{Seed: 1})
	for name, same := range map[string]bool{
		"again":                    slices.Equal(plain, history(shmem.Config{})),
		"with timing only":         slices.Equal(plain, history(shmem.Config{TimingOnly: true})),
		"under the checker":        slices.Equal(plain, history(shmem.Config{Check: true})),
		"with the same seed":       slices.Equal(seeded, history(shmem.Config{Seed: 1})),
		"but not with other seeds": !slices.Equal(seeded, history(shmem.Config{Seed: 2})),
	} {
		if !same {
			t.Error("the messages should be the same", name)
		}
	}
}

func TestACallerCanAdvanceTheClockInSteps(t *testing.T) {
	want := must(run(8, shmem.Config{}, allToAll))
	f := newFabric(8)
	c, world := f.Clock(), must(shmem.NewWorld(f, shmem.Config{}))
	c.AdvanceTo(clock.Second)
	world.Start(allToAll)
	for !world.Done() {
		c.AdvanceTo(c.Now() + 70*clock.Nanosecond)
	}
	if got, err := world.Finish(); err != nil || got.End != clock.Second+want.End {
		t.Errorf("it ends at %v, want a second after %v: %v", got.End, want.End, err)
	}
}

func TestSuspendedThreadsOverlap(t *testing.T) {
	f := newFabric(1)
	result, err := must(shmem.NewWorld(f, shmem.Config{})).Run(t.Context(), func(pe *shmem.PE) {
		pe.Compute(clock.Millisecond)
		pe.Parallel(3, func(i int, thread *shmem.PE) {
			thread.Suspend(func(done clock.Handler) { f.Clock().After(clock.Time(i)*clock.Millisecond, done) })
		})
	})
	if err != nil || result.End != 3*clock.Millisecond {
		t.Errorf("it ends at %v: %v", result.End, err)
	}
}

// ledger counts the bytes that each rank's memory reads and writes.
type ledger struct{ read, written [2]int }

func (l *ledger) Access(a fabric.Access, done clock.Handler) {
	if a.Write {
		l.written[a.Rank] += a.Bytes
	} else {
		l.read[a.Rank] += a.Bytes
	}
	done.Fire()
}

func TestTheMemoryHookSeesEachByteOnceAtEachEnd(t *testing.T) {
	f, seen := newFabric(2), new(ledger)
	f.Memory = seen
	must(must(shmem.NewWorld(f, shmem.Config{TimingOnly: true})).Run(t.Context(), func(pe *shmem.PE) {
		if b := malloc(pe, "b", 1<<20); pe.Number() == 0 {
			pe.PutSignal(b.Slice(8, 1000), b.Slice(8, 1000), b.Word(0), shmem.Inc(), 1)
			pe.Get(b.Slice(0, 500_000), b.Slice(0, 500_000), 1)
		}
	}))
	if want := (ledger{read: [2]int{1000, 500_000}, written: [2]int{500_000, 1008}}); *seen != want {
		t.Errorf("the memories saw %+v, want %+v", *seen, want)
	}
}

func TestARunThatEndsEarlySaysWhyAndFreesItsThreads(t *testing.T) {
	before := runtime.NumGoroutine()
	stuckBut := func(first func(*shmem.PE)) func(*shmem.PE) {
		return func(pe *shmem.PE) {
			if pe.Barrier(pe.World()); pe.Number() == 1 {
				first(pe)
			}
			pe.Barrier(pe.World())
		}
	}
	mine := errors.New("mine")
	if _, err := run(50, shmem.Config{}, stuckBut(func(pe *shmem.PE) { pe.Fail(mine) })); !errors.Is(err, mine) {
		t.Errorf("Fail gives %v", err)
	}
	if _, err := run(50, shmem.Config{}, stuckBut(func(*shmem.PE) { panic("boom") })); !strings.Contains(fmt.Sprint(err), "PE 1 panicked: boom") {
		t.Errorf("a panic gives %v", err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	_, err := must(shmem.NewWorld(newFabric(50), shmem.Config{})).Run(ctx, func(pe *shmem.PE) {
		for cancel(); ; {
			pe.Barrier(pe.World())
		}
	})
	if !errors.Is(err, context.Canceled) {
		t.Errorf("cancelling gives %v", err)
	}
	if left := runtime.NumGoroutine() - before; left > 0 {
		t.Errorf("%d goroutines are left", left)
	}
}

func BenchmarkAllToAll(b *testing.B) {
	for name, config := range map[string]shmem.Config{"timing": {TimingOnly: true}, "bytes": {}, "checked": {Check: true}} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			messages := 0
			for b.Loop() {
				messages += must(run(256, config, allToAll)).Messages
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(messages), "ns/message")
		})
	}
}
