package gpu

// Between two windows, an SM's or a channel's state has mostly left the host's cache, and the model would miss on it
// one line at a time. These loops read, all at once, what the waiting messages are going to need. They change nothing:
// the sums are kept only so that the compiler keeps the reads.

func (s *sm) prefetch(end Cycle) {
	u, sum := &s.lsu, s.prefetched
	for i := range s.link.in.len() {
		m := s.link.in.at(i)
		if m.at >= end {
			break
		}
		id := m.tag()
		if id < 0 {
			continue
		}
		if m.kind() == messageFill {
			open := &u.l1.open.items[id]
			id, sum = open.oldest.tag(), sum+uint64(u.l1.lines[open.place])
		}
		w := &s.warps[u.accesses.items[id].slot&(maxWarps-1)]
		sum += uint64(w.regs[len(w.regs)/2]) + uint64(w.settledAt)
		if len(w.data) > 0 {
			sum += w.data[0]
		}
	}
	s.prefetched = sum
}

func (ch *channel) prefetch() {
	d, sum := &ch.dram, ch.prefetched
	for i := range d.answers.len() {
		if a := &d.accesses.items[*d.answers.at(i)]; !a.write {
			c := &a.slice.cache
			sum += uint64(c.lines[c.open.items[a.miss].place])
		}
	}
	for i := range ch.slices {
		s := &ch.slices[i]
		for c := &s.cache; s.located < s.in.len(); s.located++ {
			m := s.in.at(s.located)
			m.set = int32(ch.addresses.Set(m.line))
			sum += uint64(c.lines[c.place(int(m.set), max(0, int(*c.bucket(int(m.set), lineAt(m.line)))-1))])
		}
	}
	ch.prefetched = sum
}

func (x *crossbar) prefetch(queue *ring[message]) {
	const perHostLine, most = 2, 64
	for i := 0; i < min(queue.len(), most); i += perHostLine {
		x.prefetched += uint64(queue.at(i).at)
	}
}
