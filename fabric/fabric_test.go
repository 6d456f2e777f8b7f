package fabric_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/warpline/warpline/clock"
	"github.com/warpline/warpline/fabric"
)

const mib = 1 << 20

func build(t testing.TB, system string, placement fabric.Placement, overrides ...string) *fabric.Fabric {
	t.Helper()
	spec, err := fabric.Load(system, overrides...)
	if err != nil {
		t.Fatal(err)
	}
	f, err := fabric.New(new(clock.Clock), spec, placement)
	if err != nil {
		t.Fatal(err)
	}
	return f
}

// arrivals sends the transfers at once, and returns how long each took.
func arrivals(f *fabric.Fabric, transfers ...fabric.Transfer) []clock.Time {
	times, start := make([]clock.Time, len(transfers)), f.Clock().Now()
	for i, t := range transfers {
		t.Arrived = clock.Func(func() { times[i] = f.Clock().Now() - start })
		f.Send(&t)
	}
	f.Clock().Run()
	return times
}

func last(f *fabric.Fabric, transfers ...fabric.Transfer) clock.Time {
	return slices.Max(arrivals(f, transfers...))
}

// shifted has each of the first n ranks send to the one that is n further on.
func shifted(n, bytes int) (transfers []fabric.Transfer) {
	for from := range n {
		transfers = append(transfers, fabric.Transfer{From: from, To: from + n, Bytes: bytes})
	}
	return transfers
}

func near(t *testing.T, what string, got, want clock.Time, tolerance float64) {
	t.Helper()
	if math.Abs(float64(got-want)) > tolerance*float64(want) {
		t.Errorf("%s takes %v, want %v", what, got, want)
	}
}

func TestAStreamGetsTheRateOfItsSlowestLinkLessHeaders(t *testing.T) {
	for _, c := range []struct {
		name, system string
		to           int
		rate         clock.GBps
		overrides    []string
	}{
		{"NVSwitch", "dgx-h100", 1, 450.0 * 128 / 156, nil},
		{"direct NVLink", "alps", 1, 150.0 * 128 / 156, nil},
		{"PCIe", "perlmutter", 1, 31.5 * 256 / 282, []string{"node.wiring=pcie"}},
		{"Slingshot", "alps", 8, 25.0 * 2048 / 2133, nil},
		{"InfiniBand", "dgx-h100", 8, 50.0 * 4096 / 4240, nil},
		{"Slingshot behind slow PCIe", "alps", 8, 10.0 * 256 / 282, []string{"pcie.gbps=10"}},
	} {
		f := build(t, c.system, fabric.Placement{Ranks: 16}, c.overrides...)
		near(t, c.name, last(f, fabric.Transfer{To: c.to, Bytes: 1024 * mib}), c.rate.Time(1024*mib), 0.001)
	}
}

func TestLatencyCountsTheSwitchesOnTheWay(t *testing.T) {
	for _, c := range []struct {
		name, system       string
		node, fewest, most int
	}{
		{"one edge switch", "perlmutter", 1, 1, 1},
		{"one group", "perlmutter", 100, 2, 2},
		{"two groups", "perlmutter", 1000, 2, 4},
		{"one leaf", "dgx-h100", 1, 1, 1},
		{"one pod", "dgx-h100", 40, 3, 3},
		{"two pods", "dgx-h100", 1000, 5, 5},
	} {
		placement := fabric.Placement{Ranks: 2, PerNode: 1, Nodes: []int{0, c.node}}
		with := func(latency string) clock.Time {
			return last(build(t, c.system, placement, "network.switch_latency_us="+latency), fabric.Transfer{To: 1, Bytes: 8})
		}
		if switches := int((with("1") - with("0")) / clock.Microsecond); switches < c.fewest || switches > c.most {
			t.Errorf("%s: %d switches, want %d to %d", c.name, switches, c.fewest, c.most)
		}
	}
}

