package process

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"verbatim/internal/config"
	"verbatim/runtime"
	"verbatim/server/internal/pool"
)

// stopTimeout is how long a worker may take to save its cache before it is taken to hang.
const stopTimeout = 5 * time.Minute

// Process is a worker, as the front sees it. It implements pool.Worker, and is safe for concurrent use.
type Process struct {
	name, socket string

	// gone is closed once the exit has been reported. Ending and answer may be read from then on.
	gone   chan struct{}
	ending string
	answer *string

	mu      sync.Mutex
	control Control
	system  *os.Process   // nil until one has been started
	changed chan struct{} // tells system's sender of controls

	statsMu sync.Mutex // held while the worker is asked, so that counts never go back
	stats   runtime.Stats
}

// Start runs a worker, and fills in the order's socket. It calls listen from another goroutine.
func Start(order Order, listen func(*Process, pool.Event)) *Process {
	p := &Process{name: order.Settings.Name, gone: make(chan struct{})}
	report := func(event pool.Event) { listen(p, event) }
	var err error
	if order.Question == nil {
		p.socket, err = newSocketPath()
	}
	order.Socket = p.socket
	go func() {
		exit := notStarted(err)
		if err == nil {
			exit = p.tryEngines(order, report)
		}
		if p.socket != "" {
			_ = os.RemoveAll(filepath.Dir(p.socket)) // the worker may have done so
		}
		report(exit)
		close(p.gone)
	}()
	return p
}

func notStarted(cause error) pool.Exited {
	return pool.Exited{Cause: fmt.Errorf("its process could not be started: %w", cause)}
}

// run returns when the worker has ended.
func (p *Process) run(engine engine, order Order, report func(pool.Event)) ending {
	command, err := engine.command()
	if err != nil {
		return ending{Exited: notStarted(err)}
	}
	notices, workersEnd, err := os.Pipe()
	if err != nil {
		return ending{Exited: notStarted(err)}
	}
	defer notices.Close()
	log := &crashLog{out: os.Stderr}
	command.Args = []string{os.Args[0], config.WorkerFlag, p.name} // the name is only for ps
	command.Env = workerEnvironment()
	command.Stdout = os.Stderr // the worker logs there, and so only crashes pass through this process
	command.Stderr = log
	command.ExtraFiles = []*os.File{workersEnd}
	command.WaitDelay = time.Second // for a child of the worker's that holds its output open
	controls, err := command.StdinPipe()
	if err == nil {
		err = command.Start()
	}
	_ = workersEnd.Close()
	if err != nil {
		return ending{Exited: notStarted(err)}
	}
	changed, ended := make(chan struct{}, 1), make(chan struct{})
	defer close(ended)
	p.change(func(*Control) { // which also sends what was wanted before now
		p.system = command.Process
		p.changed = changed
	})
	go p.sendControls(controls, order, changed, ended)

	end := p.readNotices(notices, report)
	_ = command.Wait() // the status is in ProcessState
	p.ending = command.ProcessState.String()
	status, _ := command.ProcessState.Sys().(syscall.WaitStatus)
	end.killed = status.Signal() == syscall.SIGKILL
	if end.Cause == nil {
		end.Cause = errors.New(strings.TrimSuffix(fmt.Sprintf("its process ended (%s): %s", p.ending, log.cause), ": "))
	} else {
		p.ending = end.Cause.Error()
	}
	return end
}

// workerEnvironment leaves out the server's keys and settings, which a worker has no use for.
func workerEnvironment() []string {
	inherited := slices.DeleteFunc(os.Environ(), func(entry string) bool {
		return strings.HasPrefix(entry, "VERBATIM_") || strings.HasPrefix(entry, "HF_TOKEN=")
	})
	// On an abort the engine would attach a debugger, while the requests in flight wait for their error.
	return append(inherited, "GGML_NO_BACKTRACE=1")
}

// newSocketPath makes a folder that only this user can enter. A container may have no writable temporary folder,
// and the usual one may have too long a name.
func newSocketPath() (string, error) {
	const longestPath = 103 // of a socket, on macOS
	const longestRest = len("/verbatim-4294967295/worker")
	var failure error
	for _, parent := range []string{os.TempDir(), "/tmp", "/dev/shm"} {
		if len(parent)+longestRest > longestPath {
			continue
		}
		folder, err := os.MkdirTemp(parent, "verbatim-")
		if err == nil {
			return filepath.Join(folder, "worker"), nil
		}
		failure = cmp.Or(failure, err)
	}
	return "", fmt.Errorf("there is no folder for its socket; TMPDIR names one: %w", failure)
}

// readNotices returns at the end of the pipe, which is the worker's.
func (p *Process) readNotices(pipe io.Reader, report func(pool.Event)) (exit ending) {
	decoder := json.NewDecoder(pipe)
	for {
		var notice Notice
		switch err := decoder.Decode(&notice); {
		case err != nil:
			return exit
		case notice.Planned != nil:
			report(pool.Planned{Usage: *notice.Planned})
		case notice.Ready != nil:
			report(pool.Ready{Loaded: *notice.Ready})
		case notice.Stopped != nil:
			p.statsMu.Lock()
			p.stats = *notice.Stopped
			p.statsMu.Unlock()
		case notice.NoRoom:
			exit.NoRoom = true
		case notice.Answer != nil:
			p.answer = notice.Answer
		default:
			exit = ending{Exited: pool.Exited{Refused: true, Cause: errors.New(notice.Refusal)}, tooNew: notice.TooNew}
		}
	}
}

// sendControls has a goroutine of its own, since a worker that hangs lets its pipe fill up.
func (p *Process) sendControls(pipe io.Writer, order Order, changed, ended <-chan struct{}) {
	encoder := json.NewEncoder(pipe)
	for err := encoder.Encode(order); err == nil; {
		select {
		case <-changed:
		case <-ended:
			return
		}
		p.mu.Lock()
		control := p.control
		p.mu.Unlock()
		err = encoder.Encode(control)
	}
}

func (p *Process) change(edit func(*Control)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	edit(&p.control)
	select {
	case p.changed <- struct{}{}:
	default:
	}
}

// LimitThreads sets the worker's share of the cores. Zero lifts the limit.
func (p *Process) LimitThreads(threads int) { p.change(func(c *Control) { c.Threads = threads }) }

// Abort ends the worker's replies, present and future, with an error.
func (p *Process) Abort() { p.change(func(c *Control) { c.Abort = true }) }

// Stop makes the worker save its cache and exit.
func (p *Process) Stop() {
	p.change(func(c *Control) { c.Stop = true })
	go func() {
		if !p.awaitExit(stopTimeout) {
			p.kill()
		}
	}()
}

func (p *Process) isStopping() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.control.Stop
}

func (p *Process) kill() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.system != nil {
		_ = p.system.Kill() // it may have ended
	}
}

func (p *Process) awaitExit(limit time.Duration) bool {
	select {
	case <-p.gone:
		return true
	case <-time.After(limit):
		return false
	}
}
