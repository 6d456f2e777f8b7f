package chakra

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/warpline/warpline/clock"
	"github.com/warpline/warpline/collective"
	"github.com/warpline/warpline/job"
)

// Trace is the files of an execution trace, decoded.
type Trace struct {
	set
	nodes map[int][]*node // by rank, each after those that it depends on
	size  int
}

// Open reads the trace that a path [Names].
func Open(path string) (*Trace, error) {
	files, err := findSet(path)
	if err != nil {
		return nil, err
	}
	t := &Trace{set: files, nodes: map[int][]*node{}}
	for _, rank := range slices.Sorted(maps.Keys(files.paths)) {
		if rank >= job.MaxRanks {
			return nil, fmt.Errorf("%s: a job has at most %d ranks", files.paths[rank], job.MaxRanks)
		}
		nodes, err := readFile(files.paths[rank], maxNodes-t.size)
		if err != nil {
			return nil, err
		}
		if t.nodes[rank], err = inOrder(files.paths[rank], nodes); err != nil {
			return nil, err
		}
		t.size += len(nodes)
	}
	return t, nil
}

// Ranks is the size of the job that was traced, or 0 if there is a lone file, which stands for any number of ranks.
func (t *Trace) Ranks() int {
	if len(t.nodes) == 1 {
		return 0
	}
	return slices.Max(slices.Collect(maps.Keys(t.nodes))) + 1
}

// translation turns a trace into steps.
type translation struct {
	*Trace
	ranks  int
	groups map[string][]job.Ranks // the teams of each process group
	turns  map[turnKey]int
	notes  map[string]int
}

// turnKey counts one rank's collectives in a group, or its sends or receives with a peer and tag.
type turnKey struct {
	rank int
	kind nodeType
	name string
}

// Job builds the job for a number of ranks. The notes say what it could only approximate.
func (t *Trace) Job(ranks int) (j *job.Job, notes []string, err error) {
	if t.Ranks() > ranks {
		return nil, nil, fmt.Errorf("%s has files for %d ranks, so it cannot run on %d", t.prefix, t.Ranks(), ranks)
	}
	x := &translation{t, ranks, map[string][]job.Ranks{}, map[turnKey]int{}, map[string]int{}}
	if err := cmp.Or(x.checkFiles(), x.findGroups()); err != nil {
		return nil, nil, err
	}
	j = &job.Job{Name: t.prefix, Ranks: ranks, Steps: make([]job.Step, 0, t.size)}
	for _, rank := range slices.Sorted(maps.Keys(t.nodes)) {
		names := make(map[uint64]string, len(t.nodes[rank]))
		for _, n := range t.nodes[rank] {
			if names[n.id] = fmt.Sprintf("%d %s", n.id, n.name); !x.lone() {
				names[n.id] = fmt.Sprintf("%d.%s", rank, names[n.id])
			}
		}
		for _, n := range t.nodes[rank] {
			s := job.Step{Name: names[n.id], Origin: t.path(rank), Turn: job.WhenReady}
			if !x.lone() {
				s.Ranks = job.Ranks{rank}
			}
			for _, id := range n.after {
				s.After = append(s.After, names[id])
			}
			if err := x.fill(&s, n, rank); err != nil {
				return nil, nil, n.blame(s.Origin, err)
			}
			j.Steps = append(j.Steps, s)
		}
	}
	if x.lone() && ranks > 1 {
		notes = append(notes, fmt.Sprintf("the trace's one file stands for all %d ranks", ranks))
	}
	for _, note := range slices.Sorted(maps.Keys(x.notes)) {
		notes = append(notes, fmt.Sprintf("%d node(s) %s", x.notes[note], note))
	}
	return j, notes, nil
}

func (x *translation) lone() bool { return x.Ranks() == 0 }

func (n *node) movesData() bool {
	return !n.onCPU && n.kind >= sendNode && n.kind <= collectiveNode && (n.size != absent || n.op != absent)
}

// checkFiles refuses a trace that lacks a rank's file, and names the first step that needs that rank.
func (x *translation) checkFiles() error {
	missing := func(rank int) error { return fmt.Errorf("the file of rank %d, %s, is missing", rank, x.path(rank)) }
	first := -1
	for rank := 0; !x.lone() && rank < x.ranks && first < 0; rank++ {
		if _, present := x.paths[rank]; !present {
			first = rank
		}
	}
	for _, rank := range slices.Sorted(maps.Keys(x.nodes)) {
		for _, n := range x.nodes[rank] {
			peer := first
			switch n.kind {
			case sendNode:
				peer = int(n.dst)
			case receiveNode:
				peer = int(n.src)
			}
			if _, present := x.paths[peer]; n.movesData() && peer >= 0 && !present {
				return n.blame(x.path(rank), missing(peer))
			}
		}
	}
	if first >= 0 {
		return missing(first)
	}
	return nil
}

