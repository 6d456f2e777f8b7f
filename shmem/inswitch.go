package shmem

import (
	"slices"

	"github.com/warpline/warpline/clock"
	"github.com/warpline/warpline/fabric"
)

// GetReduced has the node's switch combine src of every listed PE into dst on this one, and returns when it is there.
// The PEs must share this one's node, and the machine must have node.switch_reduce_gbps.
func (c *Context) GetReduced(dst, src Buffer, combine Combiner, pes []int) {
	o := c.newSwitchOp(c.newGet(dst, src, c.pe.Number()), pes)
	o.extra.group.Reduce, o.extra.combine = true, combine
	c.issue(o, true)
	c.pe.await()
}

// MulticastSignalNBI is [Context.PutSignalNBI] to every listed PE at once, with the node's switch making the copies.
// It has the needs of [Context.GetReduced].
func (c *Context) MulticastSignalNBI(dst, src, word Buffer, update Atomic, pes []int) {
	o := c.newPut(dst, src, c.pe.Number())
	o.setWord(word, update, "signal")
	c.issue(c.newSwitchOp(o, pes), false)
}

func (c *Context) newSwitchOp(o *op, pes []int) *op {
	pe := c.pe
	if pe.Machine().Node.SwitchReduce == 0 {
		pe.misuse("%s has no switch that reduces or multicasts", pe.Machine().Name)
	}
	for _, target := range pes {
		if pe.pathTo(target) != o.path {
			pe.misuse("the switch of PE %d's node does not reach PE %d", pe.Number(), target)
		}
		pe.reachRemote(o.remote, target, "access through the switch", o.path)
		if !o.word.IsZero() {
			pe.reachRemote(o.word, target, "signal", o.path)
		}
	}
	o.kind, o.extra = switchOp, &opExtra{group: fabric.Group{Ranks: pes}}
	o.transfer.Group = &o.extra.group
	return o
}

func (o *op) passSwitch(w *World, now clock.Time) {
	x := o.extra
	for i, target := range x.group.Ranks {
		switch data := o.remote.shareOf(target); {
		case !x.group.Reduce:
			o.store(w, target)
			o.update(w, target, w.wordOf(o.word.shareOf(target), o.word))
		case i == 0:
			x.got = slices.Clone(w.payloadOf(data, o.remote))
		case x.got != nil && w.err == nil:
			x.combine(x.got, w.bytesOf(data, o.remote))
		}
	}
	if x.group.Reduce {
		o.comeBack(w, now)
		return
	}
	o.ctx.complete(now + o.transfer.Latency())
	o.recycle(w)
}

// shareOf is shareOn for a buffer that is known to be sound.
func (b Buffer) shareOf(owner int) *share { return &b.region.shares[b.region.group.rankOf(owner)] }
