package trace

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"

	"golang.org/x/sync/errgroup"

	"github.com/warpline/warpline/kernel"
)

// maxWriters bounds the memory of the kernels that are written side by side.
const maxWriters = 8

// NewEntries gives headers to commands that no tracer recorded, and numbers their launches from 1.
func NewEntries(commands []kernel.Command) []Entry {
	entries, launches := make([]Entry, len(commands)), 0
	for i, c := range commands {
		if entries[i].Command = c; c.Open != nil {
			launches++
			entries[i].Launch.ID = launches
			entries[i].Header = NewHeader(entries[i].Launch)
		}
	}
	return entries
}

// Save writes a trace folder: a command list, and a file for each launch. The folder must be new or empty.
// It appears whole or not at all.
func Save(ctx context.Context, folder string, format Format, entries []Entry) error {
	return stage(ctx, folder, func(draft string) error {
		if err := os.Mkdir(draft, 0o777); err != nil {
			return err
		}
		writers, ctx := errgroup.WithContext(ctx)
		writers.SetLimit(min(runtime.GOMAXPROCS(0), maxWriters))
		var list []byte
		names := kernelNames{map[string]string{}, map[int]int{}}
		for _, e := range entries {
			if ctx.Err() != nil {
				break
			}
			if e.Open == nil {
				list = fmt.Appendf(list, "%s,0x%016x,%d\n", copyCommand, e.Copy.Address, e.Copy.Bytes)
				continue
			}
			name, isNew := names.of(e, format)
			if list = append(list, name+"\n"...); isNew {
				writers.Go(func() error { return writeKernel(ctx, filepath.Join(draft, name), format, e) })
			}
		}
		if err := writers.Wait(); err != nil {
			return err
		}
		return os.WriteFile(filepath.Join(draft, ListName), list, 0o666)
	})
}

// SaveKernel writes one launch to a new file, which appears whole or not at all.
func SaveKernel(ctx context.Context, path string, format Format, launch Entry) error {
	return stage(ctx, path, func(draft string) error { return writeKernel(ctx, draft, format, launch) })
}

// kernelNames names each launch's file after its id, as the tracer does.
type kernelNames struct {
	byOrigin map[string]string
	uses     map[int]int // of each id
}

// of returns a launch's name. A file that is listed again keeps the one that it has.
func (n kernelNames) of(e Entry, format Format) (name string, isNew bool) {
	if name, known := n.byOrigin[e.Origin]; known && e.Origin != "" {
		return name, false
	}
	id := e.Launch.ID
	name = fmt.Sprintf("kernel-%d.%s", id, format)
	if n.uses[id]++; n.uses[id] > 1 {
		name = fmt.Sprintf("kernel-%d-%d.%s", id, n.uses[id], format)
	}
	n.byOrigin[e.Origin] = name
	return name, true
}

// stage has write make a file or folder under another name, and then moves it to path.
func stage(ctx context.Context, path string, write func(draft string) error) error {
	path, err := filepath.Abs(path)
	if err != nil {
		return err
	}
	inside, err := os.ReadDir(path)
	isEmptyFolder := err == nil && len(inside) == 0
	if _, err := os.Lstat(path); err == nil && !isEmptyFolder {
		return fmt.Errorf("%s: %w, and nothing is overwritten", path, fs.ErrExist)
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	staging, err := os.MkdirTemp(filepath.Dir(path), ".warpline-*")
	if err != nil {
		return err
	}
	// An interrupted process may exit before write returns.
	defer context.AfterFunc(ctx, func() { _ = os.RemoveAll(staging) })()
	draft := filepath.Join(staging, filepath.Base(path))
	if err = write(draft); ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	if err == nil && isEmptyFolder {
		err = os.Remove(path)
	}
	if err == nil {
		err = os.Rename(draft, path)
	}
	return errors.Join(err, os.RemoveAll(staging))
}
