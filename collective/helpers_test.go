package collective_test

import (
	"math/rand/v2"
	"testing"

	"github.com/warpline/warpline/clock"
	"github.com/warpline/warpline/collective"
	"github.com/warpline/warpline/fabric"
	"github.com/warpline/warpline/shmem"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func benchmark(system, library string, op collective.Op, ranks, bytes int) collective.Benchmark {
	lib := must(collective.LoadLibrary(library))
	return collective.Benchmark{
		System: must(fabric.Load(system)), Placement: fabric.Placement{Ranks: ranks}, Library: &lib, Op: op, Bytes: bytes,
	}
}

var (
	providers = []string{"cxi", "verbs", "nvlink"}
	ucc       = must(collective.LoadLibrary("ucc"))
	alps      = must(fabric.Load("alps"))
)

// check runs a program under the checker, with one provider both inside nodes and between them.
func check(t *testing.T, provider string, ranks int, seed uint64, program func(*shmem.PE)) error {
	p := must(shmem.LoadProvider(provider))
	f := must(fabric.New(new(clock.Clock), alps, fabric.Placement{Ranks: ranks}))
	world := must(shmem.NewWorld(f, shmem.Config{Node: &p, Network: &p, Software: ucc.Software, Check: true, Seed: seed}))
	_, err := world.Run(t.Context(), program)
	return err
}

func randomBytes(n int) []byte {
	data := make([]byte, n)
	must(rand.NewChaCha8([32]byte{}).Read(data))
	return data
}

func measure(t testing.TB, b collective.Benchmark) collective.Measurement {
	t.Helper()
	m, err := b.Measure(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return m
}
