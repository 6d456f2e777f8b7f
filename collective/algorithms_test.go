package collective_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/warpline/warpline/clock"
	"github.com/warpline/warpline/collective"
	"github.com/warpline/warpline/fabric"
	"github.com/warpline/warpline/internal/specfile"
	"github.com/warpline/warpline/shmem"
)

func pick[T any](random *rand.Rand, from ...T) T { return from[random.IntN(len(from))] }

// draw gives a benchmark a random machine, library, placement and size.
func draw(random *rand.Rand, op collective.Op, algorithm string) collective.Benchmark {
	system, library := pick(random, specfile.Names(fabric.Presets())...), pick(random, "nccl", "nccl", "nvshmem", "ucc", "sos", "raw")
	if algorithm == "switch" {
		system = "dgx-h100"
	}
	b := benchmark(system, library, op, 1+random.IntN(20), random.IntN(1<<random.IntN(18)))
	b.Algorithm = algorithm
	if library == "nccl" && algorithm != "" {
		b.Algorithm += pick(random, "", "/ll", "/ll128", "/simple")
	}
	p := &b.Placement
	p.PerNode, p.Seed = pick(random, b.System.Node.Processors, 1+random.IntN(b.System.Node.Processors)), random.Uint64()
	p.Policy = pick(random, fabric.Block, fabric.Cyclic, fabric.Random)
	if algorithm == "switch" {
		p.Ranks = p.PerNode * (1 + random.IntN(3))
	}
	if random.IntN(2) == 0 { // so that small buffers fill pipelines too
		for _, protocol := range []*collective.Protocol{&b.Library.Protocols.Simple, &b.Library.Protocols.LL, &b.Library.Protocols.LL128} {
			protocol.MinChunkBytes, protocol.MaxChunkBytes, protocol.ChannelBytes = protocol.MinChunkBytes/64, protocol.MaxChunkBytes/64, protocol.ChannelBytes/64
		}
	}
	return b
}

func TestEveryAlgorithmIsRightAndFreeOfRaces(t *testing.T) {
	for _, op := range collective.Ops() {
		for _, algorithm := range append(benchmark("dgx-h100", "raw", op, 1, 0).Algorithms(), "") {
			t.Run(fmt.Sprint(op, "/", algorithm), func(t *testing.T) {
				t.Parallel()
				for seed := range uint64(drawsPerAlgorithm) {
					b := draw(rand.New(rand.NewPCG(seed, uint64(len(t.Name())))), op, algorithm)
					if err := b.Verify(t.Context(), seed); err != nil {
						t.Fatalf("seed %d, %s with %s, %q, %d bytes, %+v: %v", seed, b.System.Name, b.Library.Name, b.Algorithm, b.Bytes, b.Placement, err)
					}
				}
			})
		}
	}
}

const drawsPerAlgorithm = 16

func TestPointOperationsVerify(t *testing.T) {
	for _, op := range collective.PointOps() {
		if err := benchmark("slingshot-hosts", "sos", op, 2, 8).Verify(t.Context(), 1); err != nil {
			t.Errorf("%s: %v", op, err)
		}
	}
}

func addBytes(dst, src []byte) {
	for i := range dst {
		dst[i] += src[i]
	}
}

// Calls of different kinds and sizes share a communicator's staging buffers.
func TestMixedCallsInPlaceOnAShuffledTeam(t *testing.T) {
	nccl := must(collective.LoadLibrary("nccl"))
	for seed := range uint64(12) {
		members := rand.New(rand.NewPCG(seed, 0)).Perm(12)[:7]
		err := check(t, providers[seed%3], 12, seed, func(pe *shmem.PE) {
			team := pe.World().Subset(pe, members)
			if team == nil {
				return
			}
			comm, buffer := collective.New(pe, team, &nccl), pe.Private(make([]byte, 5000))
			random := rand.New(rand.NewPCG(seed, 1))
			for range 12 {
				data := buffer.Slice(0, random.IntN(buffer.Len()))
				call := collective.Call{Op: pick(random, collective.Allreduce, collective.Broadcast), Src: data, Dst: data, Combine: addBytes, Root: random.IntN(7)}
				call.Algorithm = pick(random, slices.DeleteFunc(collective.Algorithms(call.Op), func(name string) bool { return name == "switch" })...)
				want := make([]byte, data.Len())
				for rank := range team.Size() {
					if call.Op == collective.Allreduce || rank == call.Root {
						addBytes(want, noise[rank:])
					}
				}
				pe.Write(data, noise[team.Rank():][:data.Len()])
				planned := must(comm.Plan(pe, call))
				if done := must(comm.Do(pe, call)); done != planned || !bytes.Equal(pe.Read(data), want) {
					pe.Fail(fmt.Errorf("%s by %+v, planned as %+v, is wrong", call.Op, done, planned))
				}
			}
		})
		if err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
	}
}

func TestMovingRealDataTakesTheSameTime(t *testing.T) {
	const size = 12 * 4096
	for _, op := range []collective.Op{collective.Alltoall, collective.Allreduce, collective.Broadcast} {
		for _, algorithm := range benchmark("alps", "nccl", op, 1, 0).Algorithms() {
			b := benchmark("alps", "nccl", op, 12, size)
			b.Algorithm = algorithm
			f := must(fabric.New(new(clock.Clock), b.System, b.Placement))
			world := must(shmem.NewWorld(f, shmem.Config{Software: b.Library.Software, Check: true}))
			result := must(world.Run(t.Context(), func(pe *shmem.PE) {
				all := pe.World()
				call := collective.Call{
					Op: op, Algorithm: algorithm, Combine: addBytes,
					Src: all.Malloc(pe, "source", size), Dst: all.Malloc(pe, "destination", size), Work: all.Malloc(pe, "work", collective.WorkBytes),
				}
				if op == collective.Allreduce {
					call.ElementBytes = 4
				}
				must(collective.New(pe, all, b.Library).Do(pe, call))
			}))
			if m := measure(t, b); m.Time != result.End || m.Messages != result.Messages {
				t.Errorf("%s %s: %+v with data, but %v and %d messages without", algorithm, op, result, m.Time, m.Messages)
			}
		}
	}
}
