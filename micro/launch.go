package micro

import (
	"context"

	"github.com/warpline/warpline/kernel"
	"github.com/warpline/warpline/replay"
)

// Launch is the cost of a kernel that does nothing.
type Launch struct {
	Blocks   int     `json:"blocks"`
	DeviceUS float64 `json:"device_us"` // as a profiler reports the kernel
	HostUS   float64 `json:"host_us"`   // from one launch to the next on a stream
}

// Launch times empty kernels of one warp a block, back to back.
func (b Bench) Launch(ctx context.Context) ([]Launch, error) {
	return each(ctx, b, []int{1, 1 << 10, 1 << 14}, func(b bed, blocks int) (Launch, error) {
		empty := b.launch("empty", blocks, 1, 16).Command(func(w *kernel.Builder) { w.Op("EXIT", none) })
		timing, err := replay.Measure(b.ctx, b.Device, []kernel.Command{empty}, replay.Options{}, replay.Repeats{Warmup: 1, Repeat: 2})
		return Launch{blocks, timing.Device.MeanUS, timing.Host.MeanUS}, err
	})
}
