// Warpline predicts how long work takes on NVIDIA GPUs and on machines built from them.
package main

import "github.com/warpline/warpline/cli"

func main() { cli.Main() }
