package pool

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"verbatim/internal/chat"
	"verbatim/internal/serving"
	"verbatim/server/internal/budget"
)

// After one failure a model starts again at once. Each further one in a row doubles the wait, within these bounds.
const (
	firstBackOff   = 250 * time.Millisecond
	longestBackOff = 30 * time.Second
)

// state is where a model's worker is in its life. Any state can end in stopped, since a process can die.
type state int

const (
	stopped  state = iota // there is no worker
	planning              // it is finding out whether it has room
	loading
	ready
	draining // it is ready, but new requests wait, because an earlier one needs room
	stopping // it is saving its cache
)

// slot is a model that has been asked for.
type slot struct {
	Model
	run    *run // nil while it is stopped
	loaded serving.Loaded

	// lackedRoom tells that its last worker found no room, and departures how many had left before it was started.
	lackedRoom bool
	departures int

	fault   error // of its last worker, until another is ready
	refused bool  // fault is that worker's reason for not loading
	streak  int   // failures since a request was last served
	retryAt time.Time

	loads, failures int
}

func (s *slot) state() state {
	if s.run == nil {
		return stopped
	}
	return s.run.state
}

// run is one life of a worker.
type run struct {
	slot    *slot
	worker  Worker
	state   state
	started time.Time
	// lastArrival is the newest ticket at its start. Only those up to it fail if it dies while loading.
	lastArrival uint64
	usage       serving.Usage
	threads     int
	holders     int // tickets that were granted and not yet released
	lastUsed    time.Time
	stay        time.Duration // idle; negative for ever
	gone        chan struct{}
}

func (r *run) serves() bool { return r.state == ready || r.state == draining }
func (r *run) idle() bool   { return r.serves() && r.holders == 0 }

// machine holds the pool's states. Each change is followed by reconcile, which acts on them.
type machine struct {
	Config
	now  func() time.Time
	post func(func()) bool

	slots      map[string]*slot
	runs       []*run    // oldest first
	waiting    []*Ticket // oldest first
	arrivals   uint64
	departures int // of workers that had taken memory
	room       budget.Room

	aborted, closed bool
}

func newMachine(config Config, now func() time.Time, post func(func()) bool) *machine {
	return &machine{Config: config, now: now, post: post, slots: map[string]*slot{}}
}

func (m *machine) request(t *Ticket, model Model) {
	s := m.slots[model.Key]
	if s == nil {
		s = &slot{}
		m.slots[model.Key] = s
	}
	s.Model = model
	m.arrivals++
	t.slot = s
	t.arrival = m.arrivals
	switch {
	case m.aborted:
		t.fail(chat.ErrShuttingDown)
	case s.state() == stopped && model.Fault != nil:
		t.fail(cannotLoad(s, model.Fault))
	case s.state() == stopped && s.refused && m.now().Before(s.retryAt):
		t.fail(cannotLoad(s, s.fault))
	case s.state() != ready && m.claims(s) >= s.Capacity: // a ready worker bounds its own queue
		t.fail(chat.ErrBusy)
	default:
		m.waiting = append(m.waiting, t)
	}
}

// LoadError is why a model did not load. To a client it is a *chat.Error.
type LoadError struct {
	Cause  error
	client *chat.Error
}

func (e *LoadError) Error() string { return e.client.Message }
func (e *LoadError) Unwrap() error { return e.client }

func cannotLoad(s *slot, cause error) error {
	message := fmt.Sprintf("The model %s could not be loaded: %v", s.Settings.Name, cause)
	return &LoadError{Cause: cause, client: &chat.Error{Kind: chat.Internal, Message: message}}
}

func (m *machine) waitingFor(s *slot) (count int) {
	for _, t := range m.waiting {
		if t.slot == s {
			count++
		}
	}
	return count
}

func (m *machine) claims(s *slot) int {
	if s.run == nil {
		return m.waitingFor(s)
	}
	return m.waitingFor(s) + s.run.holders
}

// settle takes the tickets out of the queue that decide has granted or failed. It sees them oldest first.
func (m *machine) settle(decide func(*Ticket) (settled bool)) {
	var left []*Ticket
	for _, t := range m.waiting {
		if !decide(t) {
			left = append(left, t)
		}
	}
	m.waiting = left
}