func TestIncastSharesTheTargetsLink(t *testing.T) {
	for _, system := range []string{"slingshot-hosts", "dgx-h100"} {
		var transfers []fabric.Transfer
		for from := 1; from < 8; from++ {
			transfers = append(transfers, fabric.Transfer{From: from, Bytes: 64 * mib})
		}
		f := build(t, system, fabric.Placement{Ranks: 8})
		alone, together := last(f, transfers[0]), arrivals(f, transfers...)
		near(t, system+": the last of 7", slices.Max(together), 7*alone, 0.01)
		near(t, system+": the first of 7", slices.Min(together), 7*alone, 0.1)
	}
}

func TestSendersThatStartWithTheSameTargetKeepEveryLinkBusy(t *testing.T) {
	var transfers []fabric.Transfer
	for from := range 8 {
		for to := 8; to < 16; to++ {
			transfers = append(transfers, fabric.Transfer{From: from, To: to, Bytes: 16 * mib})
		}
	}
	f := build(t, "slingshot-hosts", fabric.Placement{Ranks: 16})
	near(t, "8 to 8", last(f, transfers...), f.Spec().NICRate().Time(8*16*mib), 0.15)
}

func TestSmallMessagesMeetTheNICsRate(t *testing.T) {
	f := build(t, "slingshot-hosts", fabric.Placement{Ranks: 2}, "nic.million_messages_per_s=10")
	near(t, "10,000 messages", last(f, slices.Repeat(shifted(1, 8), 10_000)...), clock.Millisecond, 0.01)
}

func TestRanksShareANIC(t *testing.T) {
	f := build(t, "perlmutter", fabric.Placement{Ranks: 8}, "node.nics=2")
	near(t, "4 ranks on 2 NICs", last(f, shifted(4, 64*mib)...), f.Spec().NICRate().Time(2*64*mib), 0.01)
}

func TestASignalPassesALongTransfer(t *testing.T) {
	f := build(t, "slingshot-hosts", fabric.Placement{Ranks: 2})
	if times := arrivals(f, fabric.Transfer{To: 1, Bytes: 64 * mib}, fabric.Transfer{To: 1, Bytes: 8}); times[1] > times[0]/10 {
		t.Errorf("the signal takes %v beside a transfer of %v", times[1], times[0])
	}
}

func TestAnOversubscribedFatTreeSlowsInProportion(t *testing.T) {
	across := func(uplinks string) clock.Time {
		f := build(t, "dgx-h100", fabric.Placement{Ranks: 64}, "network.rails=false", "network.routing=minimal", "network.local_links="+uplinks)
		return last(f, shifted(32, 16*mib)...)
	}
	near(t, "a leaf with a quarter of its uplinks", across("8"), 4*across("32"), 0.01)
}

func TestAdaptiveRoutingRelievesTheLinksBetweenTwoGroups(t *testing.T) {
	const group = 512
	run := func(routing string) (*fabric.Fabric, clock.Time) {
		f := build(t, "perlmutter", fabric.Placement{Ranks: 2 * group}, "network.routing="+routing, "network.global_links=16")
		return f, last(f, shifted(group, 8*mib)...)
	}
	f, minimal := run("minimal")
	near(t, "minimal routing", minimal, f.Spec().NICRate().Time(group/16*8*mib), 0.1)
	if name := f.Busiest(1)[0].Name; !strings.HasPrefix(name, "group 0 to group 1") {
		t.Errorf("the busiest link is %s", name)
	}
	if _, adaptive := run("adaptive"); adaptive > minimal/3 {
		t.Errorf("adaptive routing takes %v, and minimal %v", adaptive, minimal)
	}
}

