package trace

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/warpline/warpline/internal/textfile"
	"github.com/warpline/warpline/kernel"
)

// ListName is what a folder's command list is called.
const ListName = "kernelslist.g"

const (
	copyCommand = "MemcpyHtoD"
	// separators includes what a spreadsheet puts around a list's fields.
	separators = ",; \t\""
)

var compressions = []string{"", ".xz", ".zst", ".gz"}

// Entry is one command of a list. A launch has its file's header.
type Entry struct {
	kernel.Command
	Header Header
}

// Load reads the commands of a trace folder, of a command list, or of one kernel file, and the header of every kernel.
func Load(path string) ([]Entry, error) {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return nil, err
	case info.IsDir():
		if path, err = findList(path); err != nil {
			return nil, err
		}
	case isKernelFile(path):
		entry, err := launchEntry(path)
		return []Entry{entry}, err
	}
	return loadList(path)
}

// Commands strips entries of their headers.
func Commands(entries []Entry) []kernel.Command {
	commands := make([]kernel.Command, len(entries))
	for i, e := range entries {
		commands[i] = e.Command
	}
	return commands
}

// Stem returns a kernel file's path without the extensions that name its dialect and its compression.
func Stem(path string) string {
	for _, extensions := range [][]string{compressions[1:], {".trace", ".traceg", containerExtension}} {
		if extension := filepath.Ext(path); slices.Contains(extensions, strings.ToLower(extension)) {
			path = strings.TrimSuffix(path, extension)
		}
	}
	return path
}

func isKernelFile(path string) bool { return Stem(path) != path }

// findList prefers the grouped list. Several raw lists are several contexts, and only the user knows which is wanted.
func findList(folder string) (string, error) {
	files, err := os.ReadDir(folder)
	if err != nil {
		return "", err
	}
	var lists, groupedLists []string
	for _, file := range files {
		switch name := file.Name(); {
		case name == ListName:
			return filepath.Join(folder, name), nil
		case name == "traces" && file.IsDir() && len(lists) == 0:
			return findList(filepath.Join(folder, name))
		case strings.HasPrefix(name, "kernelslist"):
			if lists = append(lists, name); strings.HasSuffix(name, ".g") {
				groupedLists = append(groupedLists, name)
			}
		}
	}
	if len(groupedLists) > 0 {
		lists = groupedLists
	}
	switch len(lists) {
	case 0:
		return "", fmt.Errorf("%s holds no %s: name a command list or a kernel file", folder, ListName)
	case 1:
		return filepath.Join(folder, lists[0]), nil
	}
	return "", fmt.Errorf("%s holds several command lists, so name one: %s", folder, strings.Join(lists, ", "))
}

func loadList(path string) ([]Entry, error) {
	text, err := textfile.Read(path, maxListBytes)
	if err != nil {
		return nil, err
	}
	var entries []Entry
	var missing []string
	number, launches := 0, 0
	for line := range strings.Lines(string(text)) {
		number++
		switch line = strings.Trim(line, separators+"\n"); {
		case strings.HasPrefix(line, "-kernel name"):
			entry, err := launchEntry(path) // a kernel file under a name of the user's own
			return []Entry{entry}, err
		case strings.HasPrefix(strings.ToLower(line), strings.ToLower(copyCommand)):
			span, err := parseCopy(line)
			if err != nil {
				return nil, &Error{path, number, err}
			}
			entries = append(entries, Entry{Command: kernel.Command{Copy: span}})
		case strings.HasPrefix(line, "#"):
		case strings.HasPrefix(line, "kernel") || isKernelFile(line):
			launches++
			if file, ok := findKernel(filepath.Dir(path), line); ok {
				entries = append(entries, Entry{Command: kernel.Command{Origin: file}})
			} else {
				missing = append(missing, fmt.Sprintf("%s (line %d)", line, number))
			}
		}
	}
	if len(missing) > 0 {
		return nil, &Error{Path: path, Cause: fmt.Errorf("listed kernels are missing: %s", strings.Join(missing, ", "))}
	}
	if launches == 0 {
		return nil, &Error{Path: path, Cause: errors.New("this is not a command list: it names no kernel file")}
	}
	for i := range entries {
		if entries[i].Origin != "" {
			if entries[i], err = launchEntry(entries[i].Origin); err != nil {
				return nil, err
			}
		}
	}
	return entries, nil
}

func parseCopy(line string) (kernel.Span, error) {
	fields := strings.FieldsFunc(line[len(copyCommand):], func(r rune) bool { return strings.ContainsRune(separators, r) })
	c := cursor{text: []byte(strings.Join(fields, " ") + "\n")}
	span := kernel.Span{Address: c.hex("the copy's address"), Bytes: uint64(c.count("the copy's size", 1<<48))}
	return span, c.err
}

// findKernel looks for a listed file, which may have been packed or unpacked since the list was written.
func findKernel(folder, name string) (string, bool) {
	if !filepath.IsAbs(name) {
		name = filepath.Join(folder, name)
	}
	candidates := []string{name}
	if extension := filepath.Ext(name); slices.Contains(compressions, extension) {
		name = strings.TrimSuffix(name, extension)
	}
	for _, extension := range compressions {
		candidates = append(candidates, name+extension)
	}
	for _, path := range candidates {
		if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
			return path, true
		}
	}
	return "", false
}

func launchEntry(path string) (Entry, error) {
	header, err := ReadHeader(path)
	open := func() (kernel.Kernel, error) {
		r, err := Open(path)
		if err != nil {
			return nil, err
		}
		return r, nil
	}
	if err != nil {
		return Entry{}, err
	}
	info, err := os.Stat(path)
	if err != nil {
		return Entry{}, err
	}
	return Entry{kernel.Command{Launch: header.Launch, Open: open, Origin: path, Size: info.Size()}, header}, nil
}
