package job_test

import (
	"context"
	"fmt"
	"log"

	"github.com/warpline/warpline/collective"
	"github.com/warpline/warpline/fabric"
	"github.com/warpline/warpline/job"
	"github.com/warpline/warpline/kernel"
)

// Half of a backward pass hides the allreduce of the other half's gradients.
func ExampleRun() {
	system, err := fabric.Load("dgx-h100")
	if err != nil {
		log.Fatal(err)
	}
	gradients := &job.Collective{Op: collective.Allreduce, Bytes: 1 << 20}
	result, err := job.Run(context.Background(), &job.Job{Steps: []job.Step{
		{Name: "top", Compute: &job.Compute{Time: 100}},
		{Name: "bottom", Compute: &job.Compute{Time: 100}},
		{Name: "sum top", Stream: "comm", After: []string{"top"}, Collective: gradients},
		{Name: "sum bottom", Stream: "comm", After: []string{"bottom"}, Collective: gradients},
	}}, job.Machine{System: system}, job.Options{})
	if err != nil {
		log.Fatal(err)
	}
	for _, span := range result.CriticalPath {
		fmt.Println(result.Steps[span.Step].Name)
	}
	fmt.Println(result.Ranks[0].Overlapped == result.Ranks[0].Exposed)
	// Output:
	// top
	// bottom
	// sum bottom
	// true
}

// Each GPU's kernel puts a page to the next, and waits for the one from the last.
func ExampleKernels() {
	system, err := fabric.Load("dgx-h100")
	if err != nil {
		log.Fatal(err)
	}
	const page = 4096
	shift := func(m *job.Memory) []kernel.Command {
		out, in, arrived := m.Buffer("out", page), m.Buffer("in", page), m.Signal("arrived", 0)
		launch := kernel.Launch{Name: "shift", Grid: kernel.Linear(1), Block: kernel.Linear(32), Registers: 16}
		return []kernel.Command{launch.Command(func(w *kernel.Builder) {
			w.Put(kernel.Put{Ahead: 1, Source: out, Target: in, Rows: 1, RowBytes: page, Signal: arrived})
			w.Wait(kernel.Wait{Signal: arrived, AtLeast: page})
			w.Strided("LDG.E", in, 4, 4, 2)
		})}
	}
	result, err := job.Run(context.Background(), &job.Job{Ranks: 2, Steps: []job.Step{{Kernels: shift}}}, job.Machine{System: system}, job.Options{})
	if err != nil {
		log.Fatal(err)
	}
	port := result.Ranks[0].RDMA
	fmt.Println("read for its own put:", port.Inside.ReadBytes)
	fmt.Println("written by the other, with the signal:", port.Outside.WriteBytes)
	fmt.Println("the load hit in L2:", result.Steps[0].Kernels[0].DRAM.ReadSectors == 0)
	// Output:
	// read for its own put: 4096
	// written by the other, with the signal: 4104
	// the load hit in L2: true
}
