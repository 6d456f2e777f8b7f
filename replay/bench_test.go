package replay_test

import (
	"path/filepath"
	"testing"

	"github.com/warpline/warpline/gpu"
	"github.com/warpline/warpline/internal/accelsim"
	"github.com/warpline/warpline/kernel"
	"github.com/warpline/warpline/replay"
	"github.com/warpline/warpline/trace"
	"github.com/warpline/warpline/workloads"
)

// smallAmpere takes the paths that only Accel-Sim's options lead to.
const smallAmpere = `-gpgpu_n_clusters 46 -gpgpu_n_cores_per_cluster 1 -gpgpu_n_mem 16 -gpgpu_n_sub_partition_per_mchannel 2
	-gpgpu_clock_domains 1132:1132:1132:3500 -gpgpu_shader_core_pipeline 1536:32 -gpgpu_shader_registers 65536
	-gpgpu_num_sched_per_core 4 -gpgpu_num_sp_units 4 -gpgpu_num_int_units 4 -gpgpu_num_tensor_core_units 4 -gpgpu_scheduler lrr
	-gpgpu_shmem_size 102400 -gpgpu_shmem_num_banks 32 -gpgpu_l1_latency 39 -gpgpu_l1_banks 4 -gpgpu_l2_rop_latency 187
	-gpgpu_cache:dl1 S:4:128:256,L:T:m:L:L,A:384:48,16:0,32 -gpgpu_cache:dl2 S:64:128:16,L:B:m:L:P,A:192:4,32:0,32
	-gpgpu_memory_partition_indexing 2 -gpgpu_frfcfs_dram_sched_queue_size 64 -gpgpu_dram_return_queue_size 192`

// BenchmarkReplay times each example from a text trace, on one thread. cmd/warpline/default.pgo is its profile.
func BenchmarkReplay(b *testing.B) {
	var options accelsim.Options
	if err := options.ReadFile(writeFile(b, "gpgpusim.config", smallAmpere)); err != nil {
		b.Fatal(err)
	}
	specs := []*gpu.Spec{must(options.Spec(nil)), must(gpu.LoadSpec("a100"))}
	for _, example := range workloads.Examples() {
		folder := filepath.Join(b.TempDir(), "traces")
		if err := trace.Save(b.Context(), folder, trace.Formats()[0], trace.NewEntries(example.Commands())); err != nil {
			b.Fatal(err)
		}
		commands := trace.Commands(must(trace.Load(folder)))
		for _, spec := range specs {
			b.Run(example.Name+"/"+spec.Name, func(b *testing.B) { benchmark(b, spec, commands) })
		}
	}
}

func benchmark(b *testing.B, spec *gpu.Spec, commands []kernel.Command) {
	var instructions int64
	for b.Loop() {
		for _, k := range run(b, spec, gpu.Options{Threads: 1}, commands, replay.Options{}) {
			instructions += k.WarpInstructions
		}
	}
	b.ReportMetric(float64(instructions)/b.Elapsed().Seconds()/1e6, "M-warp-instr/s")
}
