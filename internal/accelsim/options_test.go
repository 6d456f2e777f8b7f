package accelsim

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/warpline/warpline/gpu"
	"github.com/warpline/warpline/replay"
)

const sampleConfig = `# a small GPU
-gpgpu_n_clusters 6 -gpgpu_n_cores_per_cluster 2 # two on a line
-gpgpu_clock_domains 1200.5:1200.5:1200.5:3000
-gpgpu_shader_core_pipeline 1536:32
-gpgpu_n_mem 3
-gpgpu_n_sub_partition_per_mchannel 2
-gpgpu_cache:dl1 S:4:128:64,L:T:m:L:L,A:256:8,16:0,32
-gpgpu_cache:dl2 S:32:128:16,F:T:m:L:P,A:192:4,32:0,32
-gpgpu_mem_addr_mapping dramid@9;00000000.00000000.00000000.00000000.0000RRRR.RRRRRRRR.RBBBCCCC.BCCSSSSS
-gpgpu_dram_timing_opt "nbk=16:CCD=2:RRD=6:RCD=12:RAS=28:RP=12:RC=40:
                        CL=13:WL=4:CDLR=5:WR=12:nbkgrp=4:CCDL=3:RTPL=2"
-visualizer_enabled 0
`

func specOf(config string) (*gpu.Spec, error) {
	var o Options
	if err := o.readText("a.config", config); err != nil {
		return nil, err
	}
	spec, err := o.Spec(nil)
	if err != nil {
		return nil, err
	}
	return spec, spec.Validate()
}

func mustSpec(t *testing.T, config string) *gpu.Spec {
	t.Helper()
	spec, err := specOf(config)
	if err != nil {
		t.Fatal(err)
	}
	return spec
}

func TestTranslation(t *testing.T) {
	s := mustSpec(t, sampleConfig)
	for name, values := range map[string][2]float64{
		"SMs": {float64(s.SMs), 12}, "clock": {s.ClockMHz, 1200.5}, "DRAM clock": {s.DRAM.ClockMHz, 3000}, "warps": {float64(s.SM.MaxWarps), 48},
		"L1": {float64(s.L1.SizeKiB), 4 * 128 * 64 >> 10}, "L2": {float64(s.L2.SizeKiB), 3 * 2 * 32 * 128 * 16 >> 10}, "ways": {float64(s.L2.Ways), 16},
		"interleave": {float64(s.Map.InterleaveBytes), 512}, "banks": {float64(s.DRAM.Banks), 16}, "CL": {s.DRAM.Timing.CL, 13},
	} {
		if values[0] != values[1] {
			t.Errorf("%s is %g, want %g", name, values[0], values[1])
		}
	}
	if !s.L2.WriteThrough || s.L2.Replacement != "fifo" {
		t.Errorf("L2 is %+v, want it write-through and first-in first-out", s.L2)
	}
}

func TestConfigAsUsersSaveIt(t *testing.T) {
	want, path := mustSpec(t, sampleConfig), filepath.Join(t.TempDir(), "my gpu.config")
	for name, saved := range map[string]string{
		"CRLF and a mark":     "\ufeff" + strings.ReplaceAll(sampleConfig, "\n", "\r\n"),
		"CR":                  strings.ReplaceAll(sampleConfig, "\n", "\r"),
		"tabs":                strings.ReplaceAll(sampleConfig, " ", "\t"),
		"blank lines":         strings.ReplaceAll(sampleConfig, "\n", " \n\n  "),
		"capitals":            strings.ReplaceAll(sampleConfig, "gpgpu_", "GPGPU_"),
		"an earlier value":    "-gpgpu_n_mem 40\n" + sampleConfig,
		"timing by position":  sampleConfig + "-gpgpu_dram_timing_opt 16:2:6:12:28:12:40:13:4:5:12:4:3:2",
		"options of 2.0":      sampleConfig + "-gpgpu_n_chiplet_partition 2 -gpgpu_lrc_enabled 1 -specialized_unit_5 1,4,128,4,4,GMMA",
		"a name with no stem": sampleConfig + "-gmem_skip_L1D 0",
	} {
		var o Options
		if err := os.WriteFile(path, []byte(saved), 0o600); err != nil {
			t.Fatal(err)
		}
		if err := o.ReadArgs([]string{"-config", path}); err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		if got, err := o.Spec(nil); !reflect.DeepEqual(got, want) {
			t.Errorf("%s: the spec is %+v, %v", name, got, err)
		}
	}
}

