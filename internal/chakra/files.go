// Package chakra loads MLCommons Chakra execution traces as jobs.
package chakra

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// rankFile is PREFIX.RANK.et, perhaps gzipped.
var rankFile = regexp.MustCompile(`(?i)^(.*)\.(\d{1,9})\.et(\.gz)?$`)

// Names reports whether a path is meant as a trace: one of its files, their folder, or their prefix.
func Names(path string) bool {
	if info, err := os.Stat(path); hasExtension(path) || err == nil && info.IsDir() {
		return true
	}
	_, prefixes, _ := list(filepath.Dir(path))
	return slices.Contains(prefixes, filepath.Base(path))
}

func hasExtension(path string) bool {
	return strings.HasSuffix(strings.TrimSuffix(strings.ToLower(path), ".gz"), ".et")
}

// list finds a folder's rank files, by prefix and rank.
func list(folder string) (files map[string]map[int]string, prefixes []string, err error) {
	entries, err := os.ReadDir(folder)
	files = map[string]map[int]string{}
	for _, entry := range entries {
		if parts := rankFile.FindStringSubmatch(entry.Name()); parts != nil {
			rank, _ := strconv.Atoi(parts[2]) // at most nine digits
			if files[parts[1]] == nil {
				files[parts[1]] = map[int]string{}
			}
			files[parts[1]][rank] = filepath.Join(folder, entry.Name())
		}
	}
	return files, slices.Sorted(maps.Keys(files)), err
}

// set is the files of one trace.
type set struct {
	prefix string
	paths  map[int]string // by rank
}

func findSet(path string) (set, error) {
	folder, prefix := filepath.Dir(path), filepath.Base(path)
	info, err := os.Stat(path)
	isFolder := err == nil && info.IsDir()
	switch parts := rankFile.FindStringSubmatch(prefix); {
	case isFolder:
		folder = path
	case hasExtension(path) && err != nil:
		return set{}, err
	case parts != nil:
		prefix = parts[1]
	case hasExtension(path):
		return set{path, map[int]string{0: path}}, nil
	}
	files, prefixes, err := list(folder)
	switch {
	case err != nil:
		return set{}, err
	case isFolder && len(prefixes) > 1:
		return set{}, fmt.Errorf("%s holds several traces: add one of the prefixes %s", path, strings.Join(prefixes, ", "))
	case isFolder && len(prefixes) == 1:
		prefix = prefixes[0]
	case files[prefix] == nil:
		return set{}, fmt.Errorf("%s has no Chakra files, which are named PREFIX.RANK.et", path)
	}
	return set{filepath.Join(folder, prefix), files[prefix]}, nil
}

// path is where a rank's file is, or should be.
func (s set) path(rank int) string {
	if path, ok := s.paths[rank]; ok {
		return path
	}
	return fmt.Sprintf("%s.%d.et", s.prefix, rank)
}
