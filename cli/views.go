package cli

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/warpline/warpline/gpu"
	"github.com/warpline/warpline/internal/page"
	"github.com/warpline/warpline/internal/report"
	"github.com/warpline/warpline/internal/textfile"
	"github.com/warpline/warpline/internal/timeline"
)

// viewFlags name the files in which a result is to be looked at.
type viewFlags struct {
	htmlPath, timelinePath string
	recorded               timeline.Timeline
}

func (f *viewFlags) registerViews(cmd *cobra.Command) {
	f.registerHTML(cmd)
	cmd.Flags().StringVar(&f.timelinePath, "timeline", "", "write a trace for ui.perfetto.dev to `FILE.json`")
}

func (f *viewFlags) registerHTML(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.htmlPath, "html", "", "write a page that works offline to `FILE.html`")
}

// checkViews finds out before a long run that its files cannot be written.
func (f *viewFlags) checkViews() error {
	if f.htmlPath != "" && filepath.Clean(f.htmlPath) == filepath.Clean(f.timelinePath) {
		return usageErrorf("--html and --timeline both name %s", f.htmlPath)
	}
	return cmp.Or(checkView("--html", f.htmlPath, page.Mark), checkView("--timeline", f.timelinePath, timeline.Mark))
}

// checkView lets a file be replaced only if it starts with the mark, so that a slip cannot cost a trace or a result.
func checkView(flag, path, mark string) error {
	if path == "" {
		return nil
	}
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		_, err = os.Stat(filepath.Dir(path))
	case err != nil:
	case info.IsDir():
		err = fmt.Errorf("%s is a folder, not a file", path)
	case info.Mode().IsRegular() && info.Size() > 0 && !startsWith(path, mark):
		err = fmt.Errorf("%s exists and was not written by %s, so it is not overwritten", path, flag)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", flag, err)
	}
	return nil
}

func startsWith(path, mark string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close() //nolint:errcheck // read only
	start, _ := io.ReadAll(io.LimitReader(file, int64(len(mark))))
	return string(start) == mark
}

// watch is nil if no timeline is wanted.
func (f *viewFlags) watch(spec *gpu.Spec) gpu.Watcher {
	if f.timelinePath == "" {
		return nil
	}
	return f.recorded.Watch(spec, timeline.OnlyGPU, 1, 0)
}

// saveViews writes the files that were asked for, each whole or not at all.
func (f *viewFlags) saveViews(build func() page.Page, notes io.Writer) error {
	return errors.Join(
		saveView("--html", f.htmlPath, func(w io.Writer) error {
			p := build()
			p.Footer = "Warpline " + report.Version()
			return p.Write(w)
		}),
		saveView("--timeline", f.timelinePath, func(w io.Writer) error {
			err := f.recorded.Write(w, report.ShortName)
			for _, loss := range f.recorded.Losses() {
				fmt.Fprintln(notes, "note: to bound the timeline's size,", loss)
			}
			return err
		}))
}

func saveView(flag, path string, write func(io.Writer) error) error {
	if path == "" {
		return nil
	}
	var text bytes.Buffer
	err := write(&text)
	if err == nil {
		err = textfile.Write(path, text.Bytes())
	}
	if err != nil {
		return fmt.Errorf("%s: %w", flag, err)
	}
	return nil
}
