package shmem_test

import (
	"testing"

	"github.com/warpline/warpline/clock"
	"github.com/warpline/warpline/shmem"
)

// timed is how long PE 0 takes over something that it does with the memory of PE 1.
func timed(t *testing.T, config shmem.Config, do func(pe *shmem.PE, b shmem.Buffer)) (took clock.Time) {
	t.Helper()
	if _, err := run(2, config, func(pe *shmem.PE) {
		if b := malloc(pe, "b", 1<<16); pe.Number() == 0 {
			do(pe, b)
			took = pe.Now()
		}
	}); err != nil {
		t.Fatal(err)
	}
	return took
}

func on(name string, overrides ...string) shmem.Config {
	return shmem.Config{Network: provider(name, overrides...)}
}

func put(bytes int, then func(*shmem.PE)) func(*shmem.PE, shmem.Buffer) {
	return func(pe *shmem.PE, b shmem.Buffer) {
		pe.Put(b.Slice(0, bytes), b.Slice(0, bytes), 1)
		if then != nil {
			then(pe)
		}
	}
}

func TestABlockingPutReturnsAtOnceUpToTheInjectLimit(t *testing.T) {
	cxi := on("cxi")
	post := cxi.Network.Post.Time()
	if at, past := timed(t, cxi, put(192, nil)), timed(t, cxi, put(193, nil)); at != post || past != timed(t, cxi, put(193, (*shmem.PE).Quiet)) {
		t.Errorf("192 bytes take %v and 193 take %v", at, past)
	}
	cxi.Software.BounceBytes = 2048
	if bounced := timed(t, cxi, put(2048, nil)); bounced != post {
		t.Errorf("a put through a bounce buffer takes %v", bounced)
	}
}

func TestAFenceIsAQuietUnlessTheProviderKeepsOrder(t *testing.T) {
	for name, same := range map[string]func(*shmem.PE){"cxi": (*shmem.PE).Quiet, "verbs": nil} {
		if fence, want := timed(t, on(name), put(8, (*shmem.PE).Fence)), timed(t, on(name), put(8, same)); fence != want {
			t.Errorf("%s: a put and a fence take %v, want %v", name, fence, want)
		}
	}
}

func TestEachCostOfAProviderFallsOnItsOwnOperations(t *testing.T) {
	fetch := func(pe *shmem.PE, b shmem.Buffer) { pe.FetchAtomic(b.Word(0), shmem.Fetch(), 1) }
	get := func(pe *shmem.PE, b shmem.Buffer) { pe.Get(b, b, 1) }
	for _, c := range []struct {
		name, override string
		do             func(*shmem.PE, shmem.Buffer)
		change         clock.Time
	}{
		{"a put", "delivery_complete=false", put(8, (*shmem.PE).Quiet), -260 * clock.Nanosecond},
		{"an inline put", "source_read_us=1.6", put(64, (*shmem.PE).Quiet), 0},
		{"a longer put", "source_read_us=1.6", put(65, (*shmem.PE).Quiet), clock.Microsecond},
		{"a get", "target_read_us=1.87", get, clock.Microsecond},
		{"a get", "atomic_us=1.75", get, 0},
		{"a fetch, which adds zero,", "atomic_us=1.75", fetch, clock.Microsecond},
		{"a fetch", "fetch_by_add=false", fetch, (870 - 750) * clock.Nanosecond},
	} {
		if change := timed(t, on("cxi", c.override), c.do) - timed(t, on("cxi"), c.do); change != c.change {
			t.Errorf("%s changes by %v with %s, want %v", c.name, change, c.override, c.change)
		}
	}
}

func TestWithManualProgressASignalWaitsWhileItsSenderComputes(t *testing.T) {
	proxied := on("cxi")
	proxied.Software.Network.Proxy = 1
	for _, c := range []struct {
		config shmem.Config
		waits  bool
	}{{on("cxi"), true}, {on("cxi", "manual_progress=false"), false}, {proxied, false}} {
		var seen clock.Time
		_, err := run(2, c.config, func(pe *shmem.PE) {
			data, flag := malloc(pe, "data", 1024), malloc(pe, "flag", 8)
			if pe.Number() == 0 {
				pe.PutSignalNBI(data, data, flag, shmem.Inc(), 1)
				pe.Compute(clock.Millisecond)
			} else {
				pe.WaitUntil(flag, shmem.EQ, 1)
				seen = pe.Now()
			}
		})
		if err != nil || seen > clock.Millisecond != c.waits {
			t.Errorf("%+v: the signal is seen at %v: %v", c, seen, err)
		}
	}
}

func TestContextsCompleteApartAndWindowsPaceThem(t *testing.T) {
	one := timed(t, on("cxi"), put(8, (*shmem.PE).Quiet))
	apart := timed(t, on("cxi"), func(pe *shmem.PE, b shmem.Buffer) {
		pe.NewContext(shmem.ContextOptions{}).PutNBI(b, b, 1)
		pe.Quiet()
	})
	paced := timed(t, on("cxi"), func(pe *shmem.PE, b shmem.Buffer) {
		ctx := pe.NewContext(shmem.ContextOptions{Window: 1})
		for i := range 10 {
			ctx.PutNBI(b.Word(i), b.Word(i), 1)
		}
		ctx.Quiet()
	})
	if apart > one/10 || paced != 10*one {
		t.Errorf("a put takes %v, a quiet of another context %v, and 10 puts one at a time %v", one, apart, paced)
	}
}

func TestSeedsReorderOnlyWhatTheProviderLeavesUnordered(t *testing.T) {
	for name, reorders := range map[string]bool{"cxi": true, "nvlink": true, "verbs": false} {
		config, overtaken := on(name), false
		for config.Seed = 1; config.Seed <= 20; config.Seed++ {
			timed(t, config, func(pe *shmem.PE, b shmem.Buffer) {
				pe.Atomic(b.Word(0), shmem.Set(1), 1)
				pe.Atomic(b.Word(0), shmem.Set(2), 1)
				pe.Quiet()
				overtaken = overtaken || pe.GetValue(b.Word(0), 1) == 1
			})
		}
		if overtaken != reorders {
			t.Errorf("%s: a later write overtook an earlier one: %t", name, overtaken)
		}
	}
}
