package job_test

import (
	"testing"

	"github.com/warpline/warpline/clock"
	"github.com/warpline/warpline/collective"
	"github.com/warpline/warpline/gpu"
	"github.com/warpline/warpline/job"
	"github.com/warpline/warpline/kernel"
	"github.com/warpline/warpline/replay"
)

func TestOverlapHidesCommunicationBehindArithmetic(t *testing.T) {
	work := job.Step{Kernels: arithmetic(16, 16000)}
	exchange := job.Step{Collective: &job.Collective{Op: collective.Alltoall, Algorithm: "onesided", Bytes: 4 * mib, SMs: new(8)}}
	m := small("alps", 2)
	serial := run(t, m, job.Options{}, work, exchange)
	exchange.Stream = "comm"
	both := run(t, m, job.Options{}, work, exchange)

	compute, communication := serial.Steps[0].Mean, serial.Steps[1].Mean
	near(t, "the time in sequence", serial.Time, compute+communication, 0)
	near(t, "the time overlapped", both.Time, compute, 0)
	near(t, "what is exposed in sequence", serial.Ranks[0].Exposed, communication, 0)
	near(t, "what is overlapped", both.Ranks[0].Overlapped, communication, 0.05)
	near(t, "what is left exposed", both.Ranks[0].Exposed, 0, 0)
}

func TestTransfersSlowAKernelByTheirShareOfDRAM(t *testing.T) {
	const own, sent = 32 * mib, 4 * mib
	m := small("alps", 2)
	work := job.Step{Ranks: job.Ranks{0}, Kernels: reader("array", own)}
	alone := run(t, m, job.Options{}, work).Steps[0].Kernels[0]
	if rate := alone.Rates.DRAM; rate.Achieved < 0.75*rate.Peak {
		t.Fatalf("the kernel is not bound by DRAM: %+v", rate)
	}
	launch := gpu.Cycle(m.GPU.Launch.LatencyCycles)
	for name, transfer := range map[string]job.Step{
		"its own put":  {Stream: "comm", Ranks: job.Ranks{0}, Put: &job.Put{To: job.Rank(1), Bytes: sent}},
		"a peer's get": {Stream: "comm", Ranks: job.Ranks{1}, Get: &job.Get{From: job.Rank(0), Bytes: sent}},
		"a peer's put": {Stream: "comm", Ranks: job.Ranks{1}, Put: &job.Put{To: job.Rank(0), Bytes: sent}},
	} {
		transfer.After = []string{"launch"}
		r := run(t, m, job.Options{}, work, job.Step{Name: "launch", Stream: "comm", Compute: &job.Compute{Time: 3, Host: true}}, transfer)
		if r.Steps[2].End > r.Steps[0].End {
			t.Fatalf("%s outlasts the kernel", name)
		}
		tolerance := 0.01
		if name == "a peer's put" { // turning the bus round for writes costs more than their bytes
			tolerance = 0.06
		}
		near(t, "the kernel beside "+name, r.Steps[0].Kernels[0].Cycles-launch, (alone.Cycles-launch)*(own+sent)/own, tolerance)
	}
}

func TestBusyMemorySlowsATransfer(t *testing.T) {
	m := small("dgx-h100", 2)
	m.GPU.RDMA.Credits = 8192
	get := job.Step{Stream: "comm", Ranks: job.Ranks{1}, Get: &job.Get{From: job.Rank(0), Bytes: 4 * mib}}
	idle := run(t, m, job.Options{Simulate: 2}, get)
	busy := run(t, m, job.Options{}, get, job.Step{Ranks: job.Ranks{0}, Kernels: reader("array", 16*mib)})
	before, after := idle.Ranks[0].RDMA.Outside, busy.Ranks[0].RDMA.Outside
	if after.MeanLatency < 1.5*before.MeanLatency || busy.Steps[0].Mean < 1.2*idle.Steps[0].Mean {
		t.Errorf("beside a kernel the get takes %v with %+v, and without %v with %+v", busy.Steps[0].Mean, after, idle.Steps[0].Mean, before)
	}
}

func TestACollectiveTakesSMsFromKernels(t *testing.T) {
	const steps = 2000
	m := small("alps", 2)
	beside := func(sms int) *job.Result {
		return run(t, m, job.Options{}, job.Step{Kernels: arithmetic(2*m.GPU.SMs, steps)},
			job.Step{Stream: "comm", Collective: &job.Collective{Op: collective.Allreduce, Bytes: 8 * mib, SMs: &sms}})
	}
	wave := clock.Micros(m.GPU.Microseconds(8 * steps))
	near(t, "the two more waves on half the SMs", beside(m.GPU.SMs / 2).Steps[0].Mean-beside(0).Steps[0].Mean, 2*wave, 0.03)
}

