package gpu

// misses is the requests that wait for a cache's fills.
type misses struct {
	freeMSHRs, maxMerges int
	open                 pool[miss]
	waiters              pool[waiter]
	served               []request
	byPlace              [missBuckets]int32
}

const (
	missBuckets = 256
	noMiss      = 0
)

// miss is a line that has sectors on their way.
type miss struct {
	oldest     waiter // most have no other; the rest follow it, newest first
	place      int32
	sameBucket int32
	waiters    int32
}

type waiter struct {
	request
	missing sectors
	next    int32
}

// missAt finds the miss of a line that has one.
func (m *misses) missAt(place int) int32 {
	id := m.byPlace[uint(place)%missBuckets]
	for m.open.items[id].place != int32(place) {
		id = m.open.items[id].sameBucket
	}
	return id
}

// wait adds a request to a line's miss, which is noMiss if it has none yet, and returns the miss.
func (m *misses) wait(id int32, place int, r request, missing sectors) int32 {
	if id == noMiss {
		bucket := &m.byPlace[uint(place)%missBuckets]
		id, opened := m.open.get()
		opened.oldest, opened.place, opened.sameBucket, opened.waiters = waiter{r, missing, 0}, int32(place), *bucket, 1
		*bucket = id
		return id
	}
	joined := &m.open.items[id]
	mine, w := m.waiters.get()
	*w, joined.oldest.next = waiter{r, missing, joined.oldest.next}, mine
	joined.waiters++
	return id
}

// crowded reports whether any of the sectors has as many waiters as it may.
func (m *misses) crowded(id int32, wanted sectors) bool {
	for open := &m.open.items[id]; wanted != 0 && int(open.waiters) >= m.maxMerges; wanted &= wanted - 1 {
		n := 0
		for w := &open.oldest; ; w = &m.waiters.items[w.next] {
			if w.missing&wanted&-wanted != 0 {
				n++
			}
			if w.next == 0 {
				break
			}
		}
		if n >= m.maxMerges {
			return true
		}
	}
	return false
}

// serve returns the requests that lacked only sectors that have now arrived, and closes the miss if no other is left.
func (m *misses) serve(id int32, arrived sectors) []request {
	open := &m.open.items[id]
	m.served = m.served[:0]
	for link := &open.oldest.next; *link != 0; {
		w := &m.waiters.items[*link]
		if w.missing &^= arrived; w.missing != 0 {
			link = &w.next
			continue
		}
		m.served = append(m.served, w.request)
		m.waiters.put(*link)
		*link = w.next
	}
	if w := &open.oldest; w.missing != 0 {
		if w.missing &^= arrived; w.missing == 0 {
			m.served = append(m.served, w.request)
		}
	}
	if open.waiters -= int32(len(m.served)); open.waiters == 0 {
		link := &m.byPlace[uint(open.place)%missBuckets]
		for *link != id {
			link = &m.open.items[*link].sameBucket
		}
		*link = open.sameBucket
		m.open.put(id)
	}
	return m.served
}
