package sweep

import (
	"crypto/sha256"
	"fmt"
	"hash"
	"io"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/pelletier/go-toml/v2"

	"github.com/warpline/warpline/internal/specfile"
	"github.com/warpline/warpline/internal/textfile"
	"github.com/warpline/warpline/trace"
)

// Files up to this size are known by their bytes, and larger ones by their size and time of change.
const maxHashedBytes = 1 << 20

// outputFlags name files that a point writes, which are no part of its key.
var outputFlags = []string{"--html", "--timeline", "--emit", "--trace"}

// keyer names a point by all that its result depends on: the executable, which holds the presets and policies; the
// arguments; and the files that they lead to. Many threads may use it.
type keyer struct {
	executable, folder string
	hashes             sync.Map // of files, by their version
}

type version struct {
	path          string
	size, changed int64
}

// survey is one look at the files. It sees no change that is made after it has met a file.
type survey struct {
	*keyer
	inputs map[string]string // by path
}

func (k *keyer) survey() *survey { return &survey{k, map[string]string{}} }

func (s *survey) key(args []string) string {
	sum := sha256.New()
	s.addFile(sum, s.executable, math.MaxInt64)
	fmt.Fprintf(sum, "%q", args)
	for i, arg := range args[1:] {
		if flag, _, _ := strings.Cut(arg, "="); slices.Contains(outputFlags, flag) || slices.Contains(outputFlags, args[i]) {
			continue
		}
		for more := true; more; _, arg, more = strings.Cut(arg, "=") { // a path may follow any =, and hold others
			fmt.Fprint(sum, s.input(s.folder, arg))
		}
	}
	return fmt.Sprintf("%x", sum.Sum(nil)[:16])
}

// input sums up whatever a word names, if anything. Taking too much for an input costs at worst a rerun.
func (s *survey) input(folder, word string) string {
	path := specfile.FileOf(word)
	if !filepath.IsAbs(path) {
		path = filepath.Join(folder, path)
	}
	if known, ok := s.inputs[path]; ok || word == "" {
		return known
	}
	s.inputs[path] = "" // files may name each other
	sum := sha256.New()
	switch info, err := os.Stat(path); {
	case err != nil:
		s.addNumbered(sum, path)
	case !info.IsDir() && !info.Mode().IsRegular(): // to read a pipe would take its data
	case !strings.EqualFold(filepath.Ext(path), ".toml") && s.addTrace(sum, path):
	case info.IsDir():
		s.addNumbered(sum, path+string(filepath.Separator))
	default:
		s.addFile(sum, path, maxHashedBytes)
		s.addNamed(sum, path)
	}
	s.inputs[path] = fmt.Sprintf("%x", sum.Sum(nil))
	return s.inputs[path]
}

// addNamed follows every string of a file that is TOML, whatever its name: what it extends, or a job's traces.
func (s *survey) addNamed(sum hash.Hash, path string) {
	var table settings
	text, _ := textfile.Read(path, maxFileBytes) // the point itself reports a file that cannot be read
	_ = toml.Unmarshal(text, &table)
	for _, word := range stringsIn(map[string]any(table)) {
		fmt.Fprint(sum, s.input(filepath.Dir(path), word))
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

func (k *keyer) addTrace(sum hash.Hash, path string) bool {
	entries, err := trace.Load(path)
	for _, e := range entries {
		if fmt.Fprint(sum, e.Copy); e.Origin != "" {
			k.addFile(sum, e.Origin, maxHashedBytes)
		}
	}
	return err == nil
}

// addNumbered takes the Chakra traces that start with a prefix: one for each rank.
func (k *keyer) addNumbered(sum hash.Hash, prefix string) {
	folder, start := filepath.Split(prefix)
	entries, _ := os.ReadDir(folder) // most words name nothing
	for _, e := range entries {
		if strings.HasPrefix(e.Name(), start) && strings.Contains(e.Name(), ".et") {
			fmt.Fprint(sum, e.Name())
			k.addFile(sum, filepath.Join(folder, e.Name()), maxHashedBytes)
		}
	}
}

func (k *keyer) addFile(sum hash.Hash, path string, mostHashed int64) {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() {
		fmt.Fprint(sum, err)
		return
	}
	now := version{path, info.Size(), info.ModTime().UnixNano()}
	if now.size > mostHashed {
		fmt.Fprint(sum, now.size, now.changed)
		return
	}
	known, ok := k.hashes.Load(now)
	if !ok {
		bytes := sha256.New()
		err := copyFile(bytes, path)
		known, _ = k.hashes.LoadOrStore(now, fmt.Sprintf("%x %v", bytes.Sum(nil), err))
	}
	fmt.Fprint(sum, known)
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
