package trace

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

// folder makes files, of which those with no text are kernels.
func folder(t failer, files map[string]string) string {
	dir := tempDir(t)
	for name, text := range files {
		if text == "" {
			text = header5 + oneWarp(exit)
		}
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700))
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	return dir
}

func commandLines(t failer, path string) (lines []string) {
	t.Helper()
	entries, err := Load(path)
	must(t, err)
	for _, e := range entries {
		if e.Open == nil {
			lines = append(lines, fmt.Sprintf("%#x+%d", e.Copy.Address, e.Copy.Bytes))
		} else {
			lines = append(lines, filepath.Base(e.Origin))
		}
	}
	return lines
}

func TestListAsUsersSaveIt(t *testing.T) {
	const clean = "MemcpyHtoD,0x00007f0000000100,4096\nkernel-1.traceg\nkernel 2.traceg\n"
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	must(t, err)
	for name, list := range map[string]string{
		"clean":             clean,
		"CRLF and a mark":   "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"CR":                strings.ReplaceAll(clean, "\n", "\r"),
		"UTF-16":            utf16,
		"blanks and tabs":   "\n \n" + strings.ReplaceAll(clean, "\n", " \n\n\t"),
		"no last newline":   strings.TrimSpace(clean),
		"a fork's commands": "MemcpyHtoD,0x00007f0000000100,4096,dump.bin\nncclAllReduce,1\nkernel-1.traceg\n# kernel-9.traceg\nkernel 2.traceg",
		"a spreadsheet":     "\"memcpyhtod\";\"0x00007f0000000100\";\"4096\"\n\"kernel-1.traceg\";;\nkernel 2.traceg,,\n",
	} {
		t.Run(name, func(t *testing.T) {
			dir := folder(t, map[string]string{ListName: list, "kernel-1.traceg": "", "kernel 2.traceg": ""})
			sameLines(t, commandLines(t, dir), []string{"0x7f0000000100+4096", "kernel-1.traceg", "kernel 2.traceg"})
		})
	}
}

func TestListFindsFilesPackedOrUnpackedSince(t *testing.T) {
	dir := folder(t, map[string]string{
		ListName:          "kernel-1.traceg.xz\nkernel-2.traceg\nkernel-3.traceg.xz\nkernel-4.traceg.xz\n",
		"kernel-1.traceg": "", "kernel-2.traceg.xz": "", "kernel-3.traceg.zst": "", "kernel-4.traceg": "", "kernel-4.traceg.xz": "",
	})
	sameLines(t, commandLines(t, dir), []string{"kernel-1.traceg", "kernel-2.traceg.xz", "kernel-3.traceg.zst", "kernel-4.traceg.xz"})
}

func TestFolderFindsItsList(t *testing.T) {
	for want, files := range map[string]map[string]string{
		"kernel-1.traceg":         {"kernelslist": "kernel-1.trace", ListName: "kernel-1.traceg", "kernel-1.trace": "", "kernel-1.traceg": ""},
		"kernel-1-ctx_0x1.trace":  {"kernelslist_ctx_0x1": "kernel-1-ctx_0x1.trace", "kernel-1-ctx_0x1.trace": ""},
		"kernel-in-traces.traceg": {"traces/" + ListName: "kernel-in-traces.traceg", "traces/kernel-in-traces.traceg": ""},
	} {
		sameLines(t, commandLines(t, folder(t, files)), []string{want})
	}
}

func TestListFaults(t *testing.T) {
	for want, files := range map[string]map[string]string{
		"missing: kernel-2.traceg (line 2), kernel-3.traceg (line 4)": {ListName: "kernel-1.traceg\nkernel-2.traceg\n\nkernel-3.traceg", "kernel-1.traceg": ""},
		`kernelslist.g:2: expected the copy's size, found "4k"`:       {ListName: "\nMemcpyHtoD,0x10,4k"},
		"it names no kernel file":                                     {ListName: "MemcpyHtoD,0x10,4"},
		"holds no kernelslist.g":                                      {"notes": "none"},
		"so name one: kernelslist_ctx_0x1, kernelslist_ctx_0x2":       {"kernelslist_ctx_0x1": "a", "kernelslist_ctx_0x2": "b"},
		`kernel-2.traceg:5: tracer version "8" is unknown`:            {ListName: "kernel-1.traceg\nkernel-2.traceg", "kernel-1.traceg": "", "kernel-2.traceg": header("8", "")},
	} {
		t.Run(want, func(t *testing.T) {
			_, err := Load(folder(t, files))
			wantFault(t, err, want)
		})
	}
}
