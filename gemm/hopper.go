package gemm

import "github.com/warpline/warpline/kernel"

const barrierSpace = 1024

func (p *Plan) storeBufferBytes() int                     { return 0 }
func (g *generator) runSpecialised([]piece)               {}
func (g *generator) bulkEpilogue(*kernel.Builder, form)   {}
func (g *generator) groupIteration(*kernel.Builder, form) {}
func waitForProducts(*kernel.Builder, int)                {}