func TestACollectiveWaitsForItsSMs(t *testing.T) {
	m := small("dgx-h100", 2)
	r := run(t, m, job.Options{},
		job.Step{Name: "full", Kernels: arithmetic(m.GPU.SMs, 8000)},
		job.Step{Stream: "comm", Compute: &job.Compute{Time: 5, Host: true}},
		job.Step{Stream: "comm", Collective: &job.Collective{Op: collective.Allreduce, Bytes: kib}})
	if r.Steps[2].End < r.Steps[0].End || r.Steps[r.CriticalPath[0].Step].Name != "full" {
		t.Errorf("the collective ends at %v and the kernel at %v, by way of %+v", r.Steps[2].End, r.Steps[0].End, r.CriticalPath)
	}
}

func TestBytesSentEqualBytesReceived(t *testing.T) {
	jobs := map[string]*job.Job{"striped ring and tree": {Steps: []job.Step{
		{Collective: &job.Collective{Op: collective.Allreduce, Algorithm: "ring/simple", Bytes: mib}},
		{Collective: &job.Collective{Op: collective.Allreduce, Algorithm: "tree/ll", Bytes: 64 * kib}},
		{Get: &job.Get{From: job.Each(), Bytes: 64 * kib}},
	}}}
	for _, form := range forms {
		jobs[string(form)] = smallMoE(form, 8)
	}
	for name, j := range jobs {
		var sent, received, read, written, signals int
		for _, r := range must(job.Run(t.Context(), j, small("alps", 8), job.Options{Simulate: 8})).Ranks {
			sent, received, signals = sent+r.Sent.Bytes, received+r.Received.Bytes, signals+8*r.Sent.Count
			read += int(r.RDMA.Inside.ReadBytes + r.RDMA.Outside.ReadBytes)
			written += int(r.RDMA.Inside.WriteBytes + r.RDMA.Outside.WriteBytes)
			if c := r.RDMA.Outside; c.L2.WriteSectors*gpu.SectorBytes < c.WriteBytes {
				t.Errorf("%s: not all that came to rank %d reached its L2: %+v", name, r.Rank, c)
			}
		}
		// Signals are written without having been read.
		if sent != received || written != sent || read > written || read < written-signals {
			t.Errorf("%s: %d bytes were read, %d sent, %d received and %d written", name, read, sent, received, written)
		}
		if payload := 2 * 8 * 7 * (512 / 8 * 256 * 2); j.Name != "" && read != payload {
			t.Errorf("%s: %d bytes were read for other ranks, want %d", name, read, payload)
		}
	}
}

func TestThePortKeepsInsideAndOutsideApart(t *testing.T) {
	r := run(t, small("dgx-h100", 2), job.Options{Simulate: 2},
		job.Step{Ranks: job.Ranks{0}, Put: &job.Put{To: job.Rank(1), Bytes: 64 * kib}},
		job.Step{Ranks: job.Ranks{0}, Get: &job.Get{From: job.Rank(1), Bytes: 32 * kib}},
		job.Step{Ranks: job.Ranks{1}, Copy: &job.Copy{Bytes: 16 * kib}})
	bytes := func(c *gpu.RDMACounters) [5]int64 {
		return [...]int64{c.Inside.ReadBytes, c.Inside.WriteBytes, c.Outside.ReadBytes, c.Outside.WriteBytes, c.Local.WriteBytes}
	}
	asker, target := r.Ranks[0].RDMA, r.Ranks[1].RDMA
	if bytes(asker) != [...]int64{64 * kib, 32 * kib, 0, 0, 0} || bytes(target) != [...]int64{0, 0, 32 * kib, 64 * kib, 16 * kib} {
		t.Errorf("the ports counted %v and %v", bytes(asker), bytes(target))
	}
	// Only writes, which L2 takes at once, are local. A third of the requests from outside go to DRAM, and two thirds from inside.
	if l2 := float64(smallGPU().L2.LatencyCycles); !(l2 <= target.Local.MeanLatency && target.Local.MeanLatency < target.Outside.MeanLatency &&
		target.Outside.MeanLatency < asker.Inside.MeanLatency) {
		t.Errorf("the latencies are %+v and %+v", asker, target)
	}
}

func TestWhatArrivesIsInL2(t *testing.T) {
	const bytes = 64 * kib
	missed := func(buffer string) int64 {
		return run(t, small("dgx-h100", 2), job.Options{}, job.Step{Put: &job.Put{To: job.Ahead(1), Bytes: bytes, Dst: "inbox"}},
			job.Step{Kernels: reader(buffer, bytes)}).Steps[1].Kernels[0].DRAM.ReadSectors * gpu.SectorBytes
	}
	near(t, "what a kernel reads of the inbox from DRAM", missed("inbox"), 0, 0)
	near(t, "what it reads of another buffer from DRAM", missed("other"), bytes, 0)
}

