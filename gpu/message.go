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

// ask is what a client wants done.
type ask struct {
	kind    messageKind
	account uint8   // whose counters it goes to
	masks   sectors // the sectors wanted, and above them those that are wholly written
	passes  uint8   // how many times over a slice must do it
}

// request is an ask, the requester's own tag, and a peer: where it goes, or, past the crossbar, where it came from.
// It is one word because it is copied at every step, and the host stalls on copying bytes that it has just written.
type request int64

const (
	accountShift = 8
	passesShift  = 16
	kindShift    = 22
	// farRequest says that the line's home is in the other half of L2.
	farRequest request = 1 << 25
	peerShift          = 26
	tagShift           = 39
	peerMask           = 1<<(tagShift-peerShift) - 1
)

func (a ask) tagged(tag int32) request {
	return request(a.masks) | request(a.account)<<accountShift | request(a.passes)<<passesShift | request(a.kind)<<kindShift | request(tag)<<tagShift
}

func (r request) sectors() sectors  { return sectors(r & allSectors) }
func (r request) whole() sectors    { return sectors(r >> sectorsPerLine & allSectors) }
func (r request) account() uint8    { return uint8(r >> accountShift) }
func (r request) passes() int       { return int(r >> passesShift & 63) }
func (r request) kind() messageKind { return messageKind(r >> kindShift & 7) }
func (r request) peer() int         { return int(r >> peerShift & peerMask) }
func (r request) tag() int32        { return int32(r >> tagShift) }

func (r request) withPeer(peer int) request {
	return r&^(peerMask<<peerShift) | request(peer)<<peerShift
}
