package timeline_test

import (
	"bytes"
	"encoding/json"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/warpline/warpline/clock"
	"github.com/warpline/warpline/gpu"
	"github.com/warpline/warpline/internal/timeline"
	"github.com/warpline/warpline/shmem"
)

type event struct {
	Ph, Name string
	Pid, Tid int
	Ts, Dur  float64
	Flow     int  `json:"bind_id"`
	Out      bool `json:"flow_out"`
	In       bool `json:"flow_in"`
	Args     struct {
		Joined int
		Rate   float64 `json:"GB/s"`
	}
}

// written checks what Perfetto's importer needs: a thread has a name and one process, its slices do not overlap once they
// are rounded to nanoseconds, and a flow leaves one slice before it enters another.
func written(t *testing.T, line *timeline.Timeline) (events []event, size int) {
	t.Helper()
	var text bytes.Buffer
	var trace struct{ TraceEvents []event }
	if err := line.Write(&text, strings.Clone); err != nil {
		t.Fatal(err)
	}
	if err := json.Unmarshal(text.Bytes(), &trace); err != nil || !strings.HasPrefix(text.String(), timeline.Mark) {
		t.Fatalf("%.200s: %v", text.String(), err)
	}
	process, free, leaves, enters := map[int]int{}, map[int]float64{}, map[int]float64{}, map[int]float64{}
	for _, e := range trace.TraceEvents {
		if e.Name == "thread_name" && e.Ph == "M" {
			if process[e.Tid] != 0 {
				t.Fatalf("thread %d is named twice", e.Tid)
			}
			process[e.Tid] = e.Pid
		}
		if e.Ph != "X" {
			continue
		}
		start, length := math.Round(e.Ts*1000), math.Round(e.Dur*1000)
		if process[e.Tid] != e.Pid || start < free[e.Tid] || length <= 0 {
			t.Fatalf("%+v, on a thread of process %d that is busy until %v ns", e, process[e.Tid], free[e.Tid])
		}
		if free[e.Tid] = start + length; e.Out {
			leaves[e.Flow] = start
		} else if e.In {
			enters[e.Flow] = start
		}
	}
	for flow, at := range leaves {
		if enters[flow] <= at || len(enters) != len(leaves) {
			t.Fatalf("flow %d leaves at %v and enters at %v", flow, at, enters[flow])
		}
	}
	return trace.TraceEvents, text.Len()
}

func TestAnEmptyTimelineIsATrace(t *testing.T) {
	if events, _ := written(t, new(timeline.Timeline)); len(events) > 0 {
		t.Error(events)
	}
}

func TestOverlappingSpansAreAllKept(t *testing.T) {
	const spans = 2000
	var line timeline.Timeline
	random := rand.New(rand.NewPCG(1, 2))
	for range spans {
		start := clock.Time(random.IntN(200_000))
		end := start + clock.Time(random.IntN(5000))
		line.Add(random.IntN(3), `"</x>`, timeline.Span{Name: "a\"\n", Start: start, End: end})
		line.Transfer(shmem.Message{From: random.IntN(3), To: random.IntN(3), Issued: start, Arrived: end})
	}
	events, _ := written(t, &line)
	slices := 0
	for _, e := range events {
		if e.Ph == "X" {
			slices++
		}
	}
	if slices != 3*spans || line.Losses() != nil {
		t.Errorf("%d slices, having lost %q", slices, line.Losses())
	}
}

func TestALongRunIsBoundedAndStillAddsUp(t *testing.T) {
	const blocks, ranks, sectorsACycle = 600_000, 64, 10
	spec, err := gpu.LoadSpec("a100")
	if err != nil {
		t.Fatal(err)
	}
	var line timeline.Timeline
	w, nextSample, last := line.Watch(spec, timeline.OnlyGPU, 1, 0), gpu.Cycle(0), gpu.Cycle(0)
	for i := range blocks {
		now := gpu.Cycle(i) * 40
		w.BlockEnded(gpu.BlockStay{Kernel: "k", SM: i % spec.SMs, Start: now, End: now + 9000})
		line.Transfer(shmem.Message{From: i % ranks, To: (i + 1) % ranks, Issued: clock.Time(i) * 1000, Arrived: clock.Time(i+9) * 1000})
		if now >= nextSample {
			nextSample, last = w.Sample(gpu.Totals{Now: now, Traffic: gpu.Traffic{DRAMReadSectors: sectorsACycle * int64(now)}}), now
		}
	}
	events, size := written(t, &line)
	shown, senders, rates := 0, map[int]bool{}, []event{}
	for _, e := range events {
		switch {
		case e.Name == "k":
			shown += max(1, e.Args.Joined)
		case e.Out:
			senders[e.Pid] = true
		case e.Name == "DRAM read":
			rates = append(rates, e)
		}
	}
	if size > 20<<20 || shown != blocks || len(senders) != ranks || len(line.Losses()) != 2 {
		t.Errorf("%d bytes show %d blocks and %d senders, having lost %q", size, shown, len(senders), line.Losses())
	}
	want := sectorsACycle * gpu.SectorBytes * spec.ClockMHz / 1000
	if len(rates) != 2 || math.Abs(rates[0].Args.Rate-want) > 0.001 || rates[1].Args.Rate != 0 || math.Abs(rates[1].Ts-spec.Microseconds(last)) > 0.001 {
		t.Errorf("a steady %.1f GB/s until %.3f us is shown as %+v", want, spec.Microseconds(last), rates)
	}
}
