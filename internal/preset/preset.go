// Package preset resolves what a user names, a preset or a file with overrides, into a valid spec.
package preset

import (
	"fmt"
	"io/fs"

	"github.com/warpline/warpline/internal/specfile"
)

// Load reads a preset or a file, applies key=value overrides and validates the result.
func Load[T interface{ Validate() error }](presets fs.FS, nameOrPath string, overrides []string) (T, error) {
	var spec T
	if err := specfile.Load(&spec, presets, nameOrPath); err != nil {
		return spec, err
	}
	for _, assignment := range overrides {
		if err := specfile.Set(&spec, assignment); err != nil {
			return spec, fmt.Errorf("%s: %w", nameOrPath, err)
		}
	}
	if err := spec.Validate(); err != nil {
		return spec, fmt.Errorf("%s: %w", nameOrPath, err)
	}
	return spec, nil
}
