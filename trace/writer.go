package trace

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"

	"github.com/warpline/warpline/kernel"
)

// Format is a way to store a grouped kernel. It is also the file's extension, without the dot.
type Format string

// The formats that can be written.
const (
	Text      Format = "traceg"
	XZ        Format = "traceg.xz"
	Zstd      Format = "traceg.zst"
	Gzip      Format = "traceg.gz"
	Container Format = "tracez"
)

// Formats lists them all.
func Formats() []Format { return []Format{Text, XZ, Zstd, Gzip, Container} }

// FormatOf returns the format that a file's name asks for.
func FormatOf(path string) (Format, bool) {
	for _, format := range Formats() {
		if strings.HasSuffix(strings.ToLower(path), "."+string(format)) {
			return format, true
		}
	}
	return "", false
}

const (
	writeBufferBytes = 256 << 10
	// These are what `xz -1 -T0` uses, which the tracer runs. Blocks can be decoded side by side.
	xzWindowBytes, xzBlockBytes = 1 << 20, 3 << 20
)

// writeKernel writes a launch to a new file.
func writeKernel(ctx context.Context, path string, format Format, launch Entry) (err error) {
	k, err := launch.Open()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, k.Close()) }()
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Close()) }()

	header := launch.Header
	header.TracerVersion = max(header.TracerVersion, firstWithoutPrefix)
	out := bufio.NewWriterSize(file, writeBufferBytes)
	var blocks blockWriter
	if format == Container {
		blocks, err = newContainerWriter(out, &header, path+".index")
	} else {
		blocks, err = newTextWriter(out, &header, format)
	}
	if err != nil {
		return err
	}
	checked := 0
	err = kernel.EachBlock(k, func(b *kernel.Block) error {
		if err := header.checkHolds(b.Code[checked:]); err != nil {
			return err
		}
		if checked = len(b.Code); ctx.Err() != nil {
			return context.Cause(ctx)
		}
		return blocks.write(b)
	})
	if closeErr := blocks.Close(); err == nil {
		err = closeErr
	}
	if err != nil {
		return err
	}
	return out.Flush()
}

// checkHolds refuses instructions that the header's kind of line has no place for.
func (h *Header) checkHolds(code []kernel.Instr) error {
	for i := range code {
		if in := &code[i]; in.Bulk && !h.isVersion2() || in.HasValues && !h.Values {
			return fmt.Errorf("%s at PC %#04x cannot be written in the lines of tracer version %g", in.Opcode, in.PC, h.TracerVersion)
		}
	}
	return nil
}

type blockWriter interface {
	write(b *kernel.Block) error
	io.Closer
}

// textWriter writes a .traceg file.
type textWriter struct {
	encoder
	out    io.Writer
	packer io.WriteCloser // nil for plain text
	spool  spool
	text   []byte
	err    error
}

func newTextWriter(out io.Writer, header *Header, format Format) (w *textWriter, err error) {
	w = &textWriter{encoder: encoder{header: header}, out: out, text: header.appendTo(nil)}
	switch format {
	case Text:
		return w, nil
	case XZ:
		w.packer, err = xz.WriterConfig{DictCap: xzWindowBytes, BlockSize: xzBlockBytes}.NewWriter(out)
	case Zstd:
		w.packer, err = zstd.NewWriter(out)
	case Gzip:
		w.packer = gzip.NewWriter(out)
	default:
		err = fmt.Errorf("%q is not a trace format", format)
	}
	w.out = w.packer
	return w, err
}

func (w *textWriter) write(b *kernel.Block) error {
	w.text = appendBlockStart(w.text, b)
	for warp := range b.Warps {
		steps, held, err := w.spool.measure(&b.Warps[warp])
		if err != nil {
			return err
		}
		w.text = appendWarpStart(w.text, warp, steps)
		if err := b.Each(warp, w.line); err != nil {
			return err
		}
		w.spool.hold(-held)
	}
	w.text = append(w.text, "\n"+endBlock+"\n\n"...)
	return w.flush(writeBufferBytes)
}

func (w *textWriter) line(x kernel.Executed) {
	w.text = w.appendLine(w.text, x)
	_ = w.flush(writeBufferBytes) // the block's end reports it
}

// flush passes on the text if there is at least this much, and returns the first fault so far.
func (w *textWriter) flush(least int) error {
	if len(w.text) >= least {
		if w.err == nil {
			_, w.err = w.out.Write(w.text)
		}
		w.text = w.text[:0]
	}
	return w.err
}

func (w *textWriter) Close() error {
	err := w.flush(0)
	if w.packer != nil && err == nil {
		err = w.packer.Close()
	}
	return errors.Join(err, w.spool.close())
}

// measure counts a warp's steps, which the text states before it lists them. The warp can still be read afterwards,
// and until then it holds some memory.
func (s *spool) measure(w *kernel.Warp) (steps, heldBytes int, err error) {
	steps = len(w.First.Steps)
	if w.Rest == nil {
		return steps, 0, nil
	}
	rest, copied := w.Rest, &tape{spool: s}
	w.Rest = copied
	for {
		segment, err := rest.NextSegment()
		if errors.Is(err, io.EOF) {
			return steps, heldBytes, s.flush()
		} else if err != nil {
			return 0, 0, err
		}
		bytes, err := copied.add(sized(segment))
		if err != nil {
			return 0, 0, err
		}
		s.hold(bytes)
		steps, heldBytes = steps+len(segment.Steps), heldBytes+bytes
	}
}
