package shmem_test

import (
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/warpline/warpline/shmem"
)

// scene is the memory of a faulty program on three PEs.
type scene struct {
	*shmem.PE
	data, own, flag shmem.Buffer
}

func play(config shmem.Config, parts ...func(scene)) error {
	_, err := run(3, config, func(pe *shmem.PE) {
		s := scene{pe, malloc(pe, "data", 1024), malloc(pe, "own", 1024), malloc(pe, "flag", 8)}
		if pe.Number() < len(parts) {
			parts[pe.Number()](s)
		}
	})
	return err
}

func onlyFinding(t *testing.T, err error, kind shmem.Kind, want string) shmem.Finding {
	t.Helper()
	findings, _ := errors.AsType[shmem.Findings](err)
	if len(findings) != 1 || findings[0].Kind != kind || !strings.Contains(err.Error(), want) {
		t.Fatalf("want one %s with %q, got: %v", kind, want, err)
	}
	return findings[0]
}

func waitThenRead(s scene) {
	s.WaitUntil(s.flag, shmem.EQ, 1)
	s.Read(s.data)
}

func raise(s scene, target int) { s.Atomic(s.flag, shmem.Inc(), target) }

func TestRacesAreFoundInEveryOrderOfDelivery(t *testing.T) {
	idle := func(scene) {}
	for name, parts := range map[string][]func(scene){
		"no fence before the flag":   {func(s scene) { s.Put(s.data, s.own, 1); raise(s, 1) }, waitThenRead},
		"a fence on another context": {func(s scene) { s.NewContext(shmem.ContextOptions{}).Put(s.data, s.own, 1); s.Fence(); raise(s, 1) }, waitThenRead},
		"a fence for another target": {
			func(s scene) { s.Put(s.data, s.own, 2); s.Fence(); raise(s, 1) },
			func(s scene) { s.WaitUntil(s.flag, shmem.EQ, 1); s.Get(s.own, s.data, 2) },
		},
		"a signal says nothing of an earlier put": {
			func(s scene) { s.Put(s.data, s.own, 1); s.PutSignal(s.own, s.own, s.flag, shmem.Inc(), 1) }, waitThenRead,
		},
		"a sync completes nothing": {
			func(s scene) { s.Put(s.data, s.own, 1); s.Sync(s.World()) },
			func(s scene) { s.Sync(s.World()); s.Read(s.data) },
			func(s scene) { s.Sync(s.World()) },
		},
		"a source changed too soon":  {func(s scene) { s.PutNBI(s.data, s.own, 1); s.Write(s.own, []byte{1}) }},
		"a get read too soon":        {func(s scene) { s.GetNBI(s.own, s.data, 1); s.Read(s.own) }},
		"a fetch read too soon":      {func(s scene) { s.FetchAtomicNBI(s.flag, s.flag, shmem.Inc(), 1); s.Load(s.flag) }},
		"a get of an unfinished put": {func(s scene) { s.Put(s.data, s.own, 1); s.Get(s.own, s.data, 1) }},
		"two writers share one byte": {func(s scene) { s.PutValue(s.data.Word(1), 1, 1) }, idle, func(s scene) { s.Put(s.data.Slice(15, 9), s.own.Slice(0, 9), 1) }},
		"a store against an atomic":  {func(s scene) { raise(s, 1) }, func(s scene) { s.Store(s.flag, 0) }},
		"threads of one PE":          {func(s scene) { s.Parallel(2, func(_ int, thread *shmem.PE) { thread.Store(s.flag, 1) }) }},
	} {
		t.Run(name, func(t *testing.T) {
			for _, p := range []string{"cxi", "verbs"} {
				config := on(p)
				for config.Check = true; config.Seed < 6; config.Seed++ {
					onlyFinding(t, play(config, parts...), shmem.Race, "no fence, quiet or signal")
				}
			}
		})
	}
}

func TestWithoutDeliveryCompleteAQuietDoesNotMakeDataVisibleToOthers(t *testing.T) {
	parts := []func(scene){
		func(s scene) { s.Put(s.data, s.own, 2); s.Quiet(); raise(s, 1) },
		func(s scene) { s.WaitUntil(s.flag, shmem.EQ, 1); s.Get(s.own, s.data, 2) },
	}
	if err := play(shmem.Config{Check: true}, parts...); err != nil {
		t.Error(err)
	}
	onlyFinding(t, play(shmem.Config{Check: true, Network: provider("cxi", "delivery_complete=false")}, parts...), shmem.Race, "put and get")
}

