package trace

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/warpline/warpline/kernel"
)

const exit = "00f0 ffffffff 0 EXIT 0 0 0 "

func TestHeader(t *testing.T) {
	got, err := ReadHeader(tempFile(t, "k.traceg", `-kernel name = add(float*, int) = 1
-kernel id = 12
-grid dim = (4,3,2)
-Block  Dim = ( 16, 8, 1 )
-shmem = 2048
-nregs = 40
-binary version = 86
-cuda stream id = 18446744073709551615
-shmem base_addr = 0x00007fb139000000
-local mem base_addr = 0x00007fb137000000
-nvbit version = 1.7.7.1
-accelsim tracer version = 1.2
-enable lineinfo = 1
-a fork's own key = 5
`))
	must(t, err)
	want := Header{NVBitVersion: "1.7.7.1", TracerVersion: 1.2, LineInfo: true, Launch: kernel.Launch{
		Name: "add(float*, int) = 1", ID: 12, Grid: kernel.Dim{X: 4, Y: 3, Z: 2}, Block: kernel.Dim{X: 16, Y: 8, Z: 1}, SharedBytes: 2048,
		Registers: 40, BinaryVersion: 86, Stream: 1<<64 - 1, SharedBase: 0x7fb139000000, LocalBase: 0x7fb137000000,
	}}
	if got != want {
		t.Errorf("the header is %+v, want %+v", got, want)
	}
}

func TestLines(t *testing.T) {
	load := kernel.Instr{PC: 0x50, Opcode: "LDG.E", Dests: []kernel.Reg{8}, Sources: []kernel.Reg{4}, Immediates: []int64{7}, Width: 4}
	transfer := kernel.Instr{PC: 0x60, Opcode: "UTMALDG.2D", Immediates: []int64{0, 0}, Bulk: true}
	for name, c := range map[string]struct {
		header, line string
		want         executed
	}{
		"mask 0":                  {header5, "0050 00000000 1 R8 LDG.E 1 R4 4 1 0x0 0 7", executed{Instr: load}},
		"mask 0 with a list":      {header5, "0050 00000000 1 R8 LDG.E 1 R4 4 0 7", executed{Instr: load}},
		"steps with one lane":     {header5, "0050 00000100 1 R8 LDG.E 1 R4 4 2 0x7f00 7", executed{Instr: load, Mask: 0x100, Addresses: []uint64{0x7f00}}},
		"negative stride":         {header5, "0050 00000070 1 R8 LDG.E 1 R4 4 1 0x100 -16 7", executed{Instr: load, Mask: 0x70, Addresses: []uint64{0x100, 0xf0, 0xe0}}},
		"steps from lane to lane": {header5, "0050 00000015 1 R8 LDG.E 1 R4 4 2 0x100 8 -4 7", executed{Instr: load, Mask: 0x15, Addresses: []uint64{0x100, 0x108, 0x104}}},
		"capital hex":             {header5, "0050 0000000C 1 R8 LDG.E 1 R4 4 0 0XAB 0xCD 7", executed{Instr: load, Mask: 0xc, Addresses: []uint64{0xab, 0xcd}}},
		"unknown trailing fields": {header5, "0050 00000001 1 R8 LDG.E 1 R4 4 2 0x10 7 STORE_DATA  U32 1 9", executed{Instr: load, Mask: 1, Addresses: []uint64{0x10}}},
		"TMA with mask 0":         {header6, "0060 00000000 0 UTMALDG.2D 0 0 0x0 0 0 0 4 0x0 0 93 -5 NoVal", executed{Instr: transfer}},
		"TMA partly out of bounds": {header6, "0060 00000001 0 UTMALDG.2D 0 2 0x400 1 0x3 8 2 4 0x1000 4 2 126 0 0 NoVal", executed{
			Instr: transfer, Mask: 1, Addresses: []uint64{0x1000, 0x1002, 0x1080},
			Transfer: kernel.BulkInfo{ElementBytes: 2, Barrier: 0x400, Multicast: 3, Bytes: 8, BytesOutOfBounds: 2, Elements: 4},
		}},
	} {
		t.Run(name, func(t *testing.T) {
			// Later executions take the paths that predict.
			want := fmt.Sprint("0 ", c.want)
			sameLines(t, mustRead(t, tempFile(t, "k.traceg", c.header+oneWarp(c.line, c.line, c.line, c.line)))[1:], []string{want, want, want, want})
		})
	}
}

func TestEmptyWarpsAndBlocks(t *testing.T) {
	got := mustRead(t, tempFile(t, "k.traceg", header5+"#BEGIN_TB\nthread block = 1,0,0\n#END_TB\n#BEGIN_TB\nthread block = 0,0,0\nwarp = 1\ninsts = 0\n#END_TB"))
	sameLines(t, got, []string{"block 1,0,0 <nil>", "block 0,0,0 <nil>"})
	sameLines(t, mustRead(t, tempFile(t, "k.traceg", header5)), nil)
}