func TestRepeatsKeepTheCachesUnlessCold(t *testing.T) {
	step, m := job.Step{Kernels: reader("array", 128*kib)}, small("dgx-h100", 1)
	once := run(t, m, job.Options{}, step)
	warm := run(t, m, job.Options{Repeats: replay.Repeats{Warmup: 1, Repeat: 2}}, step)
	cold := run(t, m, job.Options{Repeats: replay.Repeats{Warmup: 1, Repeat: 2, Cold: true}}, step)
	if warm.Timing.Runs != 2 || warm.Timing.MaxUS >= float64(once.Time) || warm.Steps[0].Kernels[0].DRAM.ReadSectors != 0 {
		t.Errorf("warm runs take %+v, and a first one %v", warm.Timing, once.Time)
	}
	near(t, "a cold run", cold.Timing.MeanUS, float64(once.Time), 0.02)
}

// relay is a kernel that waits for a signal, if asked to, computes, and sends a buffer on to the next rank.
func relay(waits bool) job.Kernels {
	return func(m *job.Memory) []kernel.Command {
		const bytes = 4 * kib
		data, signal := m.Buffer("data", bytes), m.Signal("sent", 0)
		return []kernel.Command{launch("relay", 1, 2).Command(func(w *kernel.Builder) {
			if waits && w.Warp == 0 {
				w.Wait(kernel.Wait{Signal: signal, AtLeast: bytes})
			}
			w.Op("BAR.SYNC", kernel.RZ)
			if w.Warp == 1 {
				w.Loop(2500, func(int) { w.Op("DFMA", 4, 4, 6) })
				w.Put(kernel.Put{Ahead: 1, Source: data, Target: data, Rows: 1, RowBytes: bytes, Signal: signal})
				w.Loop(2500, func(int) { w.Op("DFMA", 4, 4, 6) })
			}
		})}
	}
}

func TestKernelsPutAndWaitWhileTheyRun(t *testing.T) {
	m := small("dgx-h100", 4)
	r := run(t, m, job.Options{Spans: true, MaxFlows: 10},
		job.Step{Ranks: job.Ranks{0}, Kernels: relay(false)}, job.Step{Ranks: job.Ranks{1, 2, 3}, Kernels: relay(true)})
	half := clock.Micros(m.GPU.Microseconds(8 * 2500))
	for rank := 1; rank < 4; rank++ {
		// Each starts half way through the one before, and a put, its acknowledgement and a signal later.
		if hop := r.Ranks[rank].Time - r.Ranks[rank-1].Time - half; hop < 3*m.System.Node.Latency || hop > 3*m.System.Node.Latency+1 {
			t.Errorf("rank %d ends %v us after the last put leaves", rank, hop+half)
		}
		near(t, "the time at work", r.Ranks[rank].Compute, r.Ranks[0].Compute, 0.03)
	}
	for i, span := range r.CriticalPath {
		near(t, "the rank on the critical path", span.Rank, i, 0)
	}
	near(t, "the flows", len(r.Flows), 4, 0)
}

func TestAKernelThatRunsBesideAWaitingOneCountsAsCompute(t *testing.T) {
	m, work := small("dgx-h100", 2), job.Step{Stream: "side", Ranks: job.Ranks{1}, Kernels: arithmetic(1, 10000)}
	steps := []job.Step{
		{Ranks: job.Ranks{0}, Compute: &job.Compute{Time: 100}}, {Ranks: job.Ranks{0}, Kernels: relay(false)},
		{Ranks: job.Ranks{1}, Kernels: relay(true)},
	}
	alone, beside := run(t, m, job.Options{}, steps...), run(t, m, job.Options{}, append(steps, work)...)
	near(t, "the compute that it adds", beside.Ranks[1].Compute-alone.Ranks[1].Compute, clock.Micros(m.GPU.Microseconds(8*10000)), 0.03)
}

func TestFusedTilesLeaveBeforeTheKernelEnds(t *testing.T) {
	for _, config := range []string{"128x128x64/s4/c2x1/cooperative", "64x128x64/s4/c1x1/pingpong", "64x64x32/s3/w2x2", "64x64x32/s2/w2x1/splitk2"} {
		product := &job.GEMM{M: 1500, N: 1000, K: 256, Kernel: config, A: "in", Wait: "came", Send: "out", Signal: "left"}
		r := run(t, small("dgx-h100", 3), job.Options{MaxFlows: 10000, Simulate: 1},
			job.Step{Stream: "comm", Put: &job.Put{To: job.Each(), Bytes: 1500 * 256 * 2, Dst: "in", Signal: "came"}},
			job.Step{GEMM: product}, job.Step{Wait: &job.Wait{Signal: "left"}})
		first, bytes := r.Time, 0
		for _, f := range r.Flows {
			if f.Step == 1 {
				first, bytes = min(first, f.End), bytes+f.Bytes
			}
		}
		last := r.Steps[1].Kernels[len(r.Steps[1].Kernels)-1]
		if end := clock.Micros(smallGPU().Microseconds(last.Start + last.Cycles)); first > end || bytes != 2*1500*1000*2 {
			t.Errorf("%s: the first of %d bytes arrive at %v, and the kernel ends at %v", config, bytes, first, end)
		}
	}
}
