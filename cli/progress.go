package cli

import (
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"
)

const (
	progressDelay = 500 * time.Millisecond // a shorter run shows no bar
	progressSteps = 10000
)

// progress draws a bar with the time left, if stderr is a terminal. It returns a nil report function otherwise.
func progress(what string) (report func(done float64), clear func()) {
	if !term.IsTerminal(int(os.Stderr.Fd())) {
		return nil, func() {}
	}
	started := time.Now()
	bar := progressbar.NewOptions(progressSteps, progressbar.OptionSetWriter(os.Stderr), progressbar.OptionSetDescription(what),
		progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionClearOnFinish())
	// A terminal that cannot be drawn on is no reason to stop a run.
	return func(done float64) {
			if time.Since(started) > progressDelay {
				_ = bar.Set(min(int(done*progressSteps), progressSteps-1))
			}
		}, func() {
			if time.Since(started) > progressDelay {
				_ = bar.Finish()
			}
		}
}
