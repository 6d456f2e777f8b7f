package collective_test

import (
	"testing"

	"github.com/warpline/warpline/collective"
	"github.com/warpline/warpline/fabric"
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

func measure(t testing.TB, b collective.Benchmark) collective.Measurement {
	t.Helper()
	m, err := b.Measure(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return m
}
