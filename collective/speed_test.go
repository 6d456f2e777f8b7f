package collective_test

import (
	"testing"

	"github.com/warpline/warpline/collective"
)

func BenchmarkPerlmutter(b *testing.B) {
	for _, c := range []struct {
		name, library, algorithm string
		op                       collective.Op
		ranks, bytes             int
	}{
		{"alltoall-1024", "nccl", "", collective.Alltoall, 1024, 1024 * 4096},
		{"alltoall-1024-onesided", "ucc", "onesided", collective.Alltoall, 1024, 1024 * 4096},
		{"alltoall-4096", "nccl", "", collective.Alltoall, 4096, 4096 * 4096},
		{"allreduce-1024-ring", "nccl", "ring", collective.Allreduce, 1024, 1 << 30},
		{"allreduce-1023-ring", "nccl", "ring", collective.Allreduce, 1023, 1 << 30},
		{"allreduce-1024-tree", "nccl", "tree", collective.Allreduce, 1024, 1 << 30},
	} {
		b.Run(c.name, func(b *testing.B) {
			bench := benchmark("perlmutter", c.library, c.op, c.ranks, c.bytes)
			bench.Algorithm = c.algorithm
			b.ReportAllocs()
			messages := 0
			for b.Loop() {
				messages += measure(b, bench).Messages
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(messages), "ns/message")
		})
	}
}

func BenchmarkVerify(b *testing.B) {
	for _, op := range []collective.Op{collective.Alltoall, collective.Allreduce} {
		b.Run(string(op), func(b *testing.B) {
			bench := benchmark("alps", "nccl", op, 128, 128<<10)
			bench.Algorithm = map[collective.Op]string{collective.Allreduce: "ring"}[op]
			b.ReportAllocs()
			for b.Loop() {
				if err := bench.Verify(b.Context(), 1); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
