package policy

// DRAMScheduler picks the request that a bank serves next. The channel then takes whichever bank can start soonest.
type DRAMScheduler interface {
	// Pick returns an index into the bank's waiting requests, which are oldest first and never none.
	Pick(waiting []DRAMRequest, openRow uint64) int
}

// DRAMRequest is some sectors of one line.
type DRAMRequest struct {
	Row   uint64
	Write bool
	ID    int32 // the engine's
}

// rowHitsFirst is first-ready, first-come-first-served.
type rowHitsFirst struct{}

func (rowHitsFirst) Pick(waiting []DRAMRequest, openRow uint64) int {
	for i := range waiting {
		if waiting[i].Row == openRow {
			return i
		}
	}
	return 0
}

type oldestFirst struct{}

func (oldestFirst) Pick([]DRAMRequest, uint64) int { return 0 }
