package chakra_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/warpline/warpline/collective"
	"github.com/warpline/warpline/fabric"
	"github.com/warpline/warpline/internal/chakra"
	"github.com/warpline/warpline/job"
)

func number(field protowire.Number, value uint64) []byte {
	return protowire.AppendVarint(protowire.AppendTag(nil, field, protowire.VarintType), value)
}

func nested(field protowire.Number, parts ...[]byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(nil, field, protowire.BytesType), slices.Concat(parts...))
}

func attribute(name string, value []byte) []byte { return nested(10, nested(1, []byte(name)), value) }

func integer(name string, value int) []byte { return attribute(name, number(9, uint64(value))) }

func group(name string) []byte { return attribute("pg_name", nested(29, []byte(name))) }

func after(ids ...byte) []byte { return nested(5, ids) }

// node leaves out an id of 0, as protobuf does.
func node(id, kind uint64, name string, rest ...[]byte) []byte {
	return slices.Concat(number(1, id)[:min(id, 1)*2], nested(2, []byte(name)), number(3, kind), slices.Concat(rest...))
}

func compute(id, us uint64, rest ...[]byte) []byte {
	return node(id, 4, "compute", number(7, us), slices.Concat(rest...))
}

const (
	allreduce = 0
	allgather = 2
)

func call(id uint64, op, bytes int, rest ...[]byte) []byte {
	return node(id, 7, "call", integer("comm_type", op), integer("comm_size", bytes), slices.Concat(rest...))
}

func send(id uint64, to int, rest ...[]byte) []byte {
	return node(id, 5, "send", integer("comm_type", 5), integer("comm_size", 8), attribute("comm_dst", number(7, uint64(to))), slices.Concat(rest...))
}

func receive(id uint64, from int, rest ...[]byte) []byte {
	return node(id, 6, "receive", integer("comm_size", 8), attribute("comm_src", number(15, protowire.EncodeZigZag(int64(from)))), slices.Concat(rest...))
}

