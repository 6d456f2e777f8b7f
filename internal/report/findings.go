package report

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/warpline/warpline/internal/findings"
)

// lead is one finding, over all the launches of a kernel that have it.
type lead struct {
	findings.Finding         // as the launch with most to gain has it
	kernel           *Kernel // that launch
	launches         int
	gainUS, mostUS   float64
}

const maxLeads = 6

// leads are the findings that are worth most to the whole run, from 1% up.
func (r *Run) leads() []*lead {
	type key struct{ name, title string }
	var all []*lead
	byKey := map[key]*lead{}
	for i := range r.Kernels {
		k := &r.Kernels[i]
		for _, f := range k.Findings {
			at := key{k.MangledName, f.Title}
			if f.Kind == findings.Limit {
				if f.AtStake == 0 {
					continue
				}
				at.name = "" // short launches are a fault of the program, not of one kernel
			}
			if byKey[at] == nil {
				byKey[at] = new(lead)
				all = append(all, byKey[at])
			}
			l, gainUS := byKey[at], f.Gain()*k.TimeUS
			if l.launches, l.gainUS = l.launches+1, l.gainUS+gainUS; l.kernel == nil || gainUS > l.mostUS {
				l.Finding, l.kernel, l.mostUS = f, k, gainUS
			}
		}
	}
	least := r.kernelUS() / 100
	all = slices.DeleteFunc(all, func(l *lead) bool { return l.gainUS < least })
	slices.SortStableFunc(all, func(a, b *lead) int { return cmp.Compare(b.gainUS, a.gainUS) })
	return all[:min(len(all), maxLeads)]
}

func (r *Run) kernelUS() (total float64) {
	for i := range r.Kernels {
		total += r.Kernels[i].TimeUS
	}
	return total
}

func (l *lead) where() string {
	if l.launches == 1 {
		return l.kernel.label()
	}
	return fmt.Sprintf("%s, and %s", l.kernel.label(), english.Plural(l.launches-1, "more launch", "more launches"))
}

// worth is a share of all the kernels' time.
func (l *lead) worth(totalUS float64) string {
	if l.SpeedUp > 0 {
		return fmt.Sprintf("%.0f%%, measured", 100*l.gainUS/totalUS)
	}
	return fmt.Sprintf("about %.0f%%", 100*l.gainUS/totalUS)
}

// worth says what mending a finding would gain its kernel, if anything is known of that.
func worth(f findings.Finding) string {
	switch {
	case f.SpeedUp > 0:
		return Times(f.SpeedUp) + " if lifted"
	case f.AtStake >= 0.005:
		return fmt.Sprintf("about %.0f%% of its time", 100*f.AtStake)
	case f.Kind != findings.Limit:
		return "under 1% of its time"
	}
	return ""
}

func writeFinding(w io.Writer, f findings.Finding, worth string) {
	if worth != "" {
		worth = " (" + worth + ")"
	}
	fmt.Fprintf(w, "\n  %s%s\n    %s\n", f.Title, worth, f.Evidence)
	for _, place := range f.PCs {
		fmt.Fprintf(w, "      %s\n", Printable(place.String()))
	}
	fmt.Fprintf(w, "    Try: %s\n", f.Suggestion)
}

func (r *Run) writeLeads(w io.Writer) {
	leads := r.leads()
	if len(leads) > 0 {
		fmt.Fprintln(w, "\nWhere to look first, with the share of kernel time at stake (--details has all findings):")
	}
	for _, l := range leads {
		f := l.Finding
		f.Title += ": " + l.where()
		writeFinding(w, f, l.worth(r.kernelUS()))
	}
}

// gains lists the lifts that make a difference to a kernel.
func (k *Kernel) gains() string {
	var parts []string
	for _, g := range k.WhatIf {
		if g.SpeedUp >= 1.005 {
			parts = append(parts, string(g.Lift)+" "+Times(g.SpeedUp))
		}
	}
	return cmp.Or(strings.Join(parts, ", "), "no lift gains anything")
}

// gainsMost names the launch that a lift does most for.
func (r *Run) gainsMost(byLaunch map[int]float64) string {
	best := slices.MaxFunc(r.Kernels, func(a, b Kernel) int { return cmp.Compare(byLaunch[a.Number], byLaunch[b.Number]) })
	return Times(byLaunch[best.Number]) + " for " + best.label()
}

func (r *Run) writeWhatIf(w io.Writer) {
	if len(r.WhatIf) == 0 {
		return
	}
	fmt.Fprint(w, "\nRun again, with one limit lifted at a time:\n\n")
	table := Table{{"<what if", "speed-up", "<"}}
	if len(r.Kernels) > 1 {
		table[0][2] = "<at most"
	}
	for _, o := range r.WhatIf {
		switch {
		case o.Error != "":
			table.Add(o.Change, "-", "could not run: "+Printable(o.Error))
		case len(r.Kernels) > 1:
			table.Add(o.Change, Times(o.SpeedUp), r.gainsMost(o.ByLaunch))
		default:
			table.Add(o.Change, Times(o.SpeedUp))
		}
	}
	_ = table.Write(w, "  ")
}
