package chakra

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"os"

	"github.com/klauspost/compress/gzip"
	"google.golang.org/protobuf/encoding/protowire"
)

// Limits, far above what real traces need.
const (
	maxRecordBytes = 256 << 20
	maxNodes       = 1 << 23 // of all files together
)

type nodeType uint64

const (
	metadataNode   nodeType = 1
	loadNode       nodeType = 2
	storeNode      nodeType = 3
	sendNode       nodeType = 5
	receiveNode    nodeType = 6
	collectiveNode nodeType = 7
)

// The fields of a node, of its inputs and of an attribute.
const (
	idField         = 1
	nameField       = 2
	typeField       = 3
	dataDepsField   = 5
	durationField   = 7
	inputsField     = 8
	attributesField = 10

	valuesField = 1

	attributeNameField = 1
	doubleField        = 3
	floatField         = 5
	sint32Field        = 15
	sint64Field        = 17
	stringField        = 29
)

// absent is the value of a numeric attribute that a node does not have.
const absent = -1

// node is what a job needs of one record. Control dependencies are left out: real traces' name nodes that do not exist.
type node struct {
	id       uint64
	name     string
	kind     nodeType
	after    []uint64
	duration uint64 // in microseconds
	inputs   string // of a metadata node

	onCPU                      bool
	op, size, src, dst, tag    int64
	thread, stream, operations int64
	group                      string
}

// readFile decodes a run of records, each after its length. The first is the file's metadata.
func readFile(path string, most int) ([]node, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close() //nolint:errcheck // read only
	in := bufio.NewReaderSize(file, 1<<16)
	if start, _ := in.Peek(3); bytes.Equal(start, []byte("\x1f\x8b\x08")) {
		unpacked, err := gzip.NewReader(in)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		in = bufio.NewReaderSize(unpacked, 1<<16)
	}
	var nodes []node
	var record bytes.Buffer
	for number := 1; ; number++ {
		err := readRecord(in, &record)
		switch {
		case errors.Is(err, io.EOF) && number > 1:
			return nodes, nil
		case errors.Is(err, io.EOF):
			return nil, fmt.Errorf("%s is empty", path)
		case err == nil && len(nodes) == most:
			return nil, fmt.Errorf("%s takes the trace past the limit of %d nodes", path, maxNodes)
		case err == nil && number == 1:
			err = eachField(record.Bytes(), func(field) error { return nil })
		case err == nil:
			nodes = append(nodes, node{op: absent, size: absent, src: absent, dst: absent, stream: absent})
			err = nodes[len(nodes)-1].decode(record.Bytes())
		}
		if err != nil {
			return nil, fmt.Errorf("%s: record %d: %w; is this a whole Chakra trace in protobuf form?", path, number, err)
		}
	}
}

func readRecord(in *bufio.Reader, record *bytes.Buffer) error {
	size, err := binary.ReadUvarint(in)
	if err != nil {
		return err
	}
	if size > maxRecordBytes {
		return fmt.Errorf("it is longer than the limit of %d MiB", maxRecordBytes>>20)
	}
	record.Reset()
	if _, err = io.CopyN(record, in, int64(size)); errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}

// field is one value of a message: a number of any width, or bytes.
type field struct {
	protowire.Number
	number uint64
	bytes  []byte
}

func eachField(message []byte, visit func(field) error) error {
	for len(message) > 0 {
		number, kind, n := protowire.ConsumeTag(message)
		if n < 0 {
			return errMalformed
		}
		f := field{Number: number}
		switch message = message[n:]; kind {
		case protowire.VarintType:
			f.number, n = protowire.ConsumeVarint(message)
		case protowire.Fixed64Type:
			f.number, n = protowire.ConsumeFixed64(message)
		case protowire.Fixed32Type:
			var word uint32
			word, n = protowire.ConsumeFixed32(message)
			f.number = uint64(word)
		case protowire.BytesType:
			f.bytes, n = protowire.ConsumeBytes(message)
		default:
			n = -1
		}
		if n < 0 {
			return errMalformed
		}
		if err := visit(f); err != nil {
			return err
		}
		message = message[n:]
	}
	return nil
}

var errMalformed = errors.New("it is malformed")

func (n *node) decode(record []byte) error {
	var inputs []byte
	err := eachField(record, func(f field) error {
		switch f.Number {
		case idField:
			n.id = f.number
		case nameField:
			n.name = string(f.bytes)
		case typeField:
			n.kind = nodeType(f.number)
		case durationField:
			n.duration = f.number
		case inputsField:
			inputs = f.bytes
		case dataDepsField:
			return n.addDependencies(f)
		case attributesField:
			return n.addAttribute(f.bytes)
		}
		return nil
	})
	if err != nil || n.kind != metadataNode {
		return err
	}
	return eachField(inputs, func(f field) error {
		if f.Number == valuesField {
			n.inputs = string(f.bytes)
		}
		return nil
	})
}

// addDependencies takes one, or a packed run of them.
func (n *node) addDependencies(f field) error {
	if f.bytes == nil {
		n.after = append(n.after, f.number)
	}
	for rest := f.bytes; len(rest) > 0; {
		id, size := protowire.ConsumeVarint(rest)
		if size < 0 {
			return errMalformed
		}
		n.after, rest = append(n.after, id), rest[size:]
	}
	return nil
}

func (n *node) addAttribute(message []byte) error {
	var name, text []byte
	var value int64
	err := eachField(message, func(f field) error {
		switch {
		case f.Number == attributeNameField:
			name = f.bytes
		case f.Number == stringField:
			text = f.bytes
		case f.Number == doubleField:
			value = int64(math.Float64frombits(f.number))
		case f.Number == floatField:
			value = int64(math.Float32frombits(uint32(f.number)))
		case f.Number == sint32Field || f.Number == sint64Field:
			value = protowire.DecodeZigZag(f.number)
		case f.bytes == nil:
			value = int64(f.number)
		}
		return nil
	})
	switch string(name) {
	case "is_cpu_op":
		n.onCPU = value != 0
	case "comm_type":
		n.op = value
	case "comm_size":
		n.size = value
	case "comm_src":
		n.src = value
	case "comm_dst":
		n.dst = value
	case "comm_tag":
		n.tag = value
	case "tid":
		n.thread = value
	case "stream":
		n.stream = value
	case "num_ops":
		n.operations = value
	case "pg_name":
		n.group = string(text)
	}
	return err
}
