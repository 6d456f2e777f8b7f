package clock_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/warpline/warpline/clock"
)

func Example() {
	var c clock.Clock
	c.After(2*clock.Microsecond, clock.Func(func() { fmt.Println("second at", c.Now()) }))
	c.After(clock.GBps(25).Time(25_000), clock.Func(func() { fmt.Println("first at", c.Now()) }))
	c.Run()
	// Output:
	// first at 1.000 us
	// second at 2.000 us
}

func TestEventsFireByTimeThenInTheOrderScheduled(t *testing.T) {
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 0))
		var c clock.Clock
		scheduled, fired, lastTime, lastNumber := 0, 0, clock.Time(0), -1
		var schedule func()
		schedule = func() {
			number, at := scheduled, c.Now()+clock.Time(random.Int64N(4)<<random.IntN(44))
			scheduled++
			c.At(at, clock.Func(func() {
				if c.Now() != at || at < lastTime || at == lastTime && number < lastNumber {
					t.Fatalf("seed %d: event %d for %d fired at %d, after event %d at %d", seed, number, at, c.Now(), lastNumber, lastTime)
				}
				fired, lastTime, lastNumber = fired+1, at, number
				for n := random.IntN(3); n > 0 && scheduled < 5000; n-- {
					schedule()
				}
			}))
		}
		for range 1000 {
			schedule()
		}
		for c.Pending() > 0 {
			next := c.Next()
			if c.Step(); c.Now() != next {
				t.Fatalf("seed %d: Next promised %d, and Step went to %d", seed, next, c.Now())
			}
		}
		if fired != scheduled || c.Step() || c.Next() != clock.Never {
			t.Fatalf("seed %d: %d of %d events fired", seed, fired, scheduled)
		}
	}
}

func TestAdvanceToStopsBetweenEvents(t *testing.T) {
	var c clock.Clock
	var fired []clock.Time
	note := clock.Func(func() { fired = append(fired, c.Now()) })
	c.At(10, note)
	c.At(5000, note)
	c.AdvanceTo(10)
	c.AdvanceTo(700)
	if c.Now() != 700 || c.Next() != 5000 {
		t.Fatalf("the clock is at %d with its next event at %d", c.Now(), c.Next())
	}
	c.After(0, note)
	c.Run()
	if got := fmt.Sprintf("%d", fired); got != "[10 700 5000]" {
		t.Errorf("events fired at %s", got)
	}
}

func TestThePastCannotBeScheduled(t *testing.T) {
	defer func() {
		if recover() == nil {
			t.Error("no panic")
		}
	}()
	var c clock.Clock
	c.AdvanceTo(2)
	c.At(1, clock.Func(func() {}))
}

func BenchmarkStep(b *testing.B) {
	for _, pending := range []int{16, 100_000} {
		b.Run(fmt.Sprint(pending, "-pending"), func(b *testing.B) {
			var c clock.Clock
			random := rand.New(rand.NewPCG(1, 0))
			var again clock.Func
			again = func() { c.After(clock.Time(random.Int64N(int64(10*clock.Microsecond))), again) }
			for range pending {
				again()
			}
			for b.Loop() {
				c.Step()
			}
		})
	}
}
