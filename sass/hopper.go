package sass

// ParityBit is where the operand of a phase check holds its parity.
const ParityBit = 31

const (
	mbarrierBytes = 8
	countMask     = 1<<20 - 1
)

// MbarrierState is the word that sets up an mbarrier. It holds the count negated, twice over.
func MbarrierState(arrivals int) uint64 {
	negated := uint64(-arrivals) & countMask
	return negated<<1 | negated<<43
}

// MbarrierArrivals is the inverse of [MbarrierState].
func MbarrierArrivals(state uint64) int { return int(-(state >> 1) & countMask) }

// Amount is Fixed, plus Scaled times an instruction's operand.
type Amount struct{ Fixed, Scaled int }

// Of applies the amount to an operand.
func (a Amount) Of(operand int) int { return a.Fixed + a.Scaled*operand }

// Arrival is what each lane of an [MbarrierArrive] or a [CopiesArrive] does.
type Arrival struct {
	Count, Bytes Amount // the arrivals, and the bytes that the phase now also waits for
	Leaves       bool   // later phases expect that many arrivals fewer
	Remote       bool   // the address may name another block of the cluster
}

var arrivals = map[string]Arrival{
	"A1T0": {Count: Amount{Fixed: 1}}, "ART0": {Count: Amount{Scaled: 1}},
	"A0T1": {Bytes: Amount{Fixed: 1}}, "A0TR": {Bytes: Amount{Scaled: 1}}, "A0TX": {Bytes: Amount{Scaled: -1}},
}

// describeAsync covers the opcodes whose effect lies in their modifiers.
func (op *Op) describeAsync(name string, mods modifiers) {
	switch {
	case name == "SYNCS" && mods.has("EXCH"):
		op.Effect, op.Bytes = MbarrierInit, mbarrierBytes
	case name == "SYNCS" && mods.has("PHASECHK"):
		op.Effect, op.Bytes = MbarrierWait, mbarrierBytes
	case name == "SYNCS" && mods.has("ARRIVE"):
		op.Effect, op.Bytes = MbarrierArrive, mbarrierBytes
		op.Arrival = Arrival{Count: Amount{Fixed: 1}, Bytes: Amount{Scaled: 1}}
		for _, mod := range mods {
			if named, ok := arrivals[mod]; ok {
				op.Arrival = named
			}
		}
		op.Arrival.Leaves, op.Arrival.Remote = mods.has("OPTOUT"), mods.has("RED")
	case name == "ARRIVES" && mods.has("LDGSTSBAR"):
		if op.Effect, op.Bytes = CopiesArrive, mbarrierBytes; mods.has("ARVCNT") {
			op.Arrival.Count.Fixed = 1
		}
	case name == "RDMA" && mods.has("WAIT"):
		op.Effect = RemoteWait
	case name == "WARPGROUP" && mods.has("DEPBAR"):
		op.Effect = WaitProducts
	case name == "UTMAREDG" || name == "UBLKRED":
		op.Transfer = Atomic
	case name == "UTMASTG" || name == "UBLKCP" && len(mods) > 0 && mods[0] == "G":
		op.Transfer = Store
	case name == "UBLKCP" && len(mods) > 1 && mods[1] == "S": // from one block's shared memory to another's
		op.Transfer = NoEffect
	case op.Effect == BulkCopy:
		op.Transfer = Load
	}
}
