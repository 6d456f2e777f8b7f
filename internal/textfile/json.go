package textfile

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
)

// DecodeJSON reads the text of a file into a value. Its errors name the file and the line.
func DecodeJSON[T any](path string, text []byte, into *T) error {
	line := func(offset int64) int { return 1 + bytes.Count(text[:min(offset, int64(len(text)))], []byte("\n")) }
	err := json.Unmarshal(text, into)
	if bad, ok := errors.AsType[*json.SyntaxError](err); ok {
		return fmt.Errorf("%s:%d: not valid JSON: %w", path, line(max(0, bad.Offset-1)), err)
	}
	if bad, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fmt.Errorf("%s:%d: %s cannot be a JSON %s", path, line(bad.Offset), cmp.Or(bad.Field[strings.LastIndex(bad.Field, ".")+1:], "the whole"), bad.Value)
	}
	return err
}
