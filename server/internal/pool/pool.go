// Package pool decides which models are loaded. One goroutine owns every worker's state; it never waits for a
// worker or a client.
package pool

import (
	"log/slog"
	"time"

	"verbatim/internal/chat"
	"verbatim/internal/config"
	"verbatim/internal/serving"
	"verbatim/server/internal/budget"
)

// Worker is a model's process. None of its methods blocks.
type Worker interface {
	// LimitThreads sets its share of the cores. Zero lifts the limit.
	LimitThreads(int)
	// Abort ends its replies, present and future, with an error.
	Abort()
	// Stop makes it save its cache and exit, or just exit if it is not ready yet.
	Stop()
}

// Event is news of a worker: one of Planned, Ready and Exited, in that order. Only Exited is sure to come.
type Event any

// Planned tells that a worker has shared out its memory, and begins to load.
type Planned struct{ Usage serving.Usage }

// Ready tells that a worker takes requests.
type Ready struct{ Loaded serving.Loaded }

// Exited tells that a worker's process is gone.
type Exited struct {
	// NoRoom tells that it left because other models have the memory that it needs.
	NoRoom bool
	// Refused tells that Cause is the worker's own reason for not loading, which another try would meet again.
	Refused bool
	Cause   error
}

// Config holds a pool's limits and its ties to the machine.
type Config struct {
	// Spawn starts a worker, which reports from another goroutine, even a failure to start.
	Spawn func(settings config.Model, room budget.Room, report func(Event)) Worker
	// Room returns the budget. It is asked whenever a worker is started while none runs.
	Room      func() budget.Room
	MaxLoaded int // zero for no limit
	Cores     int
	// Log returns the logger of the moment.
	Log func() *slog.Logger
}

// Model is what the pool needs to know of one.
type Model struct {
	Key      string
	Settings config.Model
	// Capacity is how many of its requests may wait or run.
	Capacity int
	// Fault, if not nil, is why no worker should be started for it.
	Fault error
}

// Ticket is a request's claim on a model, from its arrival until Release.
type Ticket struct {
	// Done is closed once Worker or Err is set.
	Done   chan struct{}
	Worker Worker
	Err    error

	// The rest belongs to the pool's goroutine.
	slot    *slot
	run     *run // that it holds
	stay    *time.Duration
	arrival uint64
}

// Status describes one model.
type Status struct {
	Status          serving.Status
	Loaded          serving.Loaded // of its latest worker that was ready
	Expires         time.Time
	Worker          Worker // nil unless it is ready
	Waiting         int
	Loads, Failures int
}

// Pool is safe for concurrent use.
type Pool struct {
	work chan func()
	done chan struct{}

	machine *machine
}

// New starts a pool, in which no model is loaded.
func New(config Config) *Pool {
	p := &Pool{work: make(chan func()), done: make(chan struct{})}
	p.machine = newMachine(config, time.Now, p.post)
	go p.own()
	return p
}

func (p *Pool) own() {
	defer close(p.done)
	alarm := time.NewTimer(0)
	defer alarm.Stop()
	for !p.machine.finished() {
		select {
		case change := <-p.work:
			change()
		case <-alarm.C:
		}
		if wake := p.machine.reconcile(); !wake.IsZero() {
			alarm.Reset(time.Until(wake))
		}
	}
}

// post hands a change to the pool's goroutine, and reports false if that has ended. What is posted later sees it.
func (p *Pool) post(change func()) bool {
	select {
	case p.work <- change:
		return true
	case <-p.done:
		return false
	}
}

// ask is post, and waits until the question has run.
func (p *Pool) ask(question func()) {
	answered := make(chan struct{})
	posted := p.post(func() {
		question()
		close(answered)
	})
	if posted {
		<-answered
	}
}

// Request claims a model. Stay, unless nil, replaces its idle timeout for as long as it is loaded; a negative one
// means for ever.
func (p *Pool) Request(model Model, stay *time.Duration) *Ticket {
	t := &Ticket{Done: make(chan struct{}), stay: stay}
	if !p.post(func() { p.machine.request(t, model) }) {
		t.fail(chat.ErrShuttingDown)
	}
	return t
}

// Release ends a claim, granted or not, once. Served tells that the worker answered it to the end.
func (p *Pool) Release(t *Ticket, served bool) {
	p.post(func() { p.machine.release(t, served) })
}

// Unload has a model leave as soon as it is idle. If that is now, it returns a channel that is closed when the
// model has left, and otherwise nil.
func (p *Pool) Unload(key string) (gone <-chan struct{}) {
	p.ask(func() { gone = p.machine.unload(key) })
	return gone
}

// Status describes models by their keys.
func (p *Pool) Status(keys ...string) []Status {
	statuses := make([]Status, len(keys))
	p.ask(func() {
		for i, key := range keys {
			statuses[i] = p.machine.status(key)
		}
	})
	return statuses
}

// Abort fails all requests, present and future.
func (p *Pool) Abort() { p.post(p.machine.abort) }

// Close is Abort, and waits until every worker has saved its cache and exited.
func (p *Pool) Close() {
	p.post(p.machine.close)
	<-p.done
}

func (t *Ticket) fail(err error) {
	t.Err = err
	close(t.Done)
}
