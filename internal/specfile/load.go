// Package specfile reads typed TOML specs: presets, users' files that extend them, and key=value overrides.
//
// A spec is a struct whose fields have `toml` tags. A numeric field may also have a `range:"MIN,MAX"` tag.
package specfile

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/warpline/warpline/internal/textfile"
)

const (
	extension    = ".toml"
	maxFileBytes = 1 << 20
)

// Names lists the presets: the TOML files at the root of presets, without their extension.
func Names(presets fs.FS) []string {
	names, _ := fs.Glob(presets, "*"+extension) // fails only for a malformed pattern
	for i, name := range names {
		names[i] = strings.TrimSuffix(name, extension)
	}
	return names
}

// PresetText is a preset as it is written, or nil if there is none of that name.
func PresetText(presets fs.FS, name string) []byte {
	text, _ := fs.ReadFile(presets, strings.ToLower(name)+extension)
	return text
}

// Load reads a preset by name, or a file by path, over spec. A document whose `extends` key names another preset or
// file is laid over that one, so T needs a string field with that key. A JSON file is read as a stored result.
func Load[T any](spec *T, presets fs.FS, nameOrPath string) error {
	if path, keys, ok := splitResult(nameOrPath); ok {
		return loadResult(spec, presets, path, keys)
	}
	return load(spec, presets, nameOrPath, nil)
}

func load[T any](spec *T, presets fs.FS, source string, extenders []string) error {
	if slices.Contains(extenders, source) {
		return fmt.Errorf("%s extends itself", source)
	}
	text, err := read(presets, source)
	if err != nil {
		return err
	}
	var head struct{ Extends string }
	if err := toml.Unmarshal(text, &head); err != nil {
		return locate[T](source, text, err)
	}
	if base := head.Extends; base != "" {
		if isPath(base) && !filepath.IsAbs(base) {
			base = filepath.Join(filepath.Dir(source), base)
		}
		if err := load(spec, presets, base, append(extenders, source)); err != nil {
			return fmt.Errorf("%s: extends: %w", source, err)
		}
	}
	return Decode(spec, source, text)
}

func isPath(source string) bool {
	return strings.EqualFold(filepath.Ext(source), extension) || strings.ContainsAny(source, `/\`)
}

func read(presets fs.FS, source string) ([]byte, error) {
	if isPath(source) {
		return textfile.Read(source, maxFileBytes)
	}
	text := PresetText(presets, source)
	if text == nil {
		return nil, fmt.Errorf("no preset is named %q: choose from %s, or give a %s file",
			source, strings.Join(Names(presets), ", "), extension)
	}
	return text, nil
}

// Decode lays one document over spec. Errors name the source, the line and the key.
func Decode[T any](spec *T, source string, text []byte) error {
	if err := decode(spec, text); err != nil {
		return locate[T](source, text, err)
	}
	return nil
}

func decode[T any](spec *T, text []byte) error {
	return toml.NewDecoder(bytes.NewReader(text)).DisallowUnknownFields().Decode(spec)
}

func locate[T any](source string, text []byte, err error) error {
	line, cause := explain[T](text, err)
	if line == 0 {
		return fmt.Errorf("%s: %w", source, cause)
	}
	return fmt.Errorf("%s:%d: %w", source, line, cause)
}

// explain puts the decoder's error in a spec's terms. The line is 0 if it is not known.
func explain[T any](document []byte, err error) (line int, cause error) {
	place := func(e *toml.DecodeError) (int, string) {
		line, column := e.Position()
		lines := bytes.SplitN(document, []byte("\n"), line+1)
		text := lines[min(max(line, 1), len(lines))-1]
		return line, fullKey(e.Key(), string(text[:min(column, len(text))]))
	}
	if unknown, ok := errors.AsType[*toml.StrictMissingError](err); ok {
		line, key := place(&unknown.Errors[0])
		return line, unknownKey[T](key)
	}
	if bad, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, key := place(bad)
		text := strings.TrimPrefix(bad.Error(), "toml: ")
		for _, f := range allFields[T]() {
			if strings.EqualFold(f.key, key) && strings.HasPrefix(text, "cannot decode") {
				text = key + " must be " + f.expected()
			}
		}
		return line, errors.New(text)
	}
	return 0, err
}
