// Package textfile reads and writes the small text files that people edit by hand.
package textfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Read returns a file's text as UTF-8 with no byte-order mark, and with lines that end in "\n".
// It refuses a folder, or more than maxBytes.
func Read(path string, maxBytes int64) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close() //nolint:errcheck // read only
	if info, err := file.Stat(); err == nil && info.IsDir() {
		return nil, fmt.Errorf("%s is a folder, not a file", path)
	}
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), maxBytes+1))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if int64(len(text)) > maxBytes {
		return nil, fmt.Errorf("%s is larger than the limit of %d MiB for this kind of file", path, maxBytes>>20)
	}
	return bytes.ReplaceAll(bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")), []byte("\r"), []byte("\n")), nil
}

// Write replaces a file, or makes it. The text appears whole or not at all.
func Write(path string, text []byte) error {
	if info, err := os.Lstat(path); err == nil && !info.Mode().IsRegular() {
		return os.WriteFile(path, text, 0o666) // a link, a pipe or a device stays what it is
	}
	staging, err := os.MkdirTemp(filepath.Dir(path), ".warpline-*")
	if err != nil {
		return fmt.Errorf("%s: %w", path, errors.Unwrap(err))
	}
	draft := filepath.Join(staging, filepath.Base(path))
	if err = os.WriteFile(draft, text, 0o666); err == nil {
		err = os.Rename(draft, path)
	}
	return errors.Join(err, os.RemoveAll(staging))
}
