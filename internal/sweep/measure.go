package sweep

import (
	"encoding/json"
	"errors"
	"fmt"
)

// measurement is one time that a result holds. Most hold one; comm has one for each size and algorithm.
type measurement struct {
	name     string
	timeUS   float64
	counters *counters // of a run
}

type counters struct {
	Cycles int64
	L1, L2 struct {
		ReadSectors int64 `json:"read_sectors"`
		ReadHits    int64 `json:"read_hits"`
	}
	DRAM struct {
		ReadSectors  int64 `json:"read_sectors"`
		WriteSectors int64 `json:"write_sectors"`
	}
}

type timed struct {
	TimeUS float64 `json:"time_us"`
}

// measure reads the times from the JSON of any of the commands.
func measure(text []byte) (cases []measurement, err error) {
	var result struct {
		timed
		Timing struct {
			Device struct {
				MeanUS float64 `json:"mean_us"`
			}
		}
		Kernels    []counters
		Candidates []timed
		Rows       []struct {
			timed
			Bytes     int64
			Algorithm string
		}
	}
	if err := json.Unmarshal(text, &result); err != nil {
		return nil, err
	}
	switch {
	case result.TimeUS > 0:
		return []measurement{{timeUS: result.TimeUS}}, nil
	case len(result.Candidates) > 0:
		return []measurement{{timeUS: result.Candidates[0].TimeUS}}, nil
	case len(result.Kernels) > 0:
		return []measurement{{timeUS: result.Timing.Device.MeanUS, counters: sum(result.Kernels)}}, nil
	}
	perSize := map[int64]int{}
	for _, row := range result.Rows {
		perSize[row.Bytes]++
	}
	for _, row := range result.Rows {
		name := fmt.Sprint(row.Bytes, " B")
		if perSize[row.Bytes] > 1 { // otherwise designs may choose different algorithms, and still compare
			name += " " + row.Algorithm
		}
		cases = append(cases, measurement{name: name, timeUS: row.TimeUS})
	}
	if len(cases) == 0 {
		return nil, errors.New("the command's result holds no time to compare")
	}
	return cases, nil
}

func sum(kernels []counters) *counters {
	var all counters
	for _, k := range kernels {
		all.Cycles += k.Cycles
		all.L1.ReadSectors, all.L1.ReadHits = all.L1.ReadSectors+k.L1.ReadSectors, all.L1.ReadHits+k.L1.ReadHits
		all.L2.ReadSectors, all.L2.ReadHits = all.L2.ReadSectors+k.L2.ReadSectors, all.L2.ReadHits+k.L2.ReadHits
		all.DRAM.ReadSectors, all.DRAM.WriteSectors = all.DRAM.ReadSectors+k.DRAM.ReadSectors, all.DRAM.WriteSectors+k.DRAM.WriteSectors
	}
	return &all
}