func file(nodes ...[]byte) []byte {
	records := protowire.AppendBytes(nil, nested(1, []byte("0.0.4")))
	for _, n := range nodes {
		records = protowire.AppendBytes(records, n)
	}
	return records
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// write makes a file for each rank that has one, in a new working folder.
func write(t testing.TB, files ...[]byte) {
	t.Chdir(t.TempDir())
	for rank, content := range files {
		if content != nil {
			must(0, os.WriteFile(fmt.Sprintf("t.%d.et", rank), content, 0o600))
		}
	}
}

func run(t testing.TB, path string, ranks int) (*job.Result, []string, error) {
	trace, err := chakra.Open(path)
	if err != nil {
		return nil, nil, err
	}
	j, notes, err := trace.Job(max(ranks, trace.Ranks()))
	if err != nil {
		return nil, nil, err
	}
	r, err := job.Run(t.Context(), j, job.Machine{System: must(fabric.Load("dgx-h100"))}, job.Options{})
	return r, notes, err
}

// benchmark is the time of a collective of 1 MiB.
func benchmark(t *testing.T, op collective.Op, ranks int) float64 {
	library := must(collective.LoadLibrary("nccl"))
	b := collective.Benchmark{System: must(fabric.Load("dgx-h100")), Placement: fabric.Placement{Ranks: ranks}, Library: &library, Op: op, Bytes: 1 << 20}
	return float64(must(b.Measure(t.Context())).Time.Micros())
}

func wantTime(t *testing.T, path string, ranks int, want float64) *job.Result {
	t.Helper()
	r, _, err := run(t, path, ranks)
	if err != nil {
		t.Fatal(err)
	}
	if math.Abs(float64(r.Time)-want) > 1e-6 {
		t.Errorf("%s takes %v us, want %v", path, r.Time, want)
	}
	return r
}

func TestComputeKeepsItsTimeAndCollectivesAreSimulated(t *testing.T) {
	rank := func(us uint64) []byte {
		return file(compute(0, us), call(1, allgather, 1<<18, after(0)), compute(2, 7, after(1)))
	}
	write(t, rank(10), rank(10), rank(10), rank(10))
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	must(w.Write(rank(10)))
	must(0, w.Close())
	must(0, os.Remove("t.3.et"))
	must(0, os.WriteFile("t.3.et.gz", packed.Bytes(), 0o600))
	for _, path := range []string{".", "t", "t.2.et", "t.3.et.gz"} {
		if !chakra.Names(path) {
			t.Errorf("%s is not taken for a trace", path)
		}
		// An allgather's size is that of its input.
		wantTime(t, path, 0, 10+benchmark(t, collective.Allgather, 4)+7)
	}
}

func TestALoneFileStandsForAllRanks(t *testing.T) {
	onCPU, control := attribute("is_cpu_op", number(27, 1)), nested(4, []byte{1, 99})
	write(t, file(
		compute(1, 100, number(5, 3), control), // depends on a later node, with the list not packed
		compute(2, 50, after(3)),               // on the same stream
		node(3, 7, "wrapper", onCPU, number(7, 5)),
		call(4, allreduce, 1<<20, after(3))))
	r := wantTime(t, "t.0.et", 16, 5+100+50)
	last := r.Ranks[15]
	if want := benchmark(t, collective.Allreduce, 16); last.Idle != 5 || last.Compute != 150 || math.Abs(float64(last.Overlapped)-want) > 1 {
		t.Errorf("the last rank has %+v, and the allreduce alone takes %v", last, want)
	}
	if _, notes, _ := run(t, "t.0.et", 16); !slices.Equal(notes, []string{"the trace's one file stands for all 16 ranks"}) {
		t.Errorf("the notes are %q", notes)
	}
}

func TestProcessGroupsAreTeams(t *testing.T) {
	pair := func(name string) []byte { return file(call(0, allreduce, 1<<20, group(name))) }
	write(t, pair("even"), pair("odd"), pair("even"), pair("odd"))
	wantTime(t, ".", 0, benchmark(t, collective.Allreduce, 2))

	list := node(1, 1, "## process_group:init ##", nested(8, nested(1, []byte(`['[{"pg_name": "0", "ranks": []}, {"pg_name": "3", "ranks": [0, 4]}]']`))))
	write(t, file(list, call(2, allreduce, 1<<20, group("3"))))
	wantTime(t, ".", 8, benchmark(t, collective.Allreduce, 2))
}

func TestReceivesMatchSendsByTagAndInOrder(t *testing.T) {
	tag := integer("comm_tag", 1)
	write(t,
		file(send(0, 1), compute(1, 100), send(2, 1, after(1)), compute(3, 100, after(1)), send(4, 1, after(3), tag)),
		file(receive(0, 0, tag), receive(1, 0), receive(2, 0)))
	r, _, err := run(t, ".", 0)
	if err != nil {
		t.Fatal(err)
	}
	first := r.Steps[6].End
	if r.Steps[5].End != 200+first || r.Steps[7].End != 100+first || first < 1 || first > 3 {
		t.Errorf("the receives are %+v", r.Steps[5:])
	}
}

func TestBadTracesAreRefused(t *testing.T) {
	good := file(call(0, allreduce, 64))
	for want, files := range map[string][][]byte{
		`t.0.et: step "call" (node 0): the file of rank 1, t.1.et, is missing`:           {good, nil, good},
		`t.1.et: step "send" (node 0): the file of rank 2, t.2.et, is missing`:           {file(), file(send(0, 2))},
		`t.0.et: step "0.1 call": not every member calls its allreduce`:                  {file(call(0, allreduce, 64), call(1, allreduce, 64)), good},
		`t.1.et: step "1.0 call": it is one collective with step "0.0 call"`:             {good, file(call(0, allgather, 64))},
		`step "2 compute": it is in a cycle`:                                             {file(compute(1, 1, after(2)), compute(2, 1, after(1)))},
		`step "1.0 receive": it waits for the signal "send 1 from 0 to 1 with tag 0"`:    {file(), file(receive(0, 0))},
		`t.0.et: step "compute" (node 1): it depends on node 9, which the file does not`: {file(compute(1, 1, after(9)))},
		`t.0.et: step "receive" (node 0): the file of rank 1, t.1.et, is missing`:        {file(receive(0, 1))},
		`t.0.et: two nodes have the id 1`:                                                {file(compute(1, 1), compute(1, 1))},
		`its comm_type is missing or unknown: 77`:                                        {file(call(0, 77, 64))},
		`t.0.et: record 2: unexpected EOF`:                                               {good[:len(good)-1]},
		`t.0.et: record 1: `:                                                             {[]byte(`{"nodes": []}`)},
		`t.0.et is empty`:                                                                {{}},
		`. has no Chakra files`:                                                          {},
	} {
		write(t, files...)
		if _, _, err := run(t, ".", 1); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("the error is %v, want %s", err, want)
		}
	}
}

// FuzzFile holds that any file gives an error or a result, and no panic.
func FuzzFile(f *testing.F) {
	f.Add(file(compute(0, 3), call(1, allgather, 64, after(0), group("1"))))
	f.Add(file(send(0, 0), receive(1, 0)))
	f.Fuzz(func(t *testing.T, content []byte) {
		write(t, content)
		if r, _, err := run(t, "t.0.et", 1); err == nil && r.Time < 0 {
			t.Errorf("it takes %v", r.Time)
		}
	})
}

func BenchmarkChain(b *testing.B) {
	var nodes [][]byte
	for id := uint64(1); id <= 100_000; id++ {
		nodes = append(nodes, slices.Concat(number(1, id), number(3, 4), number(5, id-1), number(7, 3)))
	}
	chain := file(append(nodes, compute(0, 1))...)
	write(b, chain, chain, chain, chain)
	for b.Loop() {
		if _, _, err := run(b, ".", 0); err != nil {
			b.Fatal(err)
		}
	}
}
