package nsight_test

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/warpline/warpline/internal/nsight"
)

const detailsHeader = `"ID","Process ID","Kernel Name","Block Size","Grid Size","Section Name","Metric Name","Metric Unit","Metric Value","Rule Name"` + "\n"

// details has a row for each name, unit and value.
func details(cells ...string) string {
	text := detailsHeader
	for i := 0; i < len(cells); i += 3 {
		text += fmt.Sprintf(`"0","7","k(int, int)","(32, 8, 1)","(5, 2, 1)","Section","%s","%s","%s",`+"\n", cells[i], cells[i+1], cells[i+2])
	}
	return text
}

func TestEverySpellingGivesOneTime(t *testing.T) {
	const want = 1234.5
	for name, text := range map[string]string{
		"plain":             details("Duration", "us", "1234.50"),
		"older units":       details("Duration", "usecond", "1,234.50"),
		"base units":        details("gpu__time_duration.sum", "ns", "1,234,500"),
		"label and name":    details("Duration (gpu__time_duration.sum)", "ms", "1.2345"),
		"seconds":           details("Duration", "second", "1.2345e-3"),
		"German":            details("Duration", "us", "1.234,50"),
		"French":            details("Duration", "us", "1\u202f234,50"),
		"Swiss":             details("Duration", "us", "1’234.50"),
		"Indian":            details("Duration", "ns", "12,34,500"),
		"the better source": details("gpu__time_duration.sum", "ns", "1234500", "Duration", "ms", "1.23"),
		"chatter":           "==PROF== Connected\nsay \"hi\n{\n" + details("Duration", "us", "1234.5", "Memory Throughput", "Gbyte/s", "3") + "==PROF== Disconnected\ndone\n",
		"raw":               "ID,Kernel Name,other__x,gpu__time_duration.sum\n,,,ms\n0,k,n/a,1.234500\n",
		"from a sheet":      "My title;;\n\n id ;KERNEL NAME;gpu__time_duration.sum\n;;us\n;;\n0;k;1234,5\n;;\n",
		"German and raw":    "ID,Kernel Name,a__b,gpu__time_duration.sum,lts__t_sector_hit_rate.pct\n,,,ms,%\n0,k,3.444480,1.234500,\"50,04\"\n",
		"another table":     details("Duration", "us", "1234.5 (1; 2)") + "GPU ID,GPU Name\n0,A\n1,B\n",
		"tabs":              "ID\tKernel Name\tgpu__time_duration.sum\n\t\tus\n0\tk\t1234.5\n",
	} {
		launches, err := nsight.Parse("f.csv", []byte(text))
		if err != nil || len(launches) != 1 || math.Abs(launches[0].Values[nsight.TimeUS]-want) > 1e-9 || !math.IsNaN(launches[0].Values[nsight.Cycles]) {
			t.Errorf("%s: %v, %v", name, launches, err)
		}
	}
}

func TestOtherNumbersSettleWhatASeparatorMeans(t *testing.T) {
	for other, want := range map[string]float64{"50.04": 1.234, "50,04": 1234, "1.000.000": 1234} {
		launches, err := nsight.Parse("f.csv", []byte(details("Duration", "us", "1.234", "Mem Busy", "%", other)))
		if err != nil || launches[0].Values[nsight.TimeUS] != want {
			t.Errorf("beside %s: %v, %v", other, launches, err)
		}
	}
}

func TestUnitsAndSizes(t *testing.T) {
	launches, err := nsight.Parse("f.csv", []byte(details(
		"dram__bytes_read.sum", "Kbyte", "3.20", "SM Frequency", "cycle/nsecond", "1.41", "L2 Hit Rate", "%", "n/a", "Elapsed Cycles", "cycle", "12,345")))
	if err != nil {
		t.Fatal(err)
	}
	l, v := launches[0], launches[0].Values
	if l.Blocks != 10 || l.Threads != 256 || v[nsight.DRAMReads] != 100 || v[nsight.ClockMHz] != 1410 || v[nsight.Cycles] != 12345 || !math.IsNaN(v[nsight.L2HitRate]) {
		t.Errorf("%+v", l)
	}
}

func TestExportsThatWereJoinedKeepTheirOwnUnits(t *testing.T) {
	const header = "ID,Kernel Name,gpu__time_duration.sum\n"
	launches, err := nsight.Parse("f.csv", []byte(header+",,ms\n0,a,2\n"+header+",,ns\n0,b,3000\n"))
	if err != nil || len(launches) != 2 || launches[0].Values[nsight.TimeUS] != 2000 || launches[1].Values[nsight.TimeUS] != 3 {
		t.Errorf("%v, %v", launches, err)
	}
}

func TestFaultsNameTheLineAndTheCause(t *testing.T) {
	for want, text := range map[string]string{
		`f.csv:2: duration: "1.234" could be 1.234 or 1234`:                  details("Duration", "us", "1.234"),
		`f.csv:3: duration: "2,50" does not have the decimal mark "." of li`: details("Mem Busy", "%", "1.50", "Duration", "us", "2,50"),
		`f.csv:2: duration: "fast" is not a number`:                          details("Duration", "us", "fast"),
		`f.csv:2: duration: "-3" is not a number`:                            details("Duration", "us", "-3"),
		`f.csv:2: duration: its unit is "cycle"`:                             details("Duration", "cycle", "3"),
		`f.csv:2: gpu__time_duration.sum: its unit is ""`:                    "ID,Kernel Name,gpu__time_duration.sum\n0,k,3\n",
		`f.csv:1: below this header there is no metric`:                      details("Mem Busy", "%", "3"),
		`f.csv:3: the row has 3 cells`:                                       details("Duration", "us", "3") + "1,7,k\n",
		`f.csv:3: extraneous or missing "`:                                   details("Duration", "us", "3") + `"1","7","k`,
		`f.csv:1: this is a summary`:                                         "Kernel Name,Invocations,Metric Name\n",
		`f.csv is neither`:                                                   "a,b\n1,2\n",
	} {
		if _, err := nsight.Parse("f.csv", []byte(text)); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(details("Duration", "us", "1,234.50"))
	f.Add("ID;Kernel Name;gpu__time_duration.sum\n;;us\n0;k;1,5\n")
	f.Fuzz(func(t *testing.T, text string) {
		if launches, err := nsight.Parse("f.csv", []byte(text)); (err == nil) != (len(launches) > 0) {
			t.Errorf("%d launches, and the error %v", len(launches), err)
		}
	})
}
