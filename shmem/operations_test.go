package shmem_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/warpline/warpline/clock"
	"github.com/warpline/warpline/shmem"
)

func TestPutsAndGetsMoveBytesRoundARing(t *testing.T) {
	const pes = 5
	for _, size := range []int{0, 1, 192, 193, 3000} {
		text := func(pe int) string { return strings.Repeat(string(rune('a'+pe%pes)), size) }
		alwaysPasses(t, pes, func(pe *shmem.PE) {
			me, next := pe.Number(), (pe.Number()+1)%pes
			first, second, own := malloc(pe, "first", size), malloc(pe, "second", size), pe.Private([]byte(text(me)))
			pe.Put(first, own, next)
			pe.Write(own, []byte(text(me+1))) // the blocking put has let go of it
			pe.PutNBI(second, own, next)
			pe.Barrier(pe.World())
			expect(pe, "the put", string(pe.Read(first)), text(me+pes-1))
			expect(pe, "the non-blocking put", string(pe.Read(second)), text(me))
			pe.Get(own, first, next)
			expect(pe, "the get", string(pe.Read(own)), text(me))
			pe.GetNBI(own, second, next)
			pe.Quiet()
			expect(pe, "the non-blocking get", string(pe.Read(own)), text(next))
		})
	}
}

func TestStridedTransfers(t *testing.T) {
	alwaysPasses(t, 2, func(pe *shmem.PE) {
		remote := malloc(pe, "remote", 14)
		if pe.Number() == 0 {
			local := pe.Private([]byte("aa..bb..cc"))
			pe.PutStrided(remote, local, shmem.Strides{Count: 3, Bytes: 2, Dst: 3, Src: 2}, 1)
			pe.Quiet()
			pe.GetStrided(local, remote, shmem.Strides{Count: 3, Bytes: 1, Dst: 1, Src: 6}, 1)
			expect(pe, "the gathered text", string(pe.Read(local)), "abc.bb..cc")
		}
		if pe.Barrier(pe.World()); pe.Number() == 1 {
			expect(pe, "the scattered text", string(pe.Read(remote)), "aa\x00\x00\x00\x00bb\x00\x00\x00\x00cc")
		}
	})
}

func TestEveryAtomicInEveryForm(t *testing.T) {
	const before = 0b1100
	cases := []struct {
		atomic shmem.Atomic
		after  int64
	}{
		{shmem.Fetch(), before}, {shmem.Set(-7), -7}, {shmem.Add(-13), -1}, {shmem.Inc(), 13},
		{shmem.And(0b1010), 0b1000}, {shmem.Or(0b1010), 0b1110}, {shmem.Xor(0b1010), 0b0110},
		{shmem.CompareSwap(before, -2), -2}, {shmem.CompareSwap(11, -2), before},
	}
	for _, width := range []int{4, 8} {
		alwaysPasses(t, 2, func(pe *shmem.PE) {
			words := malloc(pe, "words", 4*width)
			word := func(i int) shmem.Buffer { return words.Slice(i*width, width) }
			for _, c := range cases[:len(cases)*pe.Number()] {
				for i := range 3 {
					pe.PutValue(word(i), before, 0)
				}
				pe.Quiet()
				pe.Atomic(word(0), c.atomic, 0)
				pe.FetchAtomicNBI(word(3), word(1), c.atomic, 0)
				expect(pe, "the fetched value", pe.FetchAtomic(word(2), c.atomic, 0), before)
				pe.Quiet()
				expect(pe, "the value fetched without blocking", pe.Load(word(3)), before)
				for i := range 3 {
					expect(pe, fmt.Sprintf("word %d after %+v", i, c.atomic), pe.GetValue(word(i), 0), c.after)
				}
			}
		})
	}
}

func TestALockKeepsACounterRight(t *testing.T) {
	const pes, rounds = 4, 3
	alwaysPasses(t, pes, func(pe *shmem.PE) {
		lock, count := malloc(pe, "lock", 8), malloc(pe, "count", 8)
		for range rounds {
			for pe.FetchAtomic(lock, shmem.CompareSwap(0, 1), 0) != 0 {
				pe.Compute(clock.Microsecond)
			}
			pe.PutValue(count, pe.GetValue(count, 1)+1, 1)
			pe.Quiet()
			pe.Atomic(lock, shmem.Set(0), 0)
		}
		pe.Barrier(pe.World())
		expect(pe, "the count", pe.GetValue(count, 1), pes*rounds)
	})
}