// findGroups takes a process group's members from PyTorch's list of them, or else to be the ranks that use it.
func (x *translation) findGroups() error {
	declared, users := map[string]job.Ranks{}, map[string]job.Ranks{}
	for _, rank := range slices.Sorted(maps.Keys(x.nodes)) {
		for _, n := range x.nodes[rank] {
			if using := users[n.group]; n.kind == collectiveNode && n.movesData() && (using == nil || using[len(using)-1] != rank) {
				users[n.group] = append(using, rank)
			}
			var groups []struct {
				Name  string `json:"pg_name"`
				Ranks []int
			}
			// The list is JSON, inside a Python list of one string.
			if list := strings.TrimSuffix(strings.TrimPrefix(n.inputs, "['"), "']"); json.Unmarshal([]byte(list), &groups) == nil {
				for _, g := range groups {
					declared[g.Name] = g.Ranks
				}
			}
		}
	}
	for name, using := range users {
		switch members, known := declared[name]; {
		case name == "" || known && len(members) == 0 || !known && x.lone(): // every rank
		case !known:
			x.groups[name] = []job.Ranks{using}
		case !x.lone():
			x.groups[name] = []job.Ranks{members}
		default:
			if x.groups[name] = shifted(members, x.ranks); x.groups[name] == nil {
				return fmt.Errorf("%s: copies of the process group %.40q, which has ranks %s, do not make up %d ranks", x.prefix, name, members, x.ranks)
			}
		}
	}
	return nil
}

// shifted covers the ranks with copies of a team, or returns nil if they do not fit.
func shifted(team job.Ranks, ranks int) (teams []job.Ranks) {
	taken, lowest := make([]bool, ranks), slices.Min(team)
	for first := range ranks {
		if taken[first] {
			continue
		}
		var copied job.Ranks
		for _, member := range team {
			rank := member - lowest + first
			if rank < 0 || rank >= ranks || taken[rank] {
				return nil
			}
			taken[rank], copied = true, append(copied, rank)
		}
		teams = append(teams, copied)
	}
	return teams
}

// fill gives a step its work and its stream.
func (x *translation) fill(s *job.Step, n *node, rank int) error {
	if s.Stream = fmt.Sprint("gpu ", n.thread); n.stream != absent {
		s.Stream = fmt.Sprint("gpu ", n.stream)
	}
	if !n.movesData() {
		if s.Compute = (&job.Compute{Time: clock.Micros(n.duration), Host: n.onCPU || n.kind <= metadataNode}); s.Compute.Host {
			s.Stream = fmt.Sprint("cpu ", n.thread)
		}
		if n.duration == 0 && (n.operations > 0 || n.kind == loadNode || n.kind == storeNode) {
			x.notes["give a size but no duration, and take no time"]++
		}
		return nil
	}
	if n.size < absent || n.size > collective.MaxBytes {
		return fmt.Errorf("its comm_size is %d, but must be from 0 to 1 TiB", n.size)
	}
	if n.kind == collectiveNode {
		return x.fillCollective(s, n, rank)
	}
	from, to := int(n.src), int(n.dst)
	if n.kind == sendNode {
		from = rank
	} else {
		to = rank
	}
	switch {
	case from < 0 || to < 0:
		return errors.New("a send needs a comm_dst, and a receive a comm_src")
	case x.lone() && x.ranks > 1:
		return errors.New("a trace with sends or receives needs a file for each rank")
	}
	pair := fmt.Sprintf("from %d to %d with tag %d", from, to, n.tag)
	signal := fmt.Sprintf("send %d %s", x.turn(turnKey{rank, n.kind, pair}), pair)
	if s.Turn = job.Together; n.kind == sendNode {
		s.Stream, s.Put = "sends", &job.Put{To: job.Rank(to), Bytes: job.Bytes(max(0, n.size)), Signal: signal}
	} else {
		s.Stream, s.Wait = "receives", &job.Wait{Signal: signal}
	}
	return nil
}

// turn numbers a rank's uses of something, from 1. That pairs them with other ranks'.
func (x *translation) turn(key turnKey) int {
	x.turns[key]++
	return x.turns[key]
}

// operations is by comm_type. Those without an algorithm of their own take the time of the nearest that has one.
var operations = [...]struct {
	op      collective.Op
	standIn string
}{
	{op: collective.Allreduce}, {collective.Broadcast, "reduce"}, {op: collective.Allgather}, {collective.Allgather, "gather"},
	{collective.ReduceScatter, "scatter"}, {op: collective.Broadcast}, {op: collective.Alltoall}, {op: collective.ReduceScatter},
	{op: collective.ReduceScatter}, {op: collective.Barrier},
}

func (x *translation) fillCollective(s *job.Step, n *node, rank int) error {
	if n.op < 0 || n.op >= int64(len(operations)) {
		return fmt.Errorf("its comm_type is missing or unknown: %d", n.op)
	}
	known, bytes, members := operations[n.op], max(1, n.size), x.ranks
	if s.Teams = x.groups[n.group]; s.Teams != nil {
		members = len(s.Teams[0])
	}
	if known.op == collective.Allgather { // the size is that of the input
		bytes *= int64(members)
	}
	if known.standIn != "" {
		x.notes[fmt.Sprintf("are a %s, and are timed as a %s", known.standIn, known.op)]++
	}
	// A group runs its collectives in order, as a communicator does.
	s.Stream, s.Turn = strings.TrimSpace("group "+n.group), job.InOrder
	id := fmt.Sprintf("call %d of %s", x.turn(turnKey{rank, n.kind, n.group}), s.Stream)
	s.Collective = &job.Collective{Op: known.op, Bytes: job.Bytes(bytes), ID: id}
	return nil
}
