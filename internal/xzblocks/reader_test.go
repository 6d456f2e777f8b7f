package xzblocks

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"hash/crc64"
	"io"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/ulikunitz/xz"
)

const testWindow = 1 << 20

// sampleText is lines that repeat but for an address.
func sampleText(bytes int) (text []byte) {
	rng := rand.New(rand.NewPCG(1, 2))
	for len(text) < bytes {
		text = fmt.Appendf(text, "0040 ffffffff 1 R4 IMAD.WIDE 2 R0 R2 0 0 \n0050 ffffffff 1 R8 LDG.E 1 R4 4 1 %#x 4 0 \n", rng.Uint32()>>16<<7)
	}
	return text[:bytes]
}

func pack(t testing.TB, config xz.WriterConfig, text []byte) []byte {
	var file bytes.Buffer
	config.DictCap = 1 << 16
	w, err := config.NewWriter(&file)
	if err == nil {
		_, err = w.Write(text)
	}
	if err := errors.Join(err, w.Close()); err != nil {
		t.Fatal(err)
	}
	return file.Bytes()
}

func unpackTo(w io.Writer, file []byte, helpers int) error {
	r := NewReader(bufio.NewReader(bytes.NewReader(file)), testWindow)
	var running sync.WaitGroup
	var done atomic.Bool
	defer running.Wait()
	defer done.Store(true)
	for range helpers {
		running.Go(func() {
			for !done.Load() {
				if !r.DecodeAhead() {
					runtime.Gosched()
				}
			}
		})
	}
	_, err := io.Copy(w, r)
	return err
}

func unpack(file []byte, helpers int) ([]byte, error) {
	var text bytes.Buffer
	err := unpackTo(&text, file, helpers)
	return text.Bytes(), err
}

func TestEveryKindOfFile(t *testing.T) {
	text, noise := sampleText(200_000), make([]byte, 200_000)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	inBlocks := xz.WriterConfig{BlockSize: 30_001}
	for name, c := range map[string]struct{ file, text []byte }{
		"empty":          {pack(t, xz.WriterConfig{}, nil), nil},
		"one block":      {pack(t, xz.WriterConfig{}, text), text},
		"many blocks":    {pack(t, inBlocks, text), text},
		"stored chunks":  {pack(t, xz.WriterConfig{}, noise), noise},
		"CRC-32":         {pack(t, xz.WriterConfig{CheckSum: xz.CRC32}, text), text},
		"SHA-256":        {pack(t, xz.WriterConfig{CheckSum: xz.SHA256}, text), text},
		"no check":       {pack(t, xz.WriterConfig{NoCheckSum: true}, text), text},
		"padded streams": {slices.Concat(pack(t, inBlocks, text[:999]), make([]byte, 8), pack(t, inBlocks, text[999:])), text},
	} {
		for _, held := range []int{maxHeldBlock, 10_000} {
			t.Run(fmt.Sprint(name, " holding ", held), func(t *testing.T) {
				defer func(old int) { maxHeldBlock = old }(maxHeldBlock)
				maxHeldBlock = held
				for helpers := range 3 {
					if got, err := unpack(c.file, helpers); err != nil || !bytes.Equal(got, c.text) {
						t.Errorf("%d helpers gave %d of %d bytes, and the error %v", helpers, len(got), len(c.text), err)
					}
				}
			})
		}
	}
}

func TestDamageNeverGivesOtherText(t *testing.T) {
	text := sampleText(900)
	file := pack(t, xz.WriterConfig{BlockSize: 400}, text)
	for at := range file {
		if got, err := unpack(file[:at], at%2); err == nil || !bytes.HasPrefix(text, got) {
			t.Errorf("the first %d of %d bytes gave the error %v and %q", at, len(file), err, got)
		}
		flipped := slices.Clone(file)
		flipped[at] ^= 0x10
		if got, err := unpack(flipped, at%2); err == nil && !bytes.Equal(got, text) {
			t.Errorf("a flipped bit in byte %d gave other text and no error", at)
		}
	}
}

func TestOnlyAWindowThatIsNeededIsLimited(t *testing.T) {
	for size, refused := range map[int]bool{1000: false, testWindow + 1: true} {
		file := pack(t, xz.WriterConfig{}, make([]byte, size))
		header := file[streamEdgeBytes:][:12]
		header[4] = 40 // 4 GiB
		binary.LittleEndian.PutUint32(header[8:], crc32.ChecksumIEEE(header[:8]))
		if _, err := unpack(file, 0); refused != strings.Contains(fmt.Sprint(err), "over the limit of 1 MiB") || !refused && err != nil {
			t.Errorf("%d bytes gave the error %v", size, err)
		}
	}
}

func TestCRCIsTheStandardOneHoweverItIsFed(t *testing.T) {
	text := sampleText(20_000)
	want := crc64.Checksum(text, crc64.MakeTable(crc64.ECMA))
	for _, size := range []int{1, 2047, 2048, 2049, 7001, len(text)} {
		var c fastCRC64
		for part := range slices.Chunk(text, size) {
			_, _ = c.Write(part)
		}
		if c.sum != want {
			t.Errorf("in parts of %d bytes the CRC is %x, want %x", size, c.sum, want)
		}
	}
}

func FuzzReader(f *testing.F) {
	f.Add(pack(f, xz.WriterConfig{BlockSize: 200, NoCheckSum: true}, sampleText(500)))
	f.Add(pack(f, xz.WriterConfig{}, make([]byte, 3*previewBytes)))
	f.Fuzz(func(t *testing.T, file []byte) {
		want, wantErr := unpack(file, 0)
		if got, err := unpack(file, 1); !bytes.Equal(got, want) || (err == nil) != (wantErr == nil) {
			t.Errorf("a helper changed %d bytes and %v to %d bytes and %v", len(want), wantErr, len(got), err)
		}
	})
}

func BenchmarkReader(b *testing.B) {
	text := sampleText(24 << 20)
	file := pack(b, xz.WriterConfig{BlockSize: 3 << 20}, text)
	for helpers := range 2 {
		b.Run(fmt.Sprint(helpers, " helpers"), func(b *testing.B) {
			b.SetBytes(int64(len(text)))
			for b.Loop() {
				if err := unpackTo(io.Discard, file, helpers); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
