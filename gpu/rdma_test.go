package gpu_test

import (
	"testing"

	"github.com/warpline/warpline/gpu"
	"github.com/warpline/warpline/kernel"
)

// throughPort runs some accesses on an idle H100, and returns when each ended.
func throughPort(t *testing.T, credits int, accesses ...gpu.Access) ([]gpu.Cycle, gpu.RDMACounters) {
	t.Helper()
	spec, err := gpu.LoadSpec("h100")
	if err != nil {
		t.Fatal(err)
	}
	spec.RDMA.Credits = credits
	d, err := gpu.New(spec, gpu.Options{Threads: 1, RDMA: true})
	if err != nil {
		t.Fatal(err)
	}
	defer d.Close() //nolint:errcheck // it has no kernels
	for i, a := range accesses {
		a.ID = i
		d.Access(a)
	}
	if _, err := d.Advance(t.Context(), 1e6); err != nil {
		t.Fatal(err)
	}
	ends := make([]gpu.Cycle, len(accesses))
	for _, n := range d.TakeNotices(nil) {
		ends[n.Access] = n.At
	}
	return ends, d.TakeRDMACounters()
}

func TestThePortKeepsEachAccessToItsPace(t *testing.T) {
	const lines = 1000
	paced := func(address uint64, start gpu.Cycle, each float64) gpu.Access {
		return gpu.Access{Span: kernel.Span{Address: address, Bytes: 128 * lines}, Write: true, Posted: true, Start: start, Length: each * lines}
	}
	ends, _ := throughPort(t, 32768, paced(0, 0, 4), paced(1<<20, 500, 1))
	if ends[0] != 4*(lines-1) || ends[1] != 500+lines-1 {
		t.Errorf("the accesses end at %v", ends)
	}
}

func TestThePortIsBoundByItsCredits(t *testing.T) {
	const lines = 100
	ends, counters := throughPort(t, 4, gpu.Access{Span: kernel.Span{Bytes: 128 * lines}, Write: true, Origin: gpu.Outside})
	if c := counters.Outside; c.Requests != lines || ends[0] != lines*c.MaxLatency || c.MeanLatency != float64(c.MaxLatency) {
		t.Errorf("one line at a time ends at %d with %+v", ends[0], c)
	}
}

func TestThePortReadsOnlyTheRowsOfATile(t *testing.T) {
	tile := gpu.Access{Span: kernel.Span{Bytes: 16 * 64}, RowBytes: 64, Pitch: 4096, Write: true}
	rows, between := tile, tile
	rows.Write, rows.Start, rows.Origin = false, 1000, gpu.Outside
	between.Write, between.Start, between.Origin, between.Address = false, 1000, gpu.Local, 64
	if _, c := throughPort(t, 32768, tile, rows, between); c.Outside.DRAM.ReadSectors != 0 || c.Outside.Requests != 16 || c.Local.DRAM.ReadSectors != 32 {
		t.Errorf("the port counted %+v", c)
	}
}
