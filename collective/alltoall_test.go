package collective_test

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/warpline/warpline/collective"
	"github.com/warpline/warpline/shmem"
)

// exchange is one member's buffers for alltoalls on a team.
type exchange struct {
	team *shmem.Team
	comm *collective.Comm
	call collective.Call
	sent int
}

func newExchange(pe *shmem.PE, team *shmem.Team, algorithm string, element, count int) *exchange {
	size := team.Size() * element * count
	return &exchange{team: team, comm: collective.New(pe, team, &ucc), call: collective.Call{
		Op: collective.Alltoall, Algorithm: algorithm, ElementBytes: element,
		Src: team.Malloc(pe, "source", size), Dst: team.Malloc(pe, "destination", size), Work: team.Malloc(pe, "work", collective.WorkBytes),
	}}
}

// noise is long enough for the largest block at any of the offsets that block takes.
var noise = randomBytes(16*8192 + 1<<12)

// block differs for each pair of ranks and each call.
func (x *exchange) block(from, to int) []byte {
	return noise[x.sent<<8|from<<4|to:][:x.call.Src.Len()/x.team.Size()]
}

// once runs an alltoall with new data, and fails the run unless every byte is right.
func (x *exchange) once(pe *shmem.PE) {
	rank, size := x.team.Rank(), x.call.Src.Len()/x.team.Size()
	for to := range x.team.Size() {
		pe.Write(x.call.Src.Slice(to*size, size), x.block(rank, to))
	}
	if _, err := x.comm.Do(pe, x.call); err != nil {
		pe.Fail(err)
	}
	for from := range x.team.Size() {
		if !bytes.Equal(pe.Read(x.call.Dst.Slice(from*size, size)), x.block(from, rank)) {
			pe.Fail(fmt.Errorf("call %d: the block from rank %d is wrong", x.sent+1, from))
		}
	}
	x.sent++
}

func backToBack(algorithm string, element, count, calls int) func(*shmem.PE) {
	return func(pe *shmem.PE) {
		x := newExchange(pe, pe.World(), algorithm, element, count)
		for range calls {
			x.once(pe)
		}
	}
}

func TestTheOneSidedAlltoallIsRightByteForByte(t *testing.T) {
	for _, provider := range providers {
		t.Run(provider, func(t *testing.T) {
			t.Parallel()
			seed := uint64(0)
			for _, ranks := range []int{1, 2, 11, 16} {
				for element := 1; element <= 16; element++ {
					for _, count := range []int{1, 3, 8192} {
						if count == 8192 && ranks > 2 && element&(element-1) != 0 {
							continue // as in UCC's own test, the sizes of real types are enough for the largest
						}
						if err := check(t, provider, ranks, seed, backToBack("onesided", element, count, 3)); err != nil {
							t.Fatalf("%d ranks, %d elements of %d bytes, seed %d: %v", ranks, count, element, seed, err)
						}
						seed++
					}
				}
			}
		})
	}
}

func TestAlltoallsOnOverlappingTeamsInAnyOrderOfDelivery(t *testing.T) {
	for _, provider := range providers {
		for _, algorithm := range []string{"", "onesided", "onesided-get"} {
			for seed := range uint64(16) {
				count := []int{8192, 1, 3}[min(seed, 1+seed%2)]
				err := check(t, provider, 16, seed, func(pe *shmem.PE) {
					world := pe.World()
					var mine []*exchange
					for _, team := range []*shmem.Team{
						world.Subset(pe, []int{7}), world.Subset(pe, []int{15, 3}), world.SplitStrided(pe, 2, 1, 11), world,
					} {
						if team != nil {
							mine = append(mine, newExchange(pe, team, algorithm, 1+int(seed), count))
						}
					}
					for _, x := range mine {
						x.once(pe)
					}
					pe.Parallel(len(mine), func(i int, thread *shmem.PE) {
						mine[i].once(thread)
						mine[i].once(thread)
					})
				})
				if err != nil {
					t.Fatalf("%q on %s, seed %d: %v", algorithm, provider, seed, err)
				}
			}
		}
	}
}

