package timeline

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"

	"github.com/warpline/warpline/clock"
	"github.com/warpline/warpline/shmem"
)

// Mark is how a written timeline starts.
const Mark = `{"traceEvents":[`

// event is one of the Trace Event Format's. A group is one of its processes, and a lane of a track one of its threads.
type event struct {
	Phase    string          `json:"ph"`
	Name     string          `json:"name"`
	Process  int             `json:"pid"`
	Thread   int             `json:"tid,omitempty"`
	StartUS  float64         `json:"ts"`
	LengthUS float64         `json:"dur,omitempty"`
	Flow     int             `json:"bind_id,omitempty"`
	FlowOut  bool            `json:"flow_out,omitempty"`
	FlowIn   bool            `json:"flow_in,omitempty"`
	Args     json.RawMessage `json:"args,omitempty"`
}

type arguments struct {
	Name      string `json:"name,omitempty"`
	SortIndex int    `json:"sort_index,omitempty"`
	Detail    string `json:"detail,omitempty"`
	Joined    int    `json:"joined,omitempty"`
	Bytes     int    `json:"bytes,omitempty"`
}

func (a arguments) json() json.RawMessage {
	text, _ := json.Marshal(a) // of strings and integers
	return text
}

// slice is an event that takes time.
type slice struct {
	event
	start, end clock.Time
}

// newSlice rounds to the format's nanoseconds first, so that rounding cannot make neighbours in a lane overlap.
func newSlice(name string, start, end clock.Time, args arguments) slice {
	start -= start % clock.Nanosecond
	end = max(end-end%clock.Nanosecond, start+clock.Nanosecond)
	return slice{event{Phase: "X", Name: name, StartUS: float64(start.Micros()), LengthUS: float64((end - start).Micros()), Args: args.json()}, start, end}
}

// slices lists what every track holds.
func (t *Timeline) slices(name func(string) string) map[track][]slice {
	tracks, held := map[track][]slice{}, []*spans{&t.work}
	for _, d := range t.devices {
		held = append(held, &d.work, &d.blocks)
	}
	names := map[string]string{}
	for _, s := range held {
		s.settle()
		for key, all := range s.tracks {
			for _, span := range all {
				if names[span.Name] == "" {
					names[span.Name] = name(span.Name)
				}
				args := arguments{Detail: span.Detail}
				if span.count > 1 {
					args.Joined = span.count
				}
				tracks[key] = append(tracks[key], newSlice(names[span.Name], span.Start, span.End, args))
			}
		}
	}
	for i, m := range t.transfers {
		sent, received := transferSlices(m)
		sent.Flow, sent.FlowOut, received.Flow, received.FlowIn = i+1, true, i+1, true
		from, to := track{group{m.From, workPart}, "transfers sent"}, track{group{m.To, workPart}, "transfers received"}
		tracks[from], tracks[to] = append(tracks[from], sent), append(tracks[to], received)
	}
	return tracks
}

func transferSlices(m shmem.Message) (sent, received slice) {
	sent = newSlice(fmt.Sprint("to rank ", m.To), m.Issued, m.Arrived, arguments{Bytes: m.Bytes})
	return sent, newSlice(fmt.Sprint("from rank ", m.From), sent.end, sent.end, arguments{Bytes: m.Bytes})
}

// Write prints the timeline as JSON in the Trace Event Format. It passes each span's name through the given function.
func (t *Timeline) Write(out io.Writer, name func(string) string) error {
	w := writer{out: bufio.NewWriter(out), processes: map[group]int{}, separator: Mark + "\n"}
	tracks := t.slices(name)
	for _, key := range slices.SortedFunc(maps.Keys(tracks), track.compare) {
		w.track(key, tracks[key])
	}
	for _, d := range t.devices {
		w.counters(d)
	}
	if w.last == 0 {
		fmt.Fprint(w.out, Mark)
	}
	fmt.Fprint(w.out, "\n]}\n")
	return cmp.Or(w.err, w.out.Flush())
}

type writer struct {
	out       *bufio.Writer // keeps the first fault for Flush
	err       error
	separator string
	processes map[group]int
	last      int // processes and threads are numbered together, since Perfetto takes a thread's number as unique
}

func (w *writer) emit(e event) {
	text, err := json.Marshal(e)
	fmt.Fprintf(w.out, "%s%s", w.separator, text)
	w.separator, w.err = ",\n", cmp.Or(w.err, err)
}

// declare names a process, or a thread if one is given.
func (w *writer) declare(kind, name string, process, thread int) {
	w.emit(event{Phase: "M", Name: kind + "_name", Process: process, Thread: thread, Args: arguments{Name: name}.json()})
	w.emit(event{Phase: "M", Name: kind + "_sort_index", Process: process, Thread: thread, Args: arguments{SortIndex: w.last}.json()})
}

func (w *writer) process(g group) int {
	if w.processes[g] == 0 {
		name := fmt.Sprint("rank ", g.rank)
		switch g.rank {
		case OnlyGPU:
			name = "GPU"
		case AllRanks:
			name = "all ranks"
		}
		// Perfetto writes a number after each name, so none ends in one.
		name += [...]string{workPart: " (work)", blocksPart: " (blocks by SM)"}[g.part]
		w.last++
		w.processes[g] = w.last
		w.declare("process", name, w.last, 0)
	}
	return w.processes[g]
}

func (w *writer) track(key track, all []slice) {
	slices.SortStableFunc(all, func(a, b slice) int { return cmp.Compare(a.start, b.start) })
	process := w.process(key.group)
	first := w.last + 1
	var rows lanes
	for _, s := range all {
		s.Process, s.Thread = process, first+rows.place(s.start, s.end)
		if s.Thread > w.last {
			w.last = s.Thread
			w.declare("thread", fmt.Sprintf("%s (lane %d)", key.name, s.Thread-first), process, s.Thread)
		}
		w.emit(s.event)
	}
}

func (w *writer) counters(d *device) {
	var before [5]reading
	for i, sample := range d.samples {
		at := d.time(sample.Now)
		for n, r := range d.readings(i) {
			if r.value = math.Round(r.value*1000) / 1000; r != before[n] {
				w.emit(event{Phase: "C", Name: r.name, Process: w.process(group{d.rank, workPart}), StartUS: float64((at - at%clock.Nanosecond).Micros()),
					Args: fmt.Appendf(nil, `{%q:%g}`, r.unit, r.value)})
			}
			before[n] = r
		}
	}
}
