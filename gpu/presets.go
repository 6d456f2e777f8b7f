package gpu

import (
	"embed"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/warpline/warpline/internal/specfile"
)

//go:embed presets/*.toml
var presetFiles embed.FS

var presets, _ = fs.Sub(presetFiles, "presets") // fails only for a malformed name

// Presets lists the names of the built-in GPUs.
func Presets() []string { return specfile.Names(presets) }

// LoadSpec reads a preset by its name, or by its path a TOML file or the JSON of an earlier result.
func LoadSpec(nameOrPath string) (*Spec, error) {
	spec := new(Spec)
	err := specfile.Load(spec, presets, nameOrPath)
	// A file that changes a preset must not pass for the original.
	if stem, isFile := strings.CutSuffix(filepath.Base(nameOrPath), ".toml"); isFile && spec.Extends != "" && PresetText(spec.Name) != nil {
		spec.Name = stem
	}
	return spec, err
}

// MarshalJSON writes every number under its TOML key.
func (s *Spec) MarshalJSON() ([]byte, error) { return specfile.JSON(s) }

// Set applies an override such as "l2.size_kib=20480".
func (s *Spec) Set(assignment string) error { return specfile.Set(s, assignment) }

// PresetText is a preset as it is written, with the source of each number, or nil if there is none of that name.
func PresetText(name string) []byte { return specfile.PresetText(presets, name) }

// PresetFor names the preset that is nearest a trace's binary version.
func PresetFor(binaryVersion int) string {
	switch {
	case binaryVersion == 0: // not recorded
		return "a100"
	case binaryVersion < 75:
		return "v100"
	case binaryVersion < 80:
		return "rtx2080ti"
	case binaryVersion < 86:
		return "a100"
	case binaryVersion < 90:
		return "rtx4090"
	}
	return "h100"
}