func TestTheUnfencedAlltoallHasBothHazards(t *testing.T) {
	races := func(calls int) (summaries string) {
		findings, _ := errors.AsType[shmem.Findings](check(t, "cxi", 8, 0, backToBack("onesided-unfenced", 4, 1, calls)))
		for _, f := range findings {
			summaries += f.Summary + "\n"
		}
		return summaries
	}
	if once := races(1); !strings.Contains(once, "destination: put and read") || strings.Contains(once, "work") {
		t.Errorf("one call has the findings\n%s", once)
	}
	if twice := races(2); !strings.Contains(twice, "work: store and atomic") && !strings.Contains(twice, "work: atomic and store") {
		t.Errorf("two calls have the findings\n%s", twice)
	}
}

func TestShufflingMakesTheUnfencedAlltoallGoWrongOnlyWhereOrderIsNotKept(t *testing.T) {
	wrong := func(provider string) bool {
		return slices.ContainsFunc([]uint64{1, 2, 3, 4, 5, 6, 7, 8}, func(seed uint64) bool {
			return strings.Contains(fmt.Sprint(check(t, provider, 11, seed, backToBack("onesided-unfenced", 8, 1, 1))), "is wrong")
		})
	}
	if !wrong("cxi") || wrong("verbs") {
		t.Errorf("bytes are wrong on cxi: %t, and on verbs: %t", wrong("cxi"), wrong("verbs"))
	}
}

func TestUnfitBuffersGetClearErrors(t *testing.T) {
	for want, spoil := range map[string]func(*shmem.PE, *collective.Call){
		"needs a work buffer of 40 zeroed bytes, but was given no buffer": func(_ *shmem.PE, c *collective.Call) { c.Work = shmem.Buffer{} },
		"but was given work[0:8]":                                     func(_ *shmem.PE, c *collective.Call) { c.Work = c.Work.Word(0) },
		"must be zeroed before its first use, but work[0:8] holds -1": func(pe *shmem.PE, c *collective.Call) { pe.Store(c.Work.Word(0), -1) },
		"needs its destination in registered memory":                  func(pe *shmem.PE, c *collective.Call) { c.Dst = pe.Private(make([]byte, c.Dst.Len())) },
		"needs its work buffer in registered memory":                  func(pe *shmem.PE, c *collective.Call) { c.Work = pe.Private(make([]byte, 40)) },
		"has not been bound to an endpoint and enabled":               func(pe *shmem.PE, c *collective.Call) { c.Dst = pe.World().Register(pe, "raw", c.Dst.Len()) },
		"overlaps the destination":                                    func(_ *shmem.PE, c *collective.Call) { c.Dst = c.Src },
		"do not suit 8 ranks":                                         func(_ *shmem.PE, c *collective.Call) { c.ElementBytes = 3 },
		"needs a Traffic":                                             func(_ *shmem.PE, c *collective.Call) { c.Op = collective.Alltoallv },
		"is not a collective":                                         func(_ *shmem.PE, c *collective.Call) { c.Op = "gather" },
		"has no protocol ll":                                          func(_ *shmem.PE, c *collective.Call) { c.Algorithm = "pairwise/ll" },
	} {
		for _, algorithm := range []string{"onesided", "onesided-unfenced"} {
			err := check(t, "cxi", 8, 0, func(pe *shmem.PE) {
				x := newExchange(pe, pe.World(), algorithm, 4, 1)
				spoil(pe, &x.call)
				x.once(pe)
			})
			if err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%s: got %v, want %q", algorithm, err, want)
			}
		}
	}
}

func TestAMemberThatStaysAwayIsADeadlock(t *testing.T) {
	err := check(t, "cxi", 4, 0, func(pe *shmem.PE) {
		if x := newExchange(pe, pe.World(), "", 4, 1); pe.Number() != 2 {
			x.once(pe)
		}
	})
	if findings, _ := errors.AsType[shmem.Findings](err); len(findings) != 1 || findings[0].Kind != shmem.Deadlock || len(findings[0].Accesses) != 3 {
		t.Errorf("got %v", err)
	}
}
