package gpu

type messageKind uint8

const (
	messageFill messageKind = iota // a read for a line of L1
	messageRead
	messageWrite
	messageAtomic
	messageCopy // a read for the other half of L2
)

// message is a request to an L2 slice, or its answer.
type message struct {
	at   Cycle // when it is ready to be sent, or, past the crossbar, when it arrives
	line uint64
	request
	set int32 // in its slice
}

// request is what an answer needs of a message.
type request struct {
	tag  int32  // the requester's own
	peer uint16 // where it goes, or, past the crossbar, where it came from
	ask
	missing sectors // while it waits in a cache
}

// ask is what a message wants done.
type ask struct {
	kind    messageKind
	account uint8   // whose counters it goes to
	masks   sectors // the sectors wanted, and above them those that are wholly written
	far     bool    // its line's home is in the other half of L2
	passes  uint8   // how many times over a slice must do it
}

func (m *ask) sectors() sectors { return m.masks & allSectors }
func (m *ask) whole() sectors   { return m.masks >> sectorsPerLine }
