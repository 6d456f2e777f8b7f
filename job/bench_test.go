package job_test

import (
	"testing"

	"github.com/warpline/warpline/collective"
	"github.com/warpline/warpline/job"
)

// BenchmarkMoE runs each form of the example at its default size.
func BenchmarkMoE(b *testing.B) {
	for _, size := range []struct {
		system string
		ranks  int
	}{{"dgx-h100", 8}, {"alps", 256}} {
		for _, form := range []job.Form{job.Sequential, job.Overlapped, job.Fused} {
			b.Run(size.system+"/"+string(form), func(b *testing.B) {
				j, m := must(job.NewMoE(form).Job(size.ranks)), job.Machine{System: system(size.system)}
				b.ReportAllocs()
				for b.Loop() {
					must(job.Run(b.Context(), j, m, job.Options{}))
				}
			})
		}
	}
}

// BenchmarkPort passes a collective through the memories of idle GPUs.
func BenchmarkPort(b *testing.B) {
	j := &job.Job{Ranks: 8, Steps: []job.Step{{Collective: &job.Collective{Op: collective.Allreduce, Bytes: 16 * mib}}}}
	for b.Loop() {
		must(job.Run(b.Context(), j, job.Machine{System: system("dgx-h100")}, job.Options{Simulate: 8}))
	}
}
