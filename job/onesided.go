package job

import (
	"errors"
	"fmt"
	"iter"

	"github.com/warpline/warpline/shmem"
)

// onThread runs an activity as a thread of its rank's communication library.
func (t *trial) onThread(a *activity, body func(pe *shmem.PE)) {
	a.rank.count(communicating, 1, a.start)
	t.world.Go(a.rank.number, func(pe *shmem.PE) {
		pe.SetTag(a.node.tag())
		body(pe)
		t.finishAt(max(pe.Now(), t.clock.Now()), a, communicating)
	})
}

func (t *trial) at(address uint64, bytes int) shmem.Buffer { return t.space.Slice(int(address), bytes) }

// oneSided is a put, get or atomic to one peer, or to each.
type oneSided struct {
	peer     Peer
	blocks   int
	bytes    int // of a block
	src, dst *buffer
	signal   uint64
}

func (g *graph) newOneSided(n *node, key string, peer Peer, bytes Bytes, src, dst string) (o oneSided, err error) {
	o = oneSided{peer: peer, blocks: 1, src: g.memory.use(src, int(bytes)), dst: g.memory.use(dst, int(bytes))}
	switch peer.kind {
	case noPeer:
		err = fmt.Errorf(`its %s needs a peer, such as %s = "+1"`, n.kind, key)
	case namedPeer:
		err = g.checkRank(peer.number)
	case eachPeer:
		if o.blocks, err = n.teams.size(); err == nil && int(bytes)%o.blocks != 0 {
			err = fmt.Errorf("%d bytes cannot be cut into equal blocks for %d ranks", bytes, o.blocks)
		}
	}
	o.bytes = int(bytes) / max(1, o.blocks)
	return o, errors.Join(err, checkBytes(bytes))
}

// peers yields each block's number and its peer.
func (o *oneSided) peers(n *node, rank int) iter.Seq2[int, int] {
	return func(yield func(int, int) bool) {
		if o.peer.kind == namedPeer {
			yield(0, o.peer.number)
			return
		}
		for block := 0; block < o.blocks && yield(block, n.teams.ahead(rank, o.peer.number+block)); block++ {
		}
	}
}

func (o *oneSided) block(t *trial, b *buffer, i int) shmem.Buffer {
	return t.at(b.address+uint64(i*o.bytes), o.bytes)
}

func (o *oneSided) promise(g *graph, n *node) {
	for i := 0; o.signal != 0 && i < len(n.ranks); i++ {
		for _, peer := range o.peers(n, n.ranks[i]) {
			g.promise(o.signal, peer, o.bytes)
		}
	}
}

type (
	put      struct{ oneSided }
	get      struct{ oneSided }
	fetchAdd struct{ oneSided }
)

func newPut(g *graph, n *node) (action, error) {
	o, err := g.newOneSided(n, "to", n.Put.To, n.Put.Bytes, n.Put.Src, n.Put.Dst)
	if o.signal = g.memory.optionalSignal(n.Put.Signal); err == nil {
		o.promise(g, n)
	}
	return &put{o}, err
}

func (p *put) start(t *trial, a *activity) {
	t.onThread(a, func(pe *shmem.PE) {
		for i, peer := range p.peers(a.node, a.rank.number) {
			signal := p.signal
			if signal != 0 {
				signal += uint64(i * wordBytes)
			}
			t.send(&pe.Context, p.block(t, p.dst, i), p.block(t, p.src, i), signal, peer)
		}
		pe.Quiet()
	})
}

// send starts a put, with a signal unless that is 0.
func (t *trial) send(c *shmem.Context, dst, src shmem.Buffer, signal uint64, peer int) {
	if signal == 0 {
		c.PutNBI(dst, src, peer)
	} else {
		c.PutSignalNBI(dst, src, t.at(signal, wordBytes), shmem.Add(int64(max(1, src.Len()))), peer)
	}
}

func newGet(g *graph, n *node) (action, error) {
	o, err := g.newOneSided(n, "from", n.Get.From, n.Get.Bytes, n.Get.Src, n.Get.Dst)
	return &get{o}, err
}

func (g *get) start(t *trial, a *activity) {
	t.onThread(a, func(pe *shmem.PE) {
		for i, peer := range g.peers(a.node, a.rank.number) {
			pe.GetNBI(g.block(t, g.dst, i), g.block(t, g.src, i), peer)
		}
		pe.Quiet()
	})
}

func newFetchAdd(g *graph, n *node) (action, error) {
	o, err := g.newOneSided(n, "on", n.FetchAdd.On, 0, "", "")
	if o.signal = g.memory.optionalSignal(n.FetchAdd.Signal); err == nil {
		o.promise(g, n)
	}
	return &fetchAdd{o}, err
}

func (f *fetchAdd) start(t *trial, a *activity) {
	word := t.at(f.signal, wordBytes)
	if f.signal == 0 {
		word = t.at(f.dst.address, wordBytes)
	}
	t.onThread(a, func(pe *shmem.PE) {
		for _, peer := range f.peers(a.node, a.rank.number) {
			pe.FetchAtomic(word, shmem.Inc(), peer)
		}
	})
}
