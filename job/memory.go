package job

// Every rank has the same buffers and signals at the same addresses, clear of those that traces use.
const (
	firstSignal = 0x1000_0000_0000
	firstBuffer = 0x2000_0000_0000
	memoryEnd   = 1 << 48
	bufferAlign = 64 << 10
	wordBytes   = 8
)

// Memory gives the addresses of a job's buffers and signals.
type Memory struct {
	buffers map[string]*buffer
	all     []*buffer
	signals map[string]uint64
	words   uint64 // of one signal
}

// buffer is as large as its largest use, so its address is known only once every step has been seen.
type buffer struct{ address, bytes uint64 }

func newMemory(ranks int) *Memory {
	return &Memory{buffers: map[string]*buffer{}, signals: map[string]uint64{}, words: uint64(ranks) + 1}
}

// Buffer is the address of the buffer with a name, of which the caller uses so many bytes.
func (m *Memory) Buffer(name string, bytes uint64) uint64 { return m.named(name, bytes).address }

// Signal is the address of one of a signal's counters, of which there is one for each block of a put to [Each].
// Other operations use that of block 0. A [Wait] goes by their sum.
func (m *Memory) Signal(name string, block int) uint64 {
	first, known := m.signals[name]
	if !known {
		first = firstSignal + uint64(len(m.signals))*m.words*wordBytes
		m.signals[name] = first
	}
	return first + uint64(block)%(m.words-1)*wordBytes
}

// sumOf is the address of the sum of a counter's signal, or 0 if it belongs to none.
func (m *Memory) sumOf(counter uint64) uint64 {
	size := m.words * wordBytes
	if index := (counter - firstSignal) / size; index < uint64(len(m.signals)) {
		return firstSignal + (index+1)*size - wordBytes
	}
	return 0
}

// optionalSignal is Signal, or 0 for no name.
func (m *Memory) optionalSignal(name string) uint64 {
	if name == "" {
		return 0
	}
	return m.Signal(name, 0)
}

// use is named, except that each use of no name is a new buffer.
func (m *Memory) use(name string, bytes int) *buffer {
	if name != "" {
		return m.named(name, uint64(bytes))
	}
	m.all = append(m.all, &buffer{firstBuffer, uint64(bytes)})
	return m.all[len(m.all)-1]
}

func (m *Memory) named(name string, bytes uint64) *buffer {
	b := m.buffers[name]
	if b == nil {
		b = m.use("", 0)
		m.buffers[name] = b
	}
	b.bytes = max(b.bytes, min(bytes, memoryEnd))
	return b
}

// layOut gives the buffers their addresses, and reports whether they fit.
func (m *Memory) layOut() bool {
	next := uint64(firstBuffer)
	for _, b := range m.all {
		if b.address, next = next, next+(b.bytes/bufferAlign+1)*bufferAlign; next > memoryEnd {
			return false
		}
	}
	return true
}