func TestFaultsNameTheirLine(t *testing.T) {
	for config, want := range map[string]string{
		"-gpgpu_n_clustres 4": "unknown option -gpgpu_n_clustres; the nearest is -gpgpu_n_clusters",
		"gpgpu_n_mem 4":       `expected an option, which starts with a dash, but found "gpgpu_n_mem"`,
		"-gpgpu_n_mem many":   `-gpgpu_n_mem "many" has "many" where a whole number`,
		"-gpgpu_n_mem -4":     `-gpgpu_n_mem "-4" has`,
		"-gpgpu_n_mem":        `-gpgpu_n_mem "" must have 1 number`,
		"-gpgpu_n_mem 1,024":  `-gpgpu_n_mem "1,024" must have 1 number`,
		"-gpgpu_n_mem 0":      `-gpgpu_n_mem "0" is impossible`,
		"-trace_opcode_latency_initiation_int 4,9999999":   `-trace_opcode_latency_initiation_int "4,9999999" is impossible`,
		"-gpgpu_n_cores_per_cluster 1 -gpgpu_n_clusters 0": `-gpgpu_n_clusters "0" is impossible`,
		"-gpgpu_clock_domains 1000":                        `-gpgpu_clock_domains "1000" must be four clocks`,
		"-gpgpu_cache:dl2 S:32:128":                        `-gpgpu_cache:dl2 "S:32:128" must be like`,
		"-gpgpu_shader_core_pipeline 2048:64":              `-gpgpu_shader_core_pipeline "2048:64" must give warps 32 threads`,
		`-gpgpu_dram_timing_opt "nbk=16:`:                  "a quote is never closed",
		"-config":                                          "-config needs a file",
	} {
		_, err := specOf("# a comment\n" + config)
		if got := fmt.Sprint(err); !strings.HasPrefix(got, "a.config:2: "+want) || strings.Contains(got, "\n") {
			t.Errorf("%s gives %q, want %q", config, got, want)
		}
	}
}

// One of Accel-Sim's own H100 configurations has this. Its units take one instruction a cycle at most.
func TestAnIntervalOfZeroIsOne(t *testing.T) {
	if got := mustSpec(t, "-specialized_unit_3 1,4,1,4,4,TENSOR -trace_opcode_latency_initiation_spec_op_3 1,0").Ops.Tensor.IntervalCycles; got != 1 {
		t.Errorf("the interval is %v", got)
	}
}

func TestAConfigThatNamesItselfIsRefused(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := os.WriteFile("loop", []byte("-config loop"), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := new(Options).ReadFile("loop"); err == nil || !strings.Contains(err.Error(), "does one name itself?") {
		t.Errorf("the error is %v", err)
	}
}

func TestLimitsAndOptionsWithoutEffect(t *testing.T) {
	var o Options
	var run replay.Options
	args := "-gpgpu_max_cycle 5000000000 -gpgpu_max_insn 7 -gpgpu_max_cta 9 -gpgpu_max_completed_cta 8 -network_mode 2 -keep -gpgpu_flush_l2_cache"
	if err := errors.Join(o.ReadArgs(strings.Fields(args)), o.Apply(&run)); err != nil {
		t.Fatal(err)
	}
	if want := (replay.Limits{Cycles: 5_000_000_000, ThreadInstructions: 7, Blocks: 8}); run.Limits != want || !run.FlushL2 {
		t.Errorf("the run is %+v, want %+v and flushing", run, want)
	}
	if got := o.WithoutEffect(); !slices.Equal(got, []string{"-keep", "-network_mode"}) {
		t.Errorf("the options without effect are %v", got)
	}
}

func TestTheManualListsTheHonouredOptions(t *testing.T) {
	manual, err := os.ReadFile("../../docs/accel-sim.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range honoured {
		if name = regexp.MustCompile(`_\d$`).ReplaceAllString(name, "_N"); !strings.Contains(string(manual), "`-"+name+"`") {
			t.Errorf("-%s is not in the manual", name)
		}
	}
}

func TestEveryOptionThatIsReadIsHonoured(t *testing.T) {
	for _, file := range []string{"translate.go", "memory.go"} {
		source, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		for _, match := range regexp.MustCompile(`"((?:gpgpu|dram|icnt)_[\w:]+)"`).FindAllStringSubmatch(string(source), -1) {
			if !slices.Contains(honoured, match[1]) {
				t.Errorf("%s reads -%s, which users are told has no effect", file, match[1])
			}
		}
	}
}

func FuzzConfig(f *testing.F) {
	f.Add(sampleConfig)
	for _, name := range honoured[2:] {
		f.Add("-" + name + " 1")
	}
	f.Fuzz(func(t *testing.T, config string) {
		if strings.Contains(strings.ToLower(config), "-config") {
			t.Skip("it could name any file")
		}
		if _, err := specOf(config); err != nil && strings.Contains(err.Error(), "\n") {
			t.Errorf("the error has several lines: %v", err)
		}
	})
}
