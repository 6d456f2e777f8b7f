package cli_test

import (
	"errors"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/warpline/warpline/cli"
)

func TestMain(m *testing.M) {
	tool := func() { cli.Main() }
	testscript.Main(m, map[string]func(){"warpline": tool, "accel-sim.out": tool})
}

// TestScripts runs each file of testdata/script. UPDATE_SCRIPTS=1 rewrites the files that cmp expects.
func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata/script",
		RequireExplicitExec: true,
		UpdateScripts:       os.Getenv("UPDATE_SCRIPTS") != "",
		Cmds:                map[string]func(*testscript.TestScript, bool, []string){"status": status, "same-number": sameNumber},
	})
}

// status is the script command "status N PROGRAM ARG...": like exec, but the program must exit with status N.
func status(ts *testscript.TestScript, negated bool, args []string) {
	if negated || len(args) < 2 {
		ts.Fatalf("usage: status N PROGRAM ARG...")
	}
	got, err := 0, ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		got = exit.ExitCode()
	} else {
		ts.Check(err)
	}
	if strconv.Itoa(got) != args[0] {
		ts.Fatalf("exit status is %d, want %s", got, args[0])
	}
}

// sameNumber is the script command "same-number KEY A.json B.json": the first value of that key is equal in both.
func sameNumber(ts *testscript.TestScript, negated bool, args []string) {
	if negated || len(args) != 3 {
		ts.Fatalf("usage: same-number KEY A.json B.json")
	}
	pattern := regexp.MustCompile(`"` + regexp.QuoteMeta(args[0]) + `": [\d.]+`)
	if a, b := pattern.FindString(ts.ReadFile(args[1])), pattern.FindString(ts.ReadFile(args[2])); a == "" || a != b {
		ts.Fatalf("the files have %q and %q", a, b)
	}
}
