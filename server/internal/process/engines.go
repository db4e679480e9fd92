package process

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"verbatim/internal/config"
	"verbatim/server/internal/pool"
)

// An engine is a worker program that was built against one llama.cpp: this program itself, or the one that
// `make engine` has put beside it.
type engine struct {
	added string // its path; empty for this program
}

// addedProgram is found once, since the system forgets a program's path when an upgrade replaces its file.
var addedProgram = func() string {
	path, err := os.Executable()
	if err == nil {
		path, err = filepath.EvalSymlinks(path)
	}
	if err != nil {
		return ""
	}
	return filepath.Join(filepath.Dir(path), "engine", "server")
}()

// enginesFor returns the engines to try, in order.
func enginesFor(settings *config.Model) ([]engine, error) {
	missing := !exists(addedProgram)
	added, own := engine{addedProgram}, engine{}
	switch {
	case settings.Engine == config.AddedEngine && missing:
		return nil, fmt.Errorf("--engine added: there is no %s; `make engine` builds it", addedProgram)
	case settings.Engine == config.AddedEngine:
		return []engine{added}, nil
	// The back ends in a folder were built for the bundled engine, and would crash another.
	case settings.Engine == config.BundledEngine, settings.BackendDir != "", missing:
		return []engine{own}, nil
	default:
		return []engine{added, own}, nil
	}
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func (e engine) command() (*exec.Cmd, error) {
	if e.added == "" {
		return ownProgram()
	}
	return workerCommand(e.added), nil
}

// tryEngines lets an engine give way to the next if it crashes before the model is ready, or refuses the model
// before it has planned it. Planning is a dry run, so by then it has found its devices and understood the file.
func (p *Process) tryEngines(order Order, report func(pool.Event)) pool.Exited {
	engines, err := enginesFor(&order.Settings)
	if err != nil {
		return pool.Exited{Refused: true, Cause: err}
	}
	var failed []ending
	for _, engine := range engines {
		var planned, ready bool
		end := p.run(engine, order, func(event pool.Event) {
			planned = true
			_, ready = event.(pool.Ready)
			if ready && len(failed) > 0 {
				warnOfFallback(p.name, failed[0])
			}
			report(event)
		})
		answered := p.answer != nil
		if answered && len(failed) > 0 && !failed[0].tooNew {
			warnOfFallback(p.name, failed[0])
		}
		if ready || answered || end.NoRoom || end.killed || planned && end.Refused || p.isStopping() {
			return end.Exited
		}
		failed = append(failed, end)
	}
	return explain(failed)
}

// ending is how one worker ended.
type ending struct {
	pool.Exited
	tooNew bool // it refused a model that a later llama.cpp may load
	killed bool // from outside, as for want of memory, which another engine would not mend
}

// explain returns the most telling of the endings of engines that all failed. An engine that knows the model says
// more than one that does not, and either more than one that crashed.
func explain(endings []ending) pool.Exited {
	rank := func(e ending) int {
		switch {
		case e.Refused && !e.tooNew:
			return 0
		case e.Refused:
			return 1
		default:
			return 2
		}
	}
	best := slices.MinFunc(endings, func(a, b ending) int { return cmp.Compare(rank(a), rank(b)) })
	if first := endings[0]; best.Refused && !first.Refused {
		best.Cause = fmt.Errorf("%w; the added engine does not start: %w", best.Cause, first.Cause)
	}
	return best.Exited
}

func warnOfFallback(model string, added ending) {
	slog.Warn("the added engine has failed, so the bundled one is used", "model", model, "cause", added.Cause)
}

// Ask has the first engine that can answer a question do so.
func Ask(order Order) (string, error) {
	exited := make(chan pool.Exited, 1)
	p := Start(order, func(_ *Process, event pool.Event) {
		if exit, ok := event.(pool.Exited); ok {
			exited <- exit
		}
	})
	exit := <-exited
	if p.answer == nil {
		return "", cmp.Or(exit.Cause, errors.New("the engine gave no answer"))
	}
	return *p.answer, nil
}
