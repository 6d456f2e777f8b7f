package trace

import (
	"errors"
	"fmt"
	"strings"
	"testing"
)

// checkFile demands a placed error or a kernel, the same however the file is cut up, and the same once written again.
func checkFile(t *testing.T, name string, data []byte) {
	path := tempFile(t, name, data)
	want, wantErr := readFile(path, 0)
	if _, placed := errors.AsType[*Error](wantErr); wantErr != nil && !placed {
		t.Fatalf("the error %q names no file", wantErr)
	}
	// Chunks this small break up the runs of lines that the parser would predict.
	set(t, &chunkBytes, 1+len(data)/512)
	set(t, &memoryBudget, 256)
	got, err := readFile(path, 0)
	if fmt.Sprint(err) != fmt.Sprint(wantErr) {
		t.Fatalf("in small chunks the error is %v, and otherwise %v", err, wantErr)
	}
	if err != nil {
		return
	}
	sameLines(t, got, want)
	written := convert(t, path, Text)
	if again := mustRead(t, written); len(again) != len(want) {
		t.Fatalf("the listing has %d lines once written, and had %d", len(again), len(want))
	}
	sameLines(t, mustRead(t, convert(t, written, Text)), mustRead(t, written))
}

func FuzzText(f *testing.F) {
	const tile = "0050 000000ff 1 R8 LDG.E 1 R4 4 2 0x100 4 4 4 52 4 4 -4 0 "
	const add = "0060 ffffffff 1 R8 FADD 2 R8 R9 0 0 "
	f.Add([]byte(header5 + oneWarp(tile, add, exit, tile, add, exit, tile, add, exit, tile)))
	f.Add([]byte(header5 + "1 0 0 1 " + tile + "\n0 0 0 0 " + exit + "\n1 0 0 1 " + exit))
	f.Add([]byte(header("1.2", "") + oneWarp("0 0 0 0 0008 00000003 0 STG.E 1 R2 4 0 0x10 0x14", "0 0 0 0 0010 ffffffff 0 EXIT 0 0")))
	f.Add([]byte("-enable lineinfo = 1\n" + header6 + oneWarp("7 0060 00000001 0 UTMALDG.2D 0 2 0x400 1 0x3 8 2 4 0x1000 4 2 126 0 0 NoVal",
		"0000 ffffffff 0 REPLAY_START 0 0 0 0", "8 0070 ffffffff 0 HGMMA.64x8x16 1 UR4 1 0 0 0 Val 1 0000abcd", "9 "+exit6)))
	f.Fuzz(func(t *testing.T, data []byte) { checkFile(t, "k.traceg", data) })
}

func FuzzContainer(f *testing.F) {
	f.Add(sampleContainer(f, false))
	f.Add(sampleContainer(f, true))
	f.Add(contents(f, convert(f, tempFile(f, "k.traceg", header5+oneWarp(exit, exit)), Container)))
	f.Fuzz(func(t *testing.T, data []byte) { checkFile(t, "k.tracez", data) })
}

func FuzzList(f *testing.F) {
	f.Add("MemcpyHtoD,0x00007f0000000100,4096\r\nkernel-1.traceg\n")
	f.Fuzz(func(t *testing.T, list string) {
		if strings.ContainsAny(list, "/\\") {
			t.Skip("it could name a file outside the folder")
		}
		entries, err := Load(folder(t, map[string]string{ListName: list + "\n", "kernel-1.traceg": ""}))
		if err == nil && len(entries) == 0 {
			t.Fatal("a list with no command was accepted")
		}
	})
}