func TestRandomTrafficArrivesWholeAndNoLinkIsOverbooked(t *testing.T) {
	const ranks = 96
	for _, system := range []string{"perlmutter", "polaris", "dgx-a100", "marenostrum5"} {
		f := build(t, system, fabric.Placement{Ranks: ranks, Policy: fabric.Random, Seed: 7})
		random := rand.New(rand.NewPCG(1, 2))
		transfers, crossing := make([]fabric.Transfer, 3000), 0
		for i := range transfers {
			x := fabric.Transfer{From: random.IntN(ranks), To: random.IntN(ranks), Bytes: 8 + random.IntN(1<<random.IntN(23))}
			if transfers[i] = x; f.Node(x.From) != f.Node(x.To) {
				crossing += x.Bytes
			}
		}
		times := arrivals(f, transfers...)
		if slices.Contains(times, 0) {
			t.Errorf("%s: a transfer did not arrive", system)
		}
		carried := map[string]int{}
		for _, l := range f.Busiest(math.MaxInt) {
			if l.Busy > slices.Max(times) {
				t.Errorf("%s: %s is busy for %v of %v", system, l.Name, l.Busy, slices.Max(times))
			}
			if words := strings.Fields(l.Name); slices.Contains(words, "NIC") {
				carried[words[len(words)-1]] += l.Bytes
			}
		}
		if carried["out"] != crossing || carried["in"] != crossing {
			t.Errorf("%s: the NICs carried %v of %d bytes", system, carried, crossing)
		}
	}
}

func TestAStripedTransferTakesAsLongAsItsStripes(t *testing.T) {
	f := build(t, "alps", fabric.Placement{Ranks: 8})
	near(t, "4 stripes", last(f, fabric.Transfer{To: 4, Bytes: 256 * mib, Stripes: 4}), last(f, shifted(4, 64*mib)...), 0.001)
}

// slowMemory streams each access at one rate, and keeps a list of them.
type slowMemory struct {
	clock    *clock.Clock
	rate     clock.GBps
	free     [8]clock.Time
	accesses []fabric.Access
}

func (m *slowMemory) Access(a fabric.Access, done clock.Handler) {
	m.accesses = append(m.accesses, a)
	m.free[a.Rank] = max(m.free[a.Rank], a.Start) + m.rate.Time(a.Bytes)
	m.clock.At(m.free[a.Rank], done)
}

func TestATransferWaitsForTheSlowerOfMemoryAndWire(t *testing.T) {
	transfer := fabric.Transfer{To: 1, Bytes: 16 * mib, Source: 0x100, Target: 0x200}
	f := build(t, "slingshot-hosts", fabric.Placement{Ranks: 2})
	bare := last(f, transfer)
	memory := &slowMemory{clock: f.Clock(), rate: 1000}
	f.Memory = memory
	near(t, "with quick memory", last(f, transfer), bare, 0)
	next := [2]uint64{0x100, 0x200}
	for _, a := range memory.accesses {
		if a.Address != next[a.Rank] || a.Write != (a.Rank == 1) || (a.Origin == fabric.Outside) != a.Write {
			t.Errorf("a memory saw %+v", a)
		}
		next[a.Rank] += uint64(a.Bytes)
	}
	if next != [2]uint64{0x100 + 16*mib, 0x200 + 16*mib} {
		t.Errorf("the accesses end at %#x", next)
	}
	memory.rate = 2
	near(t, "with slow memory", last(f, transfer), memory.rate.Time(16*mib), 0.001)
}

func TestStripesShareTheirAccessesAmongANodesRanks(t *testing.T) {
	f := build(t, "alps", fabric.Placement{Ranks: 8})
	memory := &slowMemory{clock: f.Clock(), rate: 1000}
	f.Memory = memory
	last(f, fabric.Transfer{To: 4, Bytes: 16 * mib, Stripes: 4, Source: 0x100, Target: 0x200})
	bytes := make([]int, 8)
	for _, a := range memory.accesses {
		bytes[a.Rank] += a.Bytes
	}
	if !slices.Equal(bytes, slices.Repeat([]int{4 * mib}, 8)) {
		t.Errorf("the ranks' memories saw %v bytes", bytes)
	}
}

func BenchmarkTransfer(b *testing.B) {
	const ranks = 1024
	f := build(b, "perlmutter", fabric.Placement{Ranks: ranks})
	random := rand.New(rand.NewPCG(1, 0))
	for from := range ranks {
		t := &fabric.Transfer{From: from, Bytes: 4096}
		t.Arrived = clock.Func(func() {
			t.To = random.IntN(ranks)
			f.Send(t)
		})
		t.Arrived.Fire()
	}
	for b.Loop() {
		f.Clock().Step()
	}
}
