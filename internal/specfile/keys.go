package specfile

import (
	"encoding"
	"fmt"
	"iter"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/warpline/warpline/internal/suggest"
)

// field is one setting of a spec, under its dotted key.
type field struct {
	key   string
	tag   reflect.StructTag
	value reflect.Value
}

func fields[T any](spec *T) iter.Seq[field] {
	return func(yield func(field) bool) { walk(reflect.ValueOf(spec).Elem(), "", yield) }
}

// allFields also has the keys of optional tables and of lists of tables, which only a file can set.
func allFields[T any]() []field {
	all := slices.Collect(fields(new(T)))
	for i := 0; i < len(all); i++ {
		if t := all[i].value.Type(); (t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice) && t.Elem().Kind() == reflect.Struct {
			walk(reflect.New(t.Elem()).Elem(), all[i].key+".", func(f field) bool {
				all = append(all, f)
				return true
			})
		}
	}
	return all
}

// fullKey completes a key within an inline table, for which the decoder names either the table or the key.
// The text is the line, up to the first character at fault.
func fullKey(path []string, text string) string {
	switch m := openInlineTable.FindStringSubmatch(text); {
	case m == nil || len(path) == 0:
	case !slices.Contains(path, m[1]):
		path = slices.Insert(slices.Clone(path), len(path)-1, m[1])
	case m[2] != "" && path[len(path)-1] == m[1]:
		path = append(slices.Clone(path), m[2])
	}
	return strings.Join(path, ".")
}

var openInlineTable = regexp.MustCompile(`(\w+)\s*=\s*\{[^{}]*?(?:(\w+)\s*=\s*.)?$`)

func walk(table reflect.Value, prefix string, yield func(field) bool) bool {
	for info, value := range table.Fields() {
		name, _, _ := strings.Cut(info.Tag.Get("toml"), ",")
		switch {
		case value.Kind() == reflect.Struct && info.Anonymous:
			if !walk(value, prefix, yield) {
				return false
			}
		case name == "" || name == "-":
		case value.Kind() == reflect.Struct && !reflect.PointerTo(info.Type).Implements(reflect.TypeFor[encoding.TextUnmarshaler]()):
			if !walk(value, prefix+name+".", yield) {
				return false
			}
		case !yield(field{prefix + name, info.Tag, value}):
			return false
		}
	}
	return true
}

func find[T any](spec *T, key string) (field, bool) {
	for f := range fields(spec) {
		if strings.EqualFold(f.key, key) {
			return f, true
		}
	}
	return field{}, false
}

func (f field) expected() string {
	switch v := f.value; {
	case v.CanInt() || v.CanUint():
		return "a whole number"
	case v.CanFloat():
		return "a number"
	case v.Kind() == reflect.Bool:
		return "true or false"
	case v.Kind() == reflect.Pointer && v.Type().Elem().Kind() == reflect.Struct:
		return "a table, such as { key = 1 }"
	case v.Kind() == reflect.Pointer:
		return field{value: reflect.Zero(v.Type().Elem())}.expected()
	case v.Kind() == reflect.Slice && v.Type().Elem().Kind() == reflect.Struct:
		return "a list of tables, each under [[" + f.key + "]]"
	case v.Kind() == reflect.Slice && v.Type().Elem().Kind() == reflect.String:
		return `a list, such as ["a", "b"]`
	case v.Kind() == reflect.Slice:
		return "a list, such as [1, 2]"
	}
	return "text in quotes"
}

func unknownKey[T any](key string) error {
	var keys []string
	for _, f := range allFields[T]() {
		keys = append(keys, f.key)
	}
	return fmt.Errorf("unknown key %q; the nearest is %s", key, suggest.Nearest(key, keys))
}

// Set applies one key=value override. The value is TOML, except that text needs no quotes.
func Set[T any](spec *T, assignment string) error {
	key, value, ok := strings.Cut(assignment, "=")
	key, value = strings.TrimSpace(key), strings.TrimSpace(value)
	if !ok {
		return fmt.Errorf("%q is not of the form key=value", assignment)
	}
	f, ok := find(spec, key)
	switch {
	case !ok:
		return unknownKey[T](key)
	case f.key == "extends":
		return fmt.Errorf("%s can be set only in a file", f.key)
	case f.value.Kind() == reflect.String:
		value = strconv.Quote(strings.Trim(value, `"'`))
	case f.value.Kind() == reflect.Bool:
		value = strings.ToLower(value)
	}
	if strings.Contains(value, "\n") || toml.Unmarshal([]byte(f.key+" = "+value), spec) != nil {
		return fmt.Errorf("%s must be %s, not %q", f.key, f.expected(), value)
	}
	return nil
}

// CheckRanges names the first number that lies outside its field's `range` tag.
func CheckRanges[T any](spec *T) error {
	for f := range fields(spec) {
		lowText, highText, ok := strings.Cut(f.tag.Get("range"), ",")
		if !ok {
			continue
		}
		low, _ := strconv.ParseFloat(lowText, 64) // tags are constants of the program
		high, _ := strconv.ParseFloat(highText, 64)
		if n := f.value.Convert(reflect.TypeFor[float64]()).Float(); !(n >= low && n <= high) {
			return fmt.Errorf("%s is %v, but must be from %s to %s", f.key, f.value, lowText, highText)
		}
	}
	return nil
}
