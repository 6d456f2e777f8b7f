package trace

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/warpline/warpline/kernel"
)

func built(binaryVersion int) kernel.Command {
	launch := kernel.Launch{Name: "built", Grid: kernel.Linear(1), Block: kernel.Linear(32), Registers: 16, BinaryVersion: binaryVersion}
	return launch.Command(func(w *kernel.Builder) {
		w.Strided("LDG.E", 0x1000, 4, 8, 4)
		w.Masked(0b1011, func() { w.Strided("STG.E", 0x2000, 8, kernel.RZ, 4, 8) })
		w.Imm("BAR.SYNC", 1, 64)
		w.Op("EXIT", kernel.RZ)
	})
}

func TestSaveWritesLinesAsTheTracerDoes(t *testing.T) {
	out := filepath.Join(t.TempDir(), "new", "traces")
	hostCopy := kernel.Command{Copy: kernel.Span{Address: 0x1000, Bytes: 128}}
	must(t, Save(t.Context(), out, Text, NewEntries([]kernel.Command{hostCopy, built(80), built(90)})))
	for name, want := range map[string]string{
		ListName: "MemcpyHtoD,0x0000000000001000,128\nkernel-1.traceg\nkernel-2.traceg\n",
		"kernel-1.traceg": "#BEGIN_TB\n\nthread block = 0,0,0\n\nwarp = 0\ninsts = 4\n0000 ffffffff 1 R8 LDG.E 1 R4 4 1 0x1000 4 0 \n" +
			"0010 0000000b 0 STG.E 2 R4 R8 4 2 0x2000 8 8 0 \n0020 ffffffff 0 BAR.SYNC 0 0 64 \n0030 ffffffff 0 EXIT 0 0 0 \n\n#END_TB\n\n",
		"kernel-2.traceg": "0020 ffffffff 0 BAR.SYNC 0 0 1 64 NoVal \n0030 ffffffff 0 EXIT 0 0 0 0 NoVal \n\n#END_TB\n\n",
	} {
		if got := string(contents(t, filepath.Join(out, name))); !strings.HasSuffix(got, want) {
			t.Errorf("%s is\n%s\nwhich should end in\n%s", name, got, want)
		}
	}
}

func TestSaveKeepsFilesWithOneIDApart(t *testing.T) {
	entries, err := Load(folder(t, map[string]string{ListName: "kernel-a.trace\nkernel-b.trace\nkernel-a.trace\nkernel-b.trace", "kernel-a.trace": "", "kernel-b.trace": ""}))
	must(t, err)
	out := t.TempDir()
	must(t, Save(t.Context(), out, Container, entries))
	sameLines(t, commandLines(t, out), []string{"kernel-1.tracez", "kernel-1-2.tracez", "kernel-1.tracez", "kernel-1-2.tracez"})
	if files, _ := os.ReadDir(out); len(files) != 3 {
		t.Errorf("the folder holds %v", files)
	}
}

func TestSaveOverwritesNothing(t *testing.T) {
	kept := tempFile(t, "k.traceg", "precious")
	entries := NewEntries([]kernel.Command{built(80)})
	for _, err := range []error{Save(t.Context(), filepath.Dir(kept), Text, entries), SaveKernel(t.Context(), kept, Text, entries[0])} {
		if !errors.Is(err, fs.ErrExist) || string(contents(t, kept)) != "precious" {
			t.Errorf("the error is %v, and the file holds %q", err, contents(t, kept))
		}
	}
}

func TestAFailedSaveLeavesNothing(t *testing.T) {
	entries, err := Load(folder(t, map[string]string{ListName: "kernel-1.traceg\nkernel-2.traceg", "kernel-1.traceg": "", "kernel-2.traceg": header5 + "#BEGIN_TB\n"}))
	must(t, err)
	stopped, stop := context.WithCancel(t.Context())
	stop()
	for _, format := range Formats() {
		parent := t.TempDir()
		wantFault(t, Save(t.Context(), filepath.Join(parent, "out"), format, entries), "kernel-2.traceg:8: the file is cut short")
		wantFault(t, Save(stopped, filepath.Join(parent, "out"), format, entries[:1]), "canceled")
		must(t, os.Remove(parent)) // which fails unless it is empty
	}
}
