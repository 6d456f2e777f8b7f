package cli

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

// commRun runs a line that starts with comm or systems, and then any arguments that may hold spaces.
func commRun(t *testing.T, line string, more ...string) (string, error) {
	t.Helper()
	var out strings.Builder
	root := &cobra.Command{SilenceErrors: true, SilenceUsage: true}
	root.AddCommand(newCommCommand(), newSystemsCommand())
	root.SetArgs(append(strings.Fields(line), more...))
	root.SetOut(&out)
	err := root.ExecuteContext(t.Context())
	return out.String(), err
}

func commOutput(t *testing.T, line string, more ...string) string {
	t.Helper()
	out, err := commRun(t, line, more...)
	if err != nil {
		t.Fatalf("%s: %v", line, err)
	}
	return out
}

type commPoint struct {
	Bytes int     `json:"bytes"`
	Time  float64 `json:"time_us"`
}

func commPoints(t *testing.T, line string, more ...string) []commPoint {
	t.Helper()
	var result struct{ Rows []commPoint }
	if err := json.Unmarshal([]byte(commOutput(t, line, append(more, "--json")...)), &result); err != nil {
		t.Fatal(err)
	}
	return result.Rows
}

func commWrite(t *testing.T, dir, name, text string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestCommRowsFollowTheSizesGiven(t *testing.T) {
	var sizes []int
	for _, row := range commPoints(t, "comm All_Reduce --bytes", "1MiB, 8:512:8,2k,1 KB,0") {
		if sizes = append(sizes, row.Bytes); row.Time <= 0 {
			t.Errorf("%+v", row)
		}
	}
	if want := []int{1 << 20, 8, 64, 512, 2048, 1000, 0}; !slices.Equal(sizes, want) {
		t.Errorf("the sizes are %v, want %v", sizes, want)
	}
}

func TestCommRunsEveryOperationWithItsDefaults(t *testing.T) {
	for _, op := range commOps() {
		if out := commOutput(t, "comm "+op+" --system alps"); !strings.Contains(out, "size (B)  time (us)  algbw (GB/s)  busbw (GB/s)") {
			t.Errorf("%s prints\n%s", op, out)
		}
	}
}

func TestCommTables(t *testing.T) {
	for line, want := range map[string]string{
		"comm allreduce --system slingshot-hosts --ranks 16 --library raw --algo ring,doubling --bytes 8,1G": `(?s)ring +doubling.* 8 .*doubling\n.*1073741824 .*ring\n`,
		"comm allreduce --system dgx-a100 --algo all --bytes 1M":                                             `ring +tree +halving-doubling +doubling *\n`,
		"comm put --system slingshot-hosts --nodes [9,4] --bytes 1G --links 1":                               `100.0% busy +1073741824 B +node 9 NIC 0 out`,
		"comm alltoall --system alps --ranks 11 --algo all --bytes 1K --check":                               `every byte is right .* 4 shuffled`,
		"comm barrier --system alps --nodes 0-2,7 --placement Cyclic":                                        `16 ranks, 4 a node, cyclic`,
	} {
		if out := commOutput(t, line); !regexp.MustCompile(want).MatchString(out) {
			t.Errorf("%s: nothing matches %s in\n%s", line, want, out)
		}
	}
}

func TestCommOverridesReachEachPartOfTheMachine(t *testing.T) {
	for line, override := range map[string]string{
		"comm put --system alps --bytes 8":                    "pcie.latency_us=0.45",
		"comm get --system alps --bytes 8":                    "provider.target_read_us=1.87",
		"comm get --system alps --bytes 8 --ranks-per-node 2": "node_provider.target_read_us=1.15",
		"comm allreduce --system alps --bytes 8":              "library.call_us=1",
	} {
		if added := commPoints(t, line+" --set "+override)[0].Time - commPoints(t, line)[0].Time; added < 0.999 || added > 1.001 {
			t.Errorf("%s adds %v us, want 1", override, added)
		}
	}
}

func TestCommFailuresSayWhyAndPrintNothing(t *testing.T) {
	for _, c := range []struct {
		line, want string
		usage      bool
	}{
		{"comm alreduce", "the nearest is allreduce", true},
		{"comm allreduce --algo bruck", "choose from ring, tree", true},
		{"comm put --algo ring", "is for collectives", true},
		{"comm allreduce --bytes 1G:8", "FROM:TO", true},
		{"comm allreduce --bytes 2TiB", "to 1TiB", true},
		{"comm allreduce --nodes 3-1", "rising range", true},
		{"comm allreduce --nodes 0-9999999999", "at most 65536 nodes", true},
		{"comm allreduce --system frontier", "choose from alps", false},
		{"comm allreduce --system polaris --ranks 4000", "need 1000 nodes", false},
		{"comm allreduce --set library.chanels=2", "the nearest is channels", false},
		{"comm allreduce --bytes 8,1G --check", "at most 256 MiB", false},
		{"comm alltoall --system alps --ranks 8 --algo onesided-unfenced --check", "race: no fence, quiet or signal", false},
		{"systems --set nodes=2", "needs the name", true},
	} {
		out, err := commRun(t, c.line)
		if err == nil || !strings.Contains(err.Error(), c.want) || errors.As(err, new(usageError)) != c.usage || out != "" {
			t.Errorf("%s: want %q, got %v and %q", c.line, c.want, err, out)
		}
	}
}

func TestSystemsListsEachKindOfPreset(t *testing.T) {
	out := commOutput(t, "systems")
	for _, name := range strings.Fields("dgx-a100 dgx-h100 alps polaris perlmutter marenostrum5 slingshot-hosts nccl nvshmem ucc sos raw cxi verbs nvlink") {
		if !strings.Contains(out, "\n"+name+" ") {
			t.Errorf("%s is not in\n%s", name, out)
		}
	}
}

func TestSystemsPrintsFilesThatGiveTheSameTimes(t *testing.T) {
	const line = "comm allreduce --ranks 16 --bytes 8:1G:64"
	dir := t.TempDir()
	windows := func(text string) string { return "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n") }
	commWrite(t, dir, "nic.toml", windows(commOutput(t, "systems cxi")))
	commWrite(t, dir, "library.toml", commOutput(t, "systems nccl --set name=mine"))
	system := commWrite(t, dir, "my system.toml", windows(commOutput(t, "systems alps --set nic.provider=nic.toml --set library=library.toml")))
	if got, want := commPoints(t, line+" --system", system), commPoints(t, line+" --system alps"); !reflect.DeepEqual(got, want) {
		t.Errorf("the copies give %v, and the presets %v", got, want)
	}
}

func TestCommLibraryFileReplacesTheChoicesThatItExtends(t *testing.T) {
	library := commWrite(t, t.TempDir(), "mine.toml", "extends = 'nccl'\n[[choice]]\nops = ['allreduce']\nalgorithm = 'doubling'\n")
	var result struct {
		Machine struct {
			Library struct{ Choice []json.RawMessage }
		}
	}
	if err := json.Unmarshal([]byte(commOutput(t, "comm allreduce --bytes 8 --json --library", library)), &result); err != nil {
		t.Fatal(err)
	}
	if got := result.Machine.Library.Choice; len(got) != 1 || strings.Contains(string(got[0]), "protocol") {
		t.Errorf("the choices are %s", got)
	}
}
