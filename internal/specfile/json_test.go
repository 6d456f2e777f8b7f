package specfile_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/warpline/warpline/collective"
	"github.com/warpline/warpline/fabric"
	"github.com/warpline/warpline/gpu"
	"github.com/warpline/warpline/internal/specfile"
	"github.com/warpline/warpline/shmem"
)

// comesBack stores each preset under a name that is no preset's, so that every key must come from the file.
func comesBack[T any](t *testing.T, presets []string, load func(string) (T, error), name func(T) *string) {
	t.Helper()
	for _, preset := range presets {
		path := filepath.Join(t.TempDir(), "a#b.json")
		spec, err := load(preset)
		if err != nil {
			t.Fatal(err)
		}
		*name(spec) = "mine"
		want, _ := json.Marshal(spec)
		if err := os.WriteFile(path, []byte(`{"in": {"here": `+string(want)+`}}`), 0o666); err != nil {
			t.Fatal(err)
		}
		again, err := load(specfile.InResult(path, "in", "here"))
		if got, _ := json.Marshal(again); err != nil || string(got) != string(want) {
			t.Errorf("%s: %v\n got %s\nwant %s", preset, err, got, want)
		}
	}
}

func byPointer[T any](load func(string, ...string) (T, error)) func(string) (*T, error) {
	return func(name string) (*T, error) {
		spec, err := load(name)
		return &spec, err
	}
}

func TestEveryPresetComesBackFromAResult(t *testing.T) {
	comesBack(t, gpu.Presets(), gpu.LoadSpec, func(s *gpu.Spec) *string { return &s.Name })
	comesBack(t, specfile.Names(fabric.Presets()), byPointer(fabric.Load), func(s *fabric.Spec) *string { return &s.Name })
	comesBack(t, specfile.Names(collective.LibraryPresets()), byPointer(collective.LoadLibrary), func(l *collective.Library) *string { return &l.Name })
	comesBack(t, specfile.Names(shmem.ProviderPresets()), byPointer(shmem.LoadProvider), func(p *shmem.Provider) *string { return &p.Name })
}
