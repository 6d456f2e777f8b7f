package trace

import (
	"encoding/binary"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
)

// container lays out one block, at 1,0,0, as Accel-Sim's post-processor does. Each warp is a list of frames.
func container(dictionary []byte, counts [][]uint32, frames [][][]byte) []byte {
	file := append(appendWords(append([]byte(header6), 0), len(dictionary), 2048), dictionary...)
	index := appendWords(nil, 1, 1, 0, 0, 0, 0, 0, 1, 0, 0, 1, len(frames))
	for w := range frames {
		var instrs uint32
		for _, n := range counts[w] {
			instrs += n
		}
		start := appendWords(nil, instrs, uint32(len(frames[w])))
		index = appendWords(binary.LittleEndian.AppendUint64(append(index, start...), uint64(len(file))), counts[w]...)
		file = append(file, start...)
		for _, frame := range frames[w] {
			file = append(appendWords(file, len(frame)), frame...)
		}
	}
	return binary.LittleEndian.AppendUint64(slices.Concat(file, index), uint64(len(file)))
}

const (
	move6 = "0000 ffffffff 1 UR4 UMOV 0 0 5 0 NoVal "
	exit6 = "0010 ffffffff 0 EXIT 0 0 0 0 NoVal "
)

func sampleContainer(t failer, trained bool) []byte {
	var dictionary []byte
	options := []zstd.EOption{zstd.WithSingleSegment(true)}
	var err error
	if trained {
		dictionary, err = zstd.BuildDict(zstd.BuildDictOptions{
			ID: 40000, History: []byte(move6), Contents: [][]byte{[]byte(strings.Repeat(move6+exit6+header6, 9))}, Offsets: [3]int{1, 4, 8}, Level: zstd.SpeedFastest,
		})
		must(t, err)
		options = append(options, zstd.WithEncoderDict(dictionary))
	}
	encoder, err := zstd.NewWriter(nil, options...)
	must(t, err)
	frames := [][]byte{encoder.EncodeAll([]byte(move6+"\n"+move6), nil), encoder.EncodeAll([]byte(exit6), nil)}
	return container(dictionary, [][]uint32{nil, {2, 1}}, [][][]byte{nil, frames})
}

func TestContainerAsAccelSimWritesIt(t *testing.T) {
	want := mustRead(t, tempFile(t, "k.traceg", header6+"#BEGIN_TB\nthread block = 1,0,0\ncluster id = 0,0,0\ncluster cta = 1,0,0\ncluster rank = 1\n"+
		"warp = 1\ninsts = 3\n"+move6+"\n"+move6+"\n"+exit6+"\n#END_TB\n"))
	for _, trained := range []bool{false, true} {
		sameLines(t, mustRead(t, tempFile(t, "k.tracez", sampleContainer(t, trained))), want)
	}
}

func TestContainerFaults(t *testing.T) {
	lone := func(instrs uint32, frame []byte) []byte {
		return container(nil, [][]uint32{{instrs}}, [][][]byte{{frame}})
	}
	huge, err := (&zstd.Header{SingleSegment: true, HasFCS: true, FrameContentSize: 1 << 40}).AppendTo(nil)
	must(t, err)
	encoder, err := zstd.NewWriter(nil, zstd.WithSingleSegment(true))
	must(t, err)
	frame := encoder.EncodeAll([]byte(exit6), nil)
	for want, file := range map[string][]byte{
		"no zero byte ends its header":                          []byte(header6 + oneWarp(exit6)),
		"says insts = 2, but has 1":                             lone(2, frame),
		"the compressed data is cut short":                      lone(1, frame[:len(frame)-5]),
		"unpacks to 1099511627776 bytes, over the limit of 128": lone(1, append(huge, 1, 0, 0)),
		"does not state its unpacked size":                      lone(1, pack(t, ".zst", []byte(exit6))),
		"container is cut short or damaged":                     append(lone(1, frame), 0),
	} {
		t.Run(want, func(t *testing.T) {
			_, err := readFile(tempFile(t, "k.tracez", file), 0)
			wantFault(t, err, want)
		})
	}
}

func TestWrittenChunksKeepReplayRegionsWhole(t *testing.T) {
	lines := slices.Repeat([]string{move6}, 2*chunkInstrs+10)
	lines[chunkInstrs-1], lines[chunkInstrs+4] = "0000 ffffffff 0 REPLAY_START 0 0 0 0", "0000 ffffffff 0 REPLAY_END 0 0 0 0"
	file := contents(t, convert(t, tempFile(t, "k.traceg", header6+oneWarp(lines...)), Container))
	const toFirstCount = 4 + 11*4 + 16
	counts := file[binary.LittleEndian.Uint64(file[len(file)-indexOffsetBytes:])+toFirstCount:][:12]
	if want := appendWords(nil, chunkInstrs+5, chunkInstrs, 5); !slices.Equal(counts, want) {
		t.Errorf("the chunks' counts are %v, want %v", counts, want)
	}
}
