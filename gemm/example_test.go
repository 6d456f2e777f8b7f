package gemm_test

import (
	"context"
	"fmt"
	"log"

	"github.com/warpline/warpline/gemm"
	"github.com/warpline/warpline/gpu"
	"github.com/warpline/warpline/kernel"
)

// A skinny product streams its weights, whichever kernel runs it.
func ExampleSearch() {
	spec, err := gpu.LoadSpec("a100")
	if err != nil {
		log.Fatal(err)
	}
	ranking, err := gemm.Search(context.Background(), spec, gemm.Problem{Shape: gemm.Shape{M: 8, N: 8192, K: 4096}}, gemm.Options{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("the best kernel is limited by", ranking.Timed[0].Limit)
	// Output: the best kernel is limited by DRAM
}

// A hook adds instructions to each tile, here a store that tells someone that the tile is done.
func ExamplePlan_Commands() {
	spec, err := gpu.LoadSpec("a100")
	if err != nil {
		log.Fatal(err)
	}
	config, err := gemm.ParseConfig("128x128x32/s3/w2x2")
	if err != nil {
		log.Fatal(err)
	}
	plan, err := gemm.NewPlan(spec, gemm.Problem{Shape: gemm.Shape{M: 200, N: 128, K: 64}}, config)
	if err != nil {
		log.Fatal(err)
	}
	commands := plan.Commands(gemm.Placement{C: 0x10000000, AfterTile: func(w *kernel.Builder, tile gemm.Tile) {
		w.Op("MEMBAR.SC.SYS", kernel.RZ)
		w.Imm("BAR.SYNC", 8, int64(tile.Warps*kernel.WarpSize))
		if tile.Warp == 0 {
			fmt.Printf("%d rows at %#x\n", tile.Rows, tile.Address)
			w.Masked(1, func() { w.Strided("STG.E.STRONG.SYS", 0x20000000, 0, kernel.RZ, 4, 6) })
		}
	}})
	k, err := commands[0].Open()
	if err == nil {
		err = kernel.EachBlock(k, func(*kernel.Block) error { return nil })
	}
	if err != nil {
		log.Fatal(err)
	}
	// Output:
	// 128 rows at 0x10000000
	// 72 rows at 0x10008000
}
