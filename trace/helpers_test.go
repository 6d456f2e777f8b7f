package trace

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"

	"github.com/warpline/warpline/kernel"
)

func TestMain(m *testing.M) {
	if err := errors.Join(flag.Set("rapid.seed", "1"), flag.Set("rapid.nofailfile", "true")); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

// failer is what testing and rapid have in common.
type failer interface {
	Helper()
	Fatalf(format string, args ...any)
	Cleanup(func())
}

func must(t failer, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

// set changes a package variable for the rest of a test.
func set[T any](t failer, variable *T, value T) {
	old := *variable
	*variable = value
	t.Cleanup(func() { *variable = old })
}

func tempDir(t failer) string {
	dir, err := os.MkdirTemp("", "trace test ")
	must(t, err)
	t.Cleanup(func() { must(t, os.RemoveAll(dir)) })
	return dir
}

func tempFile[T string | []byte](t failer, name string, content T) string {
	path := filepath.Join(tempDir(t), name)
	must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// header has 7 lines. Its blocks have two warps.
func header(version, format string) string {
	return "-kernel name = k\n-kernel id = 1\n-grid dim = (2,1,1)\n-block dim = (64,1,1)\n-accelsim tracer version = " + version +
		"\n#traces format = " + format + "\n\n"
}

var (
	header5 = header("5", "immediate")
	header6 = header("6", "immediate1 immediate2 Val|NoVal")
)

// oneWarp is a block whose instructions start on its fifth line.
func oneWarp(lines ...string) string {
	return fmt.Sprintf("#BEGIN_TB\nthread block = 0,0,0\nwarp = 0\ninsts = %d\n%s\n#END_TB\n", len(lines), strings.Join(lines, "\n"))
}

func pack(t failer, extension string, text []byte) []byte {
	var packed bytes.Buffer
	var w io.WriteCloser
	var err error
	switch extension {
	case "":
		return text
	case ".xz":
		w, err = xz.WriterConfig{DictCap: 1 << 12, BlockSize: int64(len(text)/3 + 1)}.NewWriter(&packed)
	case ".zst":
		w, err = zstd.NewWriter(&packed, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithWindowSize(1<<16))
	case ".gz":
		w = gzip.NewWriter(&packed)
	}
	must(t, err)
	_, err = w.Write(text)
	must(t, errors.Join(err, w.Close()))
	return packed.Bytes()
}

// executed is all that a step means, however it is stored.
type executed struct {
	kernel.Instr
	Mask      uint32
	Addresses []uint64
	Transfer  kernel.BulkInfo
	Values    [][]uint64
}

func (x executed) String() string {
	return fmt.Sprintf("%v %08x %x %v %x", x.Instr, x.Mask, x.Addresses, x.Transfer, x.Values)
}

func blockTitle(at kernel.Dim, cluster *kernel.Cluster) string {
	return fmt.Sprint("block ", at, " ", cluster)
}

// listing has a line for each block and each step of a kernel, up to any fault.
func listing(k kernel.Kernel) (lines []string, err error) {
	err = kernel.EachBlock(k, func(b *kernel.Block) error {
		lines = append(lines, blockTitle(b.At, b.Cluster))
		for warp := range b.Warps {
			err := b.Each(warp, func(e kernel.Executed) {
				x := executed{Instr: *e.Instr, Mask: e.Mask}
				if e.Access != nil {
					x.Addresses = e.Access.Addresses(e.Mask, new([kernel.WarpSize]uint64))
				} else if e.Bulk != nil {
					x.Transfer, x.Addresses = e.Bulk.Info(), e.Bulk.Addresses()
				}
				if e.Values != nil {
					x.Values = e.Values.Groups()
				}
				lines = append(lines, fmt.Sprint(warp, " ", x))
			})
			if err != nil {
				return err
			}
		}
		return nil
	})
	return lines, err
}

// readFile lists a kernel file while some helpers read ahead.
func readFile(path string, helpers int) ([]string, error) {
	r, err := Open(path)
	if err != nil {
		return nil, err
	}
	var running sync.WaitGroup
	var done atomic.Bool
	for range helpers {
		running.Go(func() {
			for !done.Load() && r.ReadAhead() {
			}
		})
	}
	lines, err := listing(r)
	done.Store(true)
	running.Wait()
	return lines, errors.Join(err, r.Close())
}

func mustRead(t failer, path string) []string {
	t.Helper()
	lines, err := readFile(path, 0)
	must(t, err)
	return lines
}

func sameLines(t failer, got, want []string) {
	t.Helper()
	for i := range min(len(got), len(want)) {
		if got[i] != want[i] {
			t.Fatalf("line %d of the listing is\n%s\nwant\n%s", i, got[i], want[i])
		}
	}
	if len(got) != len(want) {
		t.Fatalf("the listing has %d lines, want %d", len(got), len(want))
	}
}

// wantFault checks that an error is one line, which has the given text.
func wantFault(t failer, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) || strings.Contains(err.Error(), "\n") {
		t.Fatalf("the error is %q, want one line with %q", fmt.Sprint(err), text)
	}
}

func convert(t failer, path string, format Format) string {
	t.Helper()
	entries, err := Load(path)
	must(t, err)
	out := filepath.Join(tempDir(t), "k."+string(format))
	must(t, SaveKernel(context.Background(), out, format, entries[0]))
	return out
}

func contents(t failer, path string) []byte {
	data, err := os.ReadFile(path)
	must(t, err)
	return data
}
