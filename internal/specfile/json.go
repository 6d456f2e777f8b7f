package specfile

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io/fs"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/warpline/warpline/internal/textfile"
)

// MaxResultBytes bounds a stored result. One of 100,000 kernels takes most of it.
const MaxResultBytes = 1 << 30

// JSON writes a resolved spec under the keys of its TOML.
func JSON[T any](spec *T) ([]byte, error) {
	return appendTable([]byte("{"), reflect.ValueOf(spec).Elem())
}

// appendTable adds a table's keys and its closing brace.
func appendTable(text []byte, table reflect.Value) (_ []byte, err error) {
	for info, value := range table.Fields() {
		name, _, _ := strings.Cut(info.Tag.Get("toml"), ",")
		switch {
		case info.Anonymous:
			text, err = appendTable(text, value)
			text = bytes.TrimSuffix(text, []byte("}"))
		case name == "" || name == "-" || name == "extends":
			continue
		case value.Kind() == reflect.Struct:
			text, err = appendTable(fmt.Appendf(text, "%q:{", name), value)
		case value.Kind() == reflect.Slice && value.Len() == 0:
			text = fmt.Appendf(text, "%q:[]", name)
		default:
			var leaf []byte
			leaf, err = json.Marshal(value.Interface())
			text = fmt.Appendf(text, "%q:%s", name, leaf)
		}
		if text = append(text, ','); err != nil {
			return nil, err
		}
	}
	return append(bytes.TrimSuffix(text, []byte(",")), '}'), nil
}

// IsResult reports whether a path names a stored result.
func IsResult(path string) bool { return strings.EqualFold(filepath.Ext(path), ".json") }

// InResult is a source for [Load]: the spec that a stored result holds under some nested keys. The path alone means "spec".
func InResult(path string, keys ...string) string { return path + keysMark + strings.Join(keys, ".") }

const keysMark = "#"

// FileOf is a source without the keys that [InResult] adds.
func FileOf(source string) string {
	if path, _, ok := splitResult(source); ok {
		return path
	}
	return source
}

// splitResult undoes [InResult], if the source is a stored result.
func splitResult(source string) (path string, keys []string, ok bool) {
	if i := strings.LastIndex(source, keysMark); !IsResult(source) && i >= 0 {
		return source[:i], strings.Split(source[i+1:], "."), IsResult(source[:i])
	}
	return source, []string{"spec"}, IsResult(source)
}

// loadResult lays a stored spec over the preset of its name, which gives the keys that later releases have added.
func loadResult[T any](spec *T, presets fs.FS, path string, keys []string) error {
	text, err := textfile.Read(path, MaxResultBytes)
	if err != nil {
		return err
	}
	for _, key := range keys {
		var object map[string]json.RawMessage
		if err := textfile.DecodeJSON(path, text, &object); err != nil {
			return err
		}
		if text = object[key]; !bytes.HasPrefix(text, []byte("{")) {
			return fmt.Errorf("%s has no %s: it is not what --json prints for this kind of run", path, strings.Join(keys, "."))
		}
	}
	var tables map[string]any // on its way from one format to the other
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	var asTOML bytes.Buffer
	if err = decoder.Decode(&tables); err == nil {
		for key, value := range tables {
			if value == nil { // an empty list
				tables[key] = []string{}
			}
		}
		err = toml.NewEncoder(&asTOML).SetMarshalJSONNumbers(true).Encode(tables)
	}
	if name, _ := tables["name"].(string); err == nil && slices.Contains(Names(presets), name) {
		err = Load(spec, presets, name)
	}
	if err == nil {
		if err = decode(spec, asTOML.Bytes()); err != nil {
			_, cause := explain[T](asTOML.Bytes(), err)
			err = fmt.Errorf("%s: %w", strings.Join(keys, "."), cause)
		}
	}
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}