func (m *machine) grant(t *Ticket) {
	r := t.slot.run
	r.holders++
	if t.stay != nil {
		r.stay = *t.stay
	}
	t.run = r
	t.Worker = r.worker
	close(t.Done)
}

func (m *machine) release(t *Ticket, served bool) {
	if t.run == nil {
		m.settle(func(other *Ticket) bool { return other == t })
		return
	}
	t.run.holders--
	t.run.lastUsed = m.now()
	if served && t.run == t.slot.run {
		t.slot.streak = 0
	}
}

func (m *machine) hear(r *run, event Event) {
	switch event := event.(type) {
	case Planned:
		r.usage = event.Usage
		if r.state == planning {
			r.state = loading
		}
	case Ready:
		if r.state == loading {
			m.becomeReady(r, event.Loaded)
		}
	case Exited:
		m.bury(r, event)
	}
}

// becomeReady serves all who wait for the model, even behind one who waits for room: else a swap would be
// paid for each request.
func (m *machine) becomeReady(r *run, loaded serving.Loaded) {
	s := r.slot
	r.state = ready
	r.usage = loaded.Usage
	r.lastUsed = m.now()
	s.loaded = loaded
	s.fault = nil
	s.refused = false
	s.loads++
	m.Log().Info("model loaded", "model", s.Settings.Name, "took", m.now().Sub(r.started).Round(time.Millisecond),
		"context", loaded.ContextSize, "back_end", loaded.BackEnd)
	m.settle(func(t *Ticket) bool {
		if t.slot == s {
			m.grant(t)
		}
		return t.slot == s
	})
}

func (m *machine) bury(r *run, exit Exited) {
	s, was := r.slot, r.state
	s.run = nil
	r.state = stopped
	m.runs = slices.DeleteFunc(m.runs, func(other *run) bool { return other == r })
	close(r.gone)
	if was != planning {
		m.departures++
	}
	if was == stopping {
		return
	}
	if exit.NoRoom {
		s.lackedRoom = true
		return
	}
	s.fault = exit.Cause
	s.refused = exit.Refused
	s.failures++
	s.streak++
	s.retryAt = m.now().Add(backOff(s.streak))
	m.Log().Error("a worker has failed", "model", s.Settings.Name, "cause", exit.Cause)
	if was == ready || was == draining { // those who hold it find out for themselves
		return
	}
	m.settle(func(t *Ticket) bool {
		fails := t.slot == s && (exit.Refused || t.arrival <= r.lastArrival)
		if fails {
			t.fail(cannotLoad(s, exit.Cause))
		}
		return fails
	})
}

func backOff(streak int) time.Duration {
	if streak < 2 {
		return 0
	}
	return min(firstBackOff<<min(streak-2, 16), longestBackOff)
}

func (m *machine) unload(key string) <-chan struct{} {
	s := m.slots[key]
	if s == nil || s.run == nil {
		return nil
	}
	r := s.run
	r.stay = 0
	if r.idle() {
		m.stop(r, "asked")
	}
	if r.state != stopping {
		return nil
	}
	return r.gone
}

func (m *machine) abort() {
	m.aborted = true
	m.settle(func(t *Ticket) bool {
		t.fail(chat.ErrShuttingDown)
		return true
	})
	for _, r := range m.runs {
		r.worker.Abort()
	}
}

func (m *machine) close() {
	m.abort()
	m.closed = true
	for _, r := range m.runs {
		r.state = stopping
		r.worker.Stop()
	}
}

func (m *machine) finished() bool { return m.closed && len(m.runs) == 0 }

func (m *machine) status(key string) Status {
	s := cmp.Or(m.slots[key], &slot{})
	status := Status{Status: serving.Unloaded, Loaded: s.loaded, Waiting: m.waitingFor(s), Loads: s.loads, Failures: s.failures}
	switch r := s.run; {
	case s.fault != nil:
		status.Status = serving.Failed
	case r == nil || r.state == stopping:
	case !r.serves():
		status.Status = serving.Loading
	default:
		status.Status = serving.Ready
		status.Worker = r.worker
		if r.stay >= 0 && r.idle() {
			status.Expires = r.lastUsed.Add(r.stay)
		} else if r.stay >= 0 {
			status.Expires = m.now().Add(r.stay)
		}
	}
	return status
}