func TestFaults(t *testing.T) {
	const block = "#BEGIN_TB\nthread block = 0,0,0\n"
	const tile = "0050 000000ff 1 R8 LDG.E 1 R4 4 2 0x100 4 4 4 52 4 4 4 0 "
	line := func(text string) string { return header5 + oneWarp(exit, text) }
	for want, text := range map[string]string{
		": this is not a kernel trace":                                          "hello\n",
		":1: this is not a kernel trace, which is ASCII text with lines":        strings.ReplaceAll(header5, "\n", "\r"),
		":2: the header has no -block dim line":                                 "-grid dim = (1,1,1)\n#BEGIN_TB\n",
		`:5: tracer version "7" is unknown: versions up to 6 can be read`:       header("7", ""),
		":1: grid dim (0,1,1) holds 0, but must hold from 1":                    "-grid dim = (0,1,1)\n",
		":1: grid dim (2000000,2000000,9) holds 36000000000000, but must":       "-grid dim = (2000000,2000000,9)\n",
		":1: block dim must be three whole numbers":                             "-block dim = (32,1)\n",
		`:1: expected nregs, found "many"`:                                      "-nregs = many\n",
		":13: warp 0 of block 0,0,0 says insts = 2, but has 1":                  header5 + block + "warp = 0\ninsts = 2\n" + exit + "\n#END_TB\n",
		":14: warp 0 of block 0,0,0 says insts = 1, but has 2":                  header5 + block + "warp = 0\ninsts = 1\n" + exit + "\n" + exit + "\nwarp = 1\n",
		":12: the file is cut short: it ends inside block 0,0,0":                header5 + block + "warp = 0\ninsts = 1\n" + exit,
		":10: block 0,0,0 has no #END_TB":                                       header5 + block + block,
		":12: block 0,0,0 appears twice":                                        header5 + block + "#END_TB\n" + block,
		":9: block 2,0,0 lies outside the grid (2,1,1)":                         header5 + "#BEGIN_TB\nthread block = 2,0,0\n",
		":11: block 0,0,0 has 2 warps, so there is no warp 2":                   header5 + block + "\nwarp = 2\ninsts = 0\n",
		":12: warp 1 appears twice":                                             header5 + block + "warp = 1\ninsts = 0\nwarp = 1\n",
		`:10: expected "warp =" and "insts =" lines`:                            header5 + block + exit,
		`:13: expected a mask of 8 hex digits, found "ffff"`:                    line("0010 ffff 0 NOP 0 0 0"),
		`:13: expected a register, found "R256"`:                                line("0010 ffffffff 1 R256 MOV 0 0 0"),
		":13: the line ends before the number of sources":                       line("0010 ffffffff 0 NOP"),
		":13: the address mode is 5":                                            line("0010 00000001 0 STG.E 0 4 5 0x0 0"),
		":13: the stride 4294967296 does not fit 32 bits":                       line("0010 00000003 0 STG.E 0 4 1 0x0 4294967296 0"),
		":13: expected the base address in hex":                                 line("0010 00000003 0 STG.E 0 4 1 0x10000000000000000 4 0"),
		":13: the line lacks an address or an immediate for its 3 active":       line("0010 00000007 0 STG.E 0 4 2 0x10 4 0"),
		":15: the line lacks an address or an immediate for its 9 active":       header5 + oneWarp(tile, tile, tile, strings.Replace(tile, "0ff", "1ff", 1)),
		`:13: expected an instruction, a block or a warp, found "Segmentation"`: line("Segmentation fault"),
		":8: block 5,0,0 lies outside the grid":                                 header5 + "5 0 0 0 " + exit,
		":9: the warp is 2, but must be from 0 to 1":                            header5 + "0 0 0 0 " + exit + "\n0 0 0 2 " + exit,
		":9: the file is cut short: warp 1 of block 0,0,0 never exits":          header5 + "0 0 0 0 " + exit + "\n0 0 0 1 0000 ffffffff 0 NOP 0 0 0",
	} {
		t.Run(want, func(t *testing.T) {
			_, err := readFile(tempFile(t, "k.traceg", text), 0)
			wantFault(t, err, want)
		})
	}
}

func TestLineLengthIsLimited(t *testing.T) {
	for _, extension := range []string{"", ".zst"} {
		text := header5 + oneWarp(exit, exit+strings.Repeat("x", maxLineBytes+2*chunkBytes))
		_, err := readFile(tempFile(t, "k.traceg", pack(t, extension, []byte(text))), 0)
		wantFault(t, err, "k.traceg:13: the line is longer than the limit of 16 MiB")
	}
}

func TestSpillingLeavesNoFileAndNamesItsFault(t *testing.T) {
	path, spills := tempFile(t, "k.traceg", header5+oneWarp(exit)), t.TempDir()
	set(t, &memoryBudget, -1)
	t.Setenv("TMPDIR", spills)
	if got := mustRead(t, path); len(got) != 2 {
		t.Errorf("the listing is %q", got)
	}
	must(t, os.Remove(spills)) // which fails unless it is empty
	_, err := readFile(path, 0)
	wantFault(t, err, "needs a temporary file (TMPDIR says where)")
}
