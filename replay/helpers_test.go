package replay_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/warpline/warpline/gpu"
	"github.com/warpline/warpline/kernel"
	"github.com/warpline/warpline/replay"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func writeFile(t testing.TB, name, text string) string {
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func run(t testing.TB, spec *gpu.Spec, how gpu.Options, commands []kernel.Command, options replay.Options) []replay.Kernel {
	t.Helper()
	d := must(gpu.New(spec, how))
	var kernels []replay.Kernel
	options.OnKernel = func(k replay.Kernel) { kernels = append(kernels, k) }
	if _, err := replay.Run(t.Context(), d, commands, options); err != nil {
		t.Fatal(err)
	}
	if err := d.Close(); err != nil {
		t.Fatal(err)
	}
	return kernels
}
