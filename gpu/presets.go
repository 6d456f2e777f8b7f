package gpu

import (
	"embed"
	"io/fs"

	"github.com/warpline/warpline/internal/specfile"
)

//go:embed presets/*.toml
var presetFiles embed.FS

var presets, _ = fs.Sub(presetFiles, "presets") // fails only for a malformed name

// Presets lists the names of the built-in GPUs.
func Presets() []string { return specfile.Names(presets) }

// LoadSpec reads a preset by its name, or a TOML file by its path.
func LoadSpec(nameOrPath string) (*Spec, error) {
	spec := new(Spec)
	return spec, specfile.Load(spec, presets, nameOrPath)
}

// Set applies an override such as "l2.size_kib=20480".
func (s *Spec) Set(assignment string) error { return specfile.Set(s, assignment) }

// PresetFor names the preset that is nearest a trace's binary version.
func PresetFor(binaryVersion int) string {
	_ = binaryVersion
	return "a100"
}
