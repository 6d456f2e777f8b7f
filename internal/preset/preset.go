// Package preset resolves what a user names, a preset or a file with overrides, into a valid spec.
package preset

import (
	"fmt"
	"io/fs"

	"github.com/warpline/warpline/internal/specfile"
)

// Spec is what a preset describes.
type Spec interface{ Validate() error }

// Load reads a preset or a file, and goes on as [Override].
func Load[T Spec](presets fs.FS, nameOrPath string, overrides []string) (T, error) {
	var spec T
	if err := specfile.Load(&spec, presets, nameOrPath); err != nil {
		return spec, err
	}
	return Override(spec, nameOrPath, overrides)
}

// Override applies key=value overrides and validates the result. Errors name the spec's source.
func Override[T Spec](spec T, nameOrPath string, overrides []string) (T, error) {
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
