package sweep

import (
	"crypto/sha256"
	"fmt"
	"hash"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/warpline/warpline/internal/textfile"
	"github.com/warpline/warpline/trace"
)

// Files up to this size are known by their bytes, and larger ones by their size and time of change.
const maxHashedBytes = 1 << 20

// keyer names a point by all that its result depends on: the executable, which holds the presets and policies; the
// arguments; and the files that they lead to.
type keyer struct {
	executable string // its hash
	folder     string
	inputs     map[string]string // by path
}

func newKeyer(executable, folder string) (*keyer, error) {
	sum := sha256.New()
	err := copyFile(sum, executable)
	return &keyer{fmt.Sprintf("%x", sum.Sum(nil)), folder, map[string]string{}}, err
}

func (k *keyer) key(args []string) string {
	sum := sha256.New()
	fmt.Fprintf(sum, "%s %q", k.executable, args)
	for _, arg := range args[1:] {
		fmt.Fprint(sum, k.input(k.folder, arg[strings.LastIndex(arg, "=")+1:]))
		fmt.Fprint(sum, k.input(k.folder, arg))
	}
	return fmt.Sprintf("%x", sum.Sum(nil)[:16])
}

// input sums up whatever a word names, if anything. Taking too much for an input costs at worst a rerun.
func (k *keyer) input(folder, word string) string {
	path := word
	if !filepath.IsAbs(word) {
		path = filepath.Join(folder, word)
	}
	if known, ok := k.inputs[path]; ok || word == "" {
		return known
	}
	k.inputs[path] = "" // files may name each other
	sum := sha256.New()
	switch info, err := os.Stat(path); {
	case err != nil:
		addNumbered(sum, path)
	case strings.EqualFold(filepath.Ext(path), ".toml"):
		addFile(sum, path)
		k.addNamed(sum, path)
	case addTrace(sum, path):
	case info.IsDir():
		addNumbered(sum, path+string(filepath.Separator))
	default:
		addFile(sum, path)
	}
	k.inputs[path] = fmt.Sprintf("%x", sum.Sum(nil))
	return k.inputs[path]
}

// addNamed follows every string of a TOML file: what it extends, or a job's traces.
func (k *keyer) addNamed(sum hash.Hash, path string) {
	var table settings
	text, _ := textfile.Read(path, maxFileBytes) // the point itself reports a file that cannot be read
	_ = toml.Unmarshal(text, &table)
	for _, word := range stringsIn(map[string]any(table)) {
		fmt.Fprint(sum, k.input(filepath.Dir(path), word))
	}
}

func stringsIn(value any) (words []string) {
	switch v := value.(type) {
	case string:
		return []string{v}
	case []any:
		for _, item := range v {
			words = append(words, stringsIn(item)...)
		}
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(v)) {
			words = append(words, stringsIn(v[key])...)
		}
	}
	return words
}

func addTrace(sum hash.Hash, path string) bool {
	entries, err := trace.Load(path)
	for _, e := range entries {
		if fmt.Fprint(sum, e.Copy); e.Origin != "" {
			addFile(sum, e.Origin)
		}
	}
	return err == nil
}

// addNumbered takes the Chakra traces that start with a prefix: one for each rank.
func addNumbered(sum hash.Hash, prefix string) {
	folder, start := filepath.Split(prefix)
	entries, _ := os.ReadDir(folder) // most words name nothing
	for _, e := range entries {
		if strings.HasPrefix(e.Name(), start) && strings.Contains(e.Name(), ".et") {
			fmt.Fprint(sum, e.Name())
			addFile(sum, filepath.Join(folder, e.Name()))
		}
	}
}

func addFile(sum hash.Hash, path string) {
	info, err := os.Stat(path)
	switch {
	case err != nil || !info.Mode().IsRegular():
	case info.Size() > maxHashedBytes:
		fmt.Fprint(sum, info.Size(), info.ModTime().UnixNano())
	default:
		err = copyFile(sum, path)
	}
	fmt.Fprint(sum, err)
}

func copyFile(to io.Writer, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close() //nolint:errcheck // read only
	_, err = io.Copy(to, file)
	return err
}
