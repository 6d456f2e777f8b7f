package sweep

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/warpline/warpline/internal/textfile"
)

// Slurm is what to ask of a cluster. What is left empty is the site's default.
type Slurm struct {
	Partition, Time, Memory string
	MaxTasks                int      // in the array; 0 is as many as the site allows
	Options                 []string // more for sbatch
}

// Submission is a job array.
type Submission struct {
	JobID string
	Tasks int
}

// manifest tells an array's tasks what to do. Task i takes every point whose place is i modulo Tasks.
type manifest struct {
	Store, Folder string
	Tasks         int
	Points        []Point
}

const (
	slurmFolder = "slurm"
	lastJobFile = "last-job"
)

// Submit hands points to Slurm. The tasks run a copy of this executable, so it may be rebuilt while they wait.
func (s *Store) Submit(ctx context.Context, todo []*Outcome, slurm Slurm) (Submission, error) {
	if job, tasks, err := s.Queued(ctx); err != nil {
		return Submission{}, err
	} else if tasks > 0 {
		return Submission{}, fmt.Errorf("job %s still has %d task(s) of this sweep: wait for it, or scancel it", job, tasks)
	}
	m := manifest{Store: s.dir, Folder: s.folder, Tasks: len(todo)}
	for _, o := range todo {
		m.Points = append(m.Points, o.Point)
		_ = os.Remove(filepath.Join(s.dir, o.file) + failedSuffix) // it is to be tried again
	}
	limit, err := arrayLimit(ctx)
	if err != nil {
		return Submission{}, err
	}
	if m.Tasks = min(m.Tasks, limit); slurm.MaxTasks > 0 {
		m.Tasks = min(m.Tasks, slurm.MaxTasks)
	}
	script, err := s.stage(m)
	if err != nil {
		return Submission{}, err
	}
	// The script names its own log, since Slurm would read a % in a path as a pattern.
	args := []string{"--parsable", "--job-name=warpline", "--output=/dev/null", fmt.Sprint("--array=0-", m.Tasks-1)}
	for _, option := range [][2]string{{"partition", slurm.Partition}, {"time", slurm.Time}, {"mem", slurm.Memory}} {
		if option[1] != "" {
			args = append(args, "--"+option[0]+"="+option[1])
		}
	}
	answer, err := ask(ctx, "sbatch", slices.Concat(args, slurm.Options, []string{script})...)
	if err != nil {
		return Submission{}, err
	}
	job, _, _ := strings.Cut(strings.TrimSpace(answer), ";")
	return Submission{job, m.Tasks}, textfile.Write(filepath.Join(s.dir, slurmFolder, lastJobFile), []byte(job))
}

// stage puts all that an array needs in a new folder, and returns its batch script.
func (s *Store) stage(m manifest) (script string, err error) {
	if err := os.MkdirAll(filepath.Join(s.dir, slurmFolder), 0o777); err != nil {
		return "", err
	}
	folder, err := os.MkdirTemp(filepath.Join(s.dir, slurmFolder), "array-")
	if err != nil {
		return "", err
	}
	program, err := os.ReadFile(s.executable)
	if err != nil {
		return "", err
	}
	points, err := json.Marshal(m)
	if err != nil {
		return "", err
	}
	quoted := "'" + strings.ReplaceAll(folder, "'", `'\''`) + "'"
	text := "#!/bin/sh\ncd " + quoted + " || exit\n" +
		`exec ./warpline sweep task points.json "$SLURM_ARRAY_TASK_ID" >"task-$SLURM_ARRAY_TASK_ID.log" 2>&1` + "\n"
	script = filepath.Join(folder, "batch.sh")
	return script, errors.Join(os.WriteFile(filepath.Join(folder, "warpline"), program, 0o777),
		os.WriteFile(filepath.Join(folder, "points.json"), points, 0o666), os.WriteFile(script, []byte(text), 0o777))
}

var arrayLimits = regexp.MustCompile(`(?m)(?:^MaxArraySize|max_array_tasks)\s*=\s*(\d+)`)

func arrayLimit(ctx context.Context) (int, error) {
	config, err := ask(ctx, "scontrol", "show", "config")
	limit := maxPoints
	for _, match := range arrayLimits.FindAllStringSubmatch(config, -1) {
		n, _ := strconv.Atoi(match[1]) // only digits
		limit = min(limit, n)
	}
	if limit == 0 {
		return 0, errors.New("this Slurm allows no job arrays: its MaxArraySize is 0")
	}
	return limit, err
}

// Queued counts the tasks of the last submission that wait or run.
func (s *Store) Queued(ctx context.Context) (job string, tasks int, err error) {
	text, err := os.ReadFile(filepath.Join(s.dir, slurmFolder, lastJobFile))
	if errors.Is(err, os.ErrNotExist) {
		return "", 0, nil
	} else if err != nil {
		return "", 0, err
	}
	// Asking for the job by its number would fail once Slurm has forgotten it.
	queue, err := ask(ctx, "squeue", "--noheader", "--array", "--format=%F", fmt.Sprint("--user=", os.Getuid()))
	for id := range strings.FieldsSeq(queue) {
		if id == string(text) {
			tasks++
		}
	}
	return string(text), tasks, err
}

func ask(ctx context.Context, program string, args ...string) (string, error) {
	var messages bytes.Buffer
	command := exec.CommandContext(ctx, program, args...)
	command.Stderr = &messages
	answer, err := command.Output()
	if errors.Is(err, exec.ErrNotFound) {
		return "", fmt.Errorf("%s is not on the PATH: run this on the cluster's login node", program)
	} else if err != nil {
		return "", fmt.Errorf("%s failed (%w): %s", program, err, strings.Join(strings.Fields(messages.String()), " "))
	}
	return string(answer), nil
}

// RunTask is one task of an array. It keys each point afresh, since the inputs may have changed while it waited.
func RunTask(ctx context.Context, manifestPath string, task int, ended func(*Outcome)) error {
	var m manifest
	text, err := os.ReadFile(manifestPath)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(text, &m); err != nil {
		return fmt.Errorf("%s: %w", manifestPath, err)
	}
	var mine []Point
	for i := task; i >= 0 && i < len(m.Points); i += max(1, m.Tasks) {
		mine = append(mine, m.Points[i])
	}
	store, err := OpenStore(m.Store, m.Folder)
	if err != nil {
		return err
	}
	for p := range slices.Chunk(mine, 1) { // one at a time, since the job's memory is that of one
		if err := store.Run(ctx, Unfinished(store.Look(p)), runtime.GOMAXPROCS(0), ended); err != nil {
			return err
		}
	}
	return nil
}
