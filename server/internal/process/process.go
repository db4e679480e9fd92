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
	system       *os.Process // nil if it could not be started
	changed      chan struct{}

	// gone is closed once the exit has been reported. Ending may be read from then on.
	gone   chan struct{}
	ending string

	mu      sync.Mutex
	control Control

	statsMu sync.Mutex // held while the worker is asked, so that counts never go back
	stats   runtime.Stats
}

// Start runs this program again as a worker, and fills in the order's socket. It calls listen from another goroutine.
func Start(order Order, listen func(*Process, pool.Event)) *Process {
	p := &Process{name: order.Settings.Name, changed: make(chan struct{}, 1), gone: make(chan struct{})}
	report := func(event pool.Event) { listen(p, event) }
	wait, err := p.start(order)
	go func() {
		exit := pool.Exited{Cause: fmt.Errorf("its process could not be started: %w", err)}
		if err == nil {
			exit = wait(report)
		}
		if p.socket != "" {
			_ = os.RemoveAll(filepath.Dir(p.socket)) // the worker may have done so
		}
		report(exit)
		close(p.gone)
	}()
	return p
}

func (p *Process) start(order Order) (wait func(report func(pool.Event)) pool.Exited, err error) {
	if p.socket, err = newSocketPath(); err != nil {
		return nil, err
	}
	order.Socket = p.socket
	command, err := ownProgram()
	if err != nil {
		return nil, err
	}
	notices, workersEnd, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer workersEnd.Close()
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
	if err != nil {
		_ = notices.Close()
		return nil, err
	}
	p.system = command.Process
	go p.sendControls(controls, order)
	return func(report func(pool.Event)) pool.Exited {
		defer notices.Close()
		exit := p.readNotices(notices, report)
		_ = command.Wait() // the status is in ProcessState
		p.ending = command.ProcessState.String()
		if exit.Cause == nil {
			exit.Cause = errors.New(strings.TrimSuffix(fmt.Sprintf("its process ended (%s): %s", p.ending, log.cause), ": "))
		}
		return exit
	}, nil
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
func (p *Process) readNotices(pipe io.Reader, report func(pool.Event)) (exit pool.Exited) {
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
		default:
			exit = pool.Exited{Refused: true, Cause: errors.New(notice.Refusal)}
		}
	}
}

// sendControls has a goroutine of its own, since a worker that hangs lets its pipe fill up.
func (p *Process) sendControls(pipe io.Writer, order Order) {
	encoder := json.NewEncoder(pipe)
	for err := encoder.Encode(order); err == nil; {
		select {
		case <-p.changed:
		case <-p.gone:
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

func (p *Process) kill() {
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
