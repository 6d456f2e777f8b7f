package cli

import (
	"fmt"
	"io"
	"strings"

	"github.com/warpline/warpline/internal/chakra"
	"github.com/warpline/warpline/internal/specfile"
	"github.com/warpline/warpline/job"
	"github.com/warpline/warpline/workloads"
)

// jobSource is a job that may still depend on the number of ranks.
type jobSource struct {
	ranks int // that it asks for, or 0
	build func(ranks int) (*job.Job, error)
}

var jobExamples = []struct {
	name, description string
	open              func(changes []string) (jobSource, error)
}{
	{"moe", "a mixture-of-experts layer: alltoall, the experts' GEMMs, alltoall back", moeSource(job.Sequential)},
	{"moe-overlapped", "the same in chunks, with the alltoalls on a second stream", moeSource(job.Overlapped)},
	{"moe-fused", "the same, with tiles that wait for their tokens and leave when they are computed", moeSource(job.Fused)},
	{"mlp", "a tensor-parallel MLP with an allreduce", func(changes []string) (jobSource, error) {
		mlp := job.NewMLP()
		return jobSource{build: mlp.Job}, change(mlp, changes)
	}},
}

func moeSource(form job.Form) func([]string) (jobSource, error) {
	return func(changes []string) (jobSource, error) {
		moe := job.NewMoE(form)
		return jobSource{build: moe.Job}, change(moe, changes)
	}
}

func change[T any](example *T, changes []string) error {
	for _, assignment := range changes {
		if err := specfile.Set(example, assignment); err != nil {
			return fmt.Errorf("--set example: %w", err)
		}
	}
	return nil
}

func jobHelp() string {
	help := "JOB is a TOML file, a Chakra trace (one of its .et files, their folder or their prefix), or one of these:\n"
	for _, e := range jobExamples {
		help += fmt.Sprintf("\n  %-23s %s", workloads.Prefix+e.name, e.description)
	}
	return help + "\n\n--set example.KEY=VALUE changes an example's tokens, hidden, width, dtype, chunks, kernel or sms;\n" +
		"for moe also top_k, experts or form, and for mlp team_size."
}

func openJob(name string, changes []string, notes io.Writer) (jobSource, error) {
	example, isExample := strings.CutPrefix(name, workloads.Prefix)
	switch {
	case isExample:
		return openJobExample(example, changes)
	case len(changes) > 0:
		return jobSource{}, usageErrorf("--set example.%s is for a built-in example, not for %s", changes[0], name)
	case chakra.Names(name):
		return openChakra(name, notes)
	}
	j, err := job.Load(name)
	if err != nil {
		return jobSource{}, err
	}
	return jobSource{j.Ranks, func(int) (*job.Job, error) { return j, nil }}, nil
}

func openJobExample(name string, changes []string) (jobSource, error) {
	var names []string
	for _, e := range jobExamples {
		if names = append(names, e.name); strings.EqualFold(e.name, strings.TrimSuffix(name, "-"+string(job.Sequential))) {
			return e.open(changes)
		}
	}
	return jobSource{}, fmt.Errorf("no example is named %q: choose from %s", name, strings.Join(names, ", "))
}

func openChakra(path string, notes io.Writer) (jobSource, error) {
	t, err := chakra.Open(path)
	if err != nil {
		return jobSource{}, err
	}
	return jobSource{t.Ranks(), func(ranks int) (*job.Job, error) {
		j, lines, err := t.Job(ranks)
		for _, line := range lines {
			fmt.Fprintln(notes, "note:", line)
		}
		return j, err
	}}, nil
}
