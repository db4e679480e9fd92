package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"syscall"
)

// job is what one side does in a round, on a server of its own.
type job struct {
	side      string
	program   string  // the job is skipped where this is absent
	start     starter // nil where there is no server
	scenarios []scenario
	once      bool // its figures are counts and sizes, which need no repeating
}

// jobs lists all work, with the sides of each comparison next to each other.
func (b *bench) jobs() []job {
	var (
		restart = scenario{"restart", (*session).restart}
		picture = []scenario{{"picture", (*session).picture}}
		memory  = []scenario{{"memory", (*session).memory}}
		// As in commonScenarios, what wants an empty cache comes first, and what wants a full one last.
		all = slices.Concat(commonScenarios[:1], []scenario{{"bare", (*session).alternateWithEmptyCache}},
			commonScenarios[1:], []scenario{{"bare", (*session).alternateWithFullCache}, {"restore", (*session).restore}, restart})
	)
	jobs := []job{
		{side: memoryLimit, scenarios: []scenario{{"bandwidth", (*session).bandwidth}}},
		{
			side: verbatim, program: b.server, start: b.verbatim("--model", b.model, "--cache-dir", b.cacheDir()),
			scenarios: all,
		},
		{side: ollama, program: b.ollamaPath(), start: b.ollama(), scenarios: commonScenarios},
	}
	for _, url := range b.urls {
		jobs = append(jobs, job{side: url, start: b.external(url), scenarios: commonScenarios})
	}
	if len(b.engines) > 0 || slices.Contains(b.only, "engines") {
		jobs = append(jobs, job{verbatim, b.server, b.verbatim(b.engineArgs()...), []scenario{{"engines", (*session).compareEngines}}, false})
	}
	jobs = append(jobs, b.weightsJobs()...)
	jobs = append(jobs, job{verbatim, b.server, b.seeing(b.verbatim), picture, false})
	if b.llamaProgram != "" { // the installed one lacks vector instructions, so its speed says nothing
		jobs = append(jobs, job{llamaServer, b.llamaProgram, b.seeing(b.llamaServer), picture, false})
	}
	return append(jobs,
		job{verbatim, b.server, b.verbatim("--model", b.model, "--parallel", "8"), []scenario{{"eight", (*session).eightStreams}}, false},
		job{unassisted, b.server, b.verbatim("--model", b.model, "--speculate=false"), []scenario{{"schema", (*session).schema}}, false},
		job{verbatim, b.server, b.verbatim("--model", b.model), []scenario{{"front", (*session).front}}, false},
		job{verbatim, b.server, b.verbatim("-m", b.model, "-a", modelName, "-m", b.model, "-a", secondName), []scenario{{"models", (*session).twoModels}}, false},
		job{verbatim, b.server, b.verbatim("--hf", b.realModel), []scenario{{"speculation", (*session).speculation}}, false},
		job{verbatim, b.server, b.verbatim("--model", b.model), memory, true},
		job{llamaServer, b.llamaServerPath(), b.llamaServer("--model", b.model), memory, true},
		// Tokens evaluated do not depend on the weights, and this build needs minutes for them on the large model.
		job{llamaServer, b.llamaServerPath(), b.llamaServer("--model", b.miniature), []scenario{{"turns", (*session).turns}}, true},
	)
}

func scenarioNames(jobs []job) []string {
	var names []string
	for _, j := range jobs {
		for _, s := range j.scenarios {
			if !slices.Contains(names, s.name) {
				names = append(names, s.name)
			}
		}
	}
	return names
}

// pick keeps the scenarios asked for, or all. Those that time one stream bring memory's limit along.
func pick(jobs []job, only []string) ([]job, error) {
	known := scenarioNames(jobs)
	for _, name := range only {
		if !slices.Contains(known, name) {
			return nil, fmt.Errorf("--only: there is no scenario %q; there are %v", name, known)
		}
	}
	if len(only) == 0 {
		return jobs, nil
	}
	if slices.Contains(only, "write") || slices.Contains(only, "full") {
		only = append(slices.Clip(only), "bandwidth")
	}
	var picked []job
	for _, j := range jobs {
		j.scenarios = slices.DeleteFunc(slices.Clone(j.scenarios), func(s scenario) bool { return !slices.Contains(only, s.name) })
		if len(j.scenarios) > 0 {
			picked = append(picked, j)
		}
	}
	return picked, nil
}

// installed drops the jobs whose program is absent, and says so.
func (b *bench) installed(jobs []job) []job {
	told := map[string]bool{}
	return slices.DeleteFunc(jobs, func(j job) bool {
		if _, err := os.Stat(j.program); j.program == "" || err == nil {
			return false
		}
		if !told[j.program] {
			told[j.program] = true
			hint := "make builds it"
			if j.side == ollama || j.side == llamaServer {
				hint = "build/bench-peers.sh installs it"
			}
			fmt.Fprintf(b.results.progress, "skipping %s: there is no %s (%s)\n", j.side, j.program, hint)
		}
		return true
	})
}

// runRounds runs one job at a time, and every other round backwards, so that no side is always first.
func (b *bench) runRounds(ctx context.Context, jobs []job) {
	for round := range b.rounds {
		for _, j := range jobs {
			if ctx.Err() == nil && (round == 0 || !j.once) {
				b.runJob(ctx, j, round)
			}
		}
		slices.Reverse(jobs)
	}
}

func (b *bench) runJob(ctx context.Context, j job, round int) {
	s := &session{bench: b, ctx: ctx, side: j.side, round: round, start: j.start}
	defer os.RemoveAll(b.cacheDir())
	defer s.close()
	succeeded := func(work string, err error) bool {
		switch {
		case err == nil || ctx.Err() != nil:
		case errors.Is(err, errors.ErrUnsupported):
			fmt.Fprintf(b.results.progress, "skipping %s: %v\n", work, err)
		default:
			b.results.fail(j.side, work, round, err)
		}
		return err == nil
	}
	if j.start != nil && !succeeded("start", s.open()) {
		return
	}
	for _, scenario := range j.scenarios {
		s.reseed(scenario.name)
		succeeded(scenario.name, scenario.run(s))
	}
}

func (b *bench) cacheDir() string { return filepath.Join(b.scratch, "cache") }

// flushWrites keeps the writing back of a large file from slowing what is timed next.
func flushWrites() { syscall.Sync() }
