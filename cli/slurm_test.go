package cli_test

import (
	"os"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

// TestSweepOnSlurm has its own variable, so that it never submits to a real cluster by chance.
func TestSweepOnSlurm(t *testing.T) {
	config := os.Getenv("WARPLINE_TEST_SLURM_CONF")
	if config == "" {
		t.Skip("needs the Slurm that .ci/slurm starts: set WARPLINE_TEST_SLURM_CONF to its slurm.conf")
	}
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata/slurm",
		RequireExplicitExec: true,
		Cmds:                map[string]func(*testscript.TestScript, bool, []string){"status": status},
		Setup: func(env *testscript.Env) error {
			env.Setenv("SLURM_CONF", config)
			return nil
		},
	})
}