func TestEachWayToHandOverData(t *testing.T) {
	type buffers struct{ data, own, flag shmem.Buffer }
	senders := map[string]func(*shmem.PE, buffers){
		"signal":              func(pe *shmem.PE, b buffers) { pe.PutSignal(b.data, b.own, b.flag, shmem.Set(1), 1) },
		"non-blocking signal": func(pe *shmem.PE, b buffers) { pe.PutSignalNBI(b.data, b.own, b.flag, shmem.Add(1), 1) },
		"fence":               func(pe *shmem.PE, b buffers) { pe.PutNBI(b.data, b.own, 1); pe.Fence(); pe.PutValue(b.flag, 1, 1) },
		"two contexts": func(pe *shmem.PE, b buffers) {
			ctx := pe.NewContext(shmem.ContextOptions{Window: 1})
			ctx.PutNBI(b.data, b.own, 1)
			ctx.Quiet()
			pe.Atomic(b.flag, shmem.Inc(), 1)
		},
	}
	receivers := map[string]func(*shmem.PE, shmem.Buffer){
		"wait": func(pe *shmem.PE, flag shmem.Buffer) { expect(pe, "the flag", pe.WaitUntil(flag, shmem.NE, 0), 1) },
		"wait for any": func(pe *shmem.PE, flag shmem.Buffer) {
			expect(pe, "the index", pe.WaitUntilAny([]shmem.Buffer{flag.Word(1), flag}, shmem.GT, 0), 1)
		},
		"wait for all": func(pe *shmem.PE, flag shmem.Buffer) { pe.WaitUntilAll([]shmem.Buffer{flag, flag}, shmem.EQ, 1) },
		"test":         polling(func(pe *shmem.PE, flag shmem.Buffer) bool { return pe.Test(flag, shmem.GE, 1) }),
		"test all":     polling(func(pe *shmem.PE, flag shmem.Buffer) bool { return pe.TestAll([]shmem.Buffer{flag}, shmem.EQ, 1) }),
		"signal fetch": polling(func(pe *shmem.PE, flag shmem.Buffer) bool { return pe.Signal(flag) == 1 }),
	}
	text := strings.Repeat("payload", 100)
	for how, send := range senders {
		for wait, receive := range receivers {
			t.Run(how+"/"+wait, func(t *testing.T) {
				alwaysPasses(t, 2, func(pe *shmem.PE) {
					b := buffers{malloc(pe, "data", len(text)), pe.Private([]byte(text)), malloc(pe, "flags", 16).Word(0)}
					if pe.Number() == 0 {
						send(pe, b)
						return
					}
					receive(pe, b.flag)
					expect(pe, "the data", string(pe.Read(b.data)), text)
				})
			})
		}
	}
}

func polling(ready func(*shmem.PE, shmem.Buffer) bool) func(*shmem.PE, shmem.Buffer) {
	return func(pe *shmem.PE, flag shmem.Buffer) {
		for !ready(pe, flag) {
			pe.Compute(clock.Microsecond)
		}
	}
}

func TestComparisonsAreSigned(t *testing.T) {
	alwaysPasses(t, 1, func(pe *shmem.PE) {
		word, holds := malloc(pe, "word", 4), ""
		pe.Store(word, -1)
		for _, value := range []int64{-2, -1, 0} {
			for cmp := range shmem.LE + 1 {
				if pe.Test(word, cmp, value) {
					holds += fmt.Sprintf("%v%d ", cmp, value)
				}
			}
		}
		expect(pe, "what holds of -1", holds, "!=-2 >-2 >=-2 ==-1 >=-1 <=-1 !=0 <0 <=0 ")
	})
}

func TestTeamsHaveTheirOwnMemoryAndBarriers(t *testing.T) {
	alwaysPasses(t, 7, func(pe *shmem.PE) {
		row, column := pe.World().Split2D(pe, 3)
		want := [][2]int64{{3, 9}, {3, 5}, {3, 7}, {12, 9}, {12, 5}, {12, 7}, {6, 9}}[pe.Number()]
		for i, team := range []*shmem.Team{row, column} {
			expect(pe, "the PE of its rank", team.PE(team.Rank()), pe.Number())
			expect(pe, "the rank of its PE", team.RankOf(pe.Number()), team.Rank())
			sum := team.Malloc(pe, "sum", 8)
			for rank := range team.Size() {
				pe.Atomic(sum, shmem.Add(int64(pe.Number())), team.PE(rank))
			}
			pe.Barrier(team)
			expect(pe, "the sum of the members", pe.Load(sum), want[i])
		}
		backwards := pe.World().SplitStrided(pe, 6, -2, 3)
		expect(pe, "membership", backwards != nil, pe.Number() >= 2 && pe.Number()%2 == 0)
	})
}

func TestNoPELeavesABarrierBeforeTheLastEnters(t *testing.T) {
	const pes = 11
	alwaysPasses(t, pes, func(pe *shmem.PE) {
		for round := range 3 {
			if pe.Number() == 4*round {
				pe.Compute(10 * clock.Millisecond)
			}
			pe.Barrier(pe.World())
			expect(pe, "the rounds passed", int(pe.Now()/(10*clock.Millisecond)), round+1)
		}
	})
}

func TestARegionOnceBoundAndEnabledIsOpen(t *testing.T) {
	alwaysPasses(t, 2, func(pe *shmem.PE) {
		word := pe.World().Register(pe, "word", 8)
		pe.Bind(word)
		pe.Enable(word)
		expect(pe, "the obstacle", pe.Exposed(word), nil)
		pe.Barrier(pe.World())
		pe.PutValue(word, 5, 1-pe.Number())
		pe.Barrier(pe.World())
		expect(pe, "the word", pe.Load(word), 5)
		pe.Free(word)
	})
}

func TestATimingOnlyRunNeedsNoMemory(t *testing.T) {
	const size = 1 << 40
	result, err := run(2, shmem.Config{TimingOnly: true}, func(pe *shmem.PE) {
		huge := malloc(pe, "huge", size+8)
		data, flag := huge.Slice(0, size), huge.Slice(size, 8)
		if pe.Number() == 0 {
			pe.PutSignal(data, data, flag, shmem.Set(9), 1)
		} else {
			pe.WaitUntil(flag, shmem.EQ, 9)
		}
	})
	if want := hosts.NICRate().Time(size); err != nil || result.End < want || result.End > want+10*clock.Microsecond {
		t.Errorf("it ends at %v, want %v: %v", result.End, want, err)
	}
}
