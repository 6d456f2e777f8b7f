package collective

import "math/bits"

// binomialBroadcast doubles the ranks that have the data in each round, the farthest first.
func binomialBroadcast(r *run) {
	r.reserve(r.size, 1)
	r.inOneLane(func(l *lane) {
		place, data, reach := wrap(r.rank-r.Root, r.ranks), r.Src, 1<<bits.Len(uint(r.ranks))
		if place != 0 {
			data, reach = l.receive(slot{}, r.size), place&-place
		}
		var hops []hop
		for reach /= 2; reach > 0; reach /= 2 {
			if place+reach < r.ranks {
				hops = append(hops, hop{rank: wrap(r.rank+reach, r.ranks)})
			}
		}
		l.keep(r.Dst, data)
		l.send(data, hops...)
	})
}

// chainBroadcast pipelines chunks from the root round each ring.
func chainBroadcast(r *run) {
	routes := r.routes()
	srcs, dsts := r.cut(r.Src, routes), r.cut(r.Dst, routes)
	chunks := r.chunks(srcs.largest(), routes, r.ranks-1)
	r.reserve(r.size, routes*chunks)
	r.inLanes(routes, routes, r.protocol.Slots, func(route int, l *lane) {
		next := r.onRing(route, wrap(r.ringPosition(route, r.rank)+1, r.ranks))
		src, dst := r.cut(srcs.part(route), chunks), r.cut(dsts.part(route), chunks)
		for chunk := range chunks {
			s, data := slot{route*chunks + chunk, srcs.offset(route) + src.offset(chunk)}, src.part(chunk)
			if r.rank != r.Root {
				data = l.receive(s, data.Len())
			}
			l.keep(dst.part(chunk), data)
			if next != r.Root {
				l.send(data, hop{next, s})
			}
		}
	})
}