func TestAFindingNamesPEsAddressesAndLines(t *testing.T) {
	var address uint64
	err := play(shmem.Config{Check: true}, func(s scene) {
		address = s.data.Word(2).Address()
		s.PutValue(s.data.Word(2), 1, 1)
		raise(s, 1)
	}, waitThenRead)
	f := onlyFinding(t, err, shmem.Race, "PE 0: put, data[16:24] at 0x")
	for i, want := range []string{"s.PutValue(s.data.Word(2), 1, 1)", "s.Read(s.data)"} {
		a := f.Accesses[i]
		line := strings.Split(string(must(os.ReadFile("checker_test.go"))), "\n")[a.Line-1]
		if a.PE != i || a.Owner != 1 || !strings.HasSuffix(a.File, "checker_test.go") || strings.TrimSpace(line) != want {
			t.Errorf("access %d is %v, on the line %q", i, a, line)
		}
	}
	if got := f.Accesses[0].Buffer.Address(); got != address {
		t.Errorf("the address is %#x, want %#x", got, address)
	}
}

func TestDeadlocksAreReportedNotWaitedFor(t *testing.T) {
	for want, part := range map[string]func(scene){
		"PE 0: wait for == 1 (it is 0), flag[0:8]": waitThenRead,
		"barrier[0:8]": func(s scene) { s.Barrier(s.World()) },
		"endless polling, flag[0:8]": func(s scene) {
			polling(func(pe *shmem.PE, flag shmem.Buffer) bool { return pe.Test(flag, shmem.EQ, 1) })(s.PE, s.flag)
		},
		"on PE 1": func(s scene) {
			polling(func(pe *shmem.PE, flag shmem.Buffer) bool { return pe.GetValue(flag, 1) == 1 })(s.PE, s.flag)
		},
	} {
		if f := onlyFinding(t, play(shmem.Config{}, part), shmem.Deadlock, want); !strings.HasSuffix(f.Accesses[0].File, "checker_test.go") {
			t.Errorf("the wait is at %v", f.Accesses[0])
		}
	}
}

func TestBadAccessesEndTheRun(t *testing.T) {
	for want, part := range map[string]func(scene){
		"outside its region of 1024 bytes": func(s scene) { s.Put(s.data.Slice(1, 1024), s.own, 1) },
		"data[-8:0]":                       func(s scene) { s.Load(s.data.Word(-1)) },
		"data[1024:1032]":                  func(s scene) { s.PutStrided(s.data, s.own, shmem.Strides{Count: 65, Bytes: 8, Dst: 2, Src: 1}, 1) },
		"private memory":                   func(s scene) { s.Get(s.own, s.Private(make([]byte, 1024)), 1) },
		"has been freed":                   func(s scene) { s.Free(s.data); s.Read(s.data) },
		"no share":                         func(s scene) { s.PutValue(s.World().Subset(s.PE, []int{0, 2}).Malloc(s.PE, "theirs", 8), 1, 1) },
		"bound to an endpoint and enabled": func(s scene) { s.PutValue(s.World().Register(s.PE, "raw", 8), 1, 1) },
		"no buffer":                        func(s scene) { s.Atomic(shmem.Buffer{}, shmem.Inc(), 1) },
	} {
		onlyFinding(t, play(shmem.Config{}, part), shmem.BadAccess, want)
	}
	if err := play(on("verbs"), func(s scene) { s.PutValue(s.World().Register(s.PE, "raw", 8), 1, 1) }); err != nil {
		t.Errorf("InfiniBand binds no regions, but: %v", err)
	}
}

func TestMisusesEndTheRun(t *testing.T) {
	for want, part := range map[string]func(scene){
		"there is no PE 3":     func(s scene) { raise(s, 3) },
		"differ in size":       func(s scene) { s.Put(s.data, s.flag, 1) },
		"aligned word":         func(s scene) { s.Atomic(s.data.Slice(4, 8), shmem.Inc(), 1) },
		"before it is enabled": func(s scene) { s.Enable(s.World().Register(s.PE, "raw", 8)) },
		"not symmetric":        func(s scene) { malloc(s.PE, "uneven", s.Number()) },
		"a rank twice":         func(s scene) { s.World().Subset(s.PE, []int{0, 0}) },
		"Compute needs":        func(s scene) { s.Compute(-1) },
		"no switch":            func(s scene) { s.GetReduced(s.own, s.data, nil, []int{0}) },
		"while no time passes": func(s scene) {
			for s.Load(s.flag)+s.Load(s.data.Word(0)) == 0 {
				continue
			}
		},
	} {
		onlyFinding(t, play(shmem.Config{}, part, part), shmem.Misuse, want)
	}
}
