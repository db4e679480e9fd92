package pool

import (
	"errors"
	"log/slog"
	"slices"
	"testing"
	"time"

	"verbatim/internal/config"
	"verbatim/internal/serving"
	"verbatim/server/internal/budget"
)

// The time that a fake worker takes for each step.
const (
	planTime = 10 * time.Millisecond
	loadTime = 100 * time.Millisecond
	stopTime = 30 * time.Millisecond
)

var (
	errBroken = errors.New("broken weights")
	errKilled = errors.New("killed")
)

// world runs the pool's machine on the test's goroutine, with a clock and workers of its own.
type world struct {
	*machine
	t       *testing.T
	clock   time.Time
	agenda  []appointment
	wake    time.Time
	workers []*fakeWorker // that have not exited
	history []string      // "+name" for each start, "-name" for each stop

	sizes  map[string]int64 // 1 if absent
	broken map[string]bool
	onStop func(*fakeWorker)
}

type appointment struct {
	at time.Time
	do func()
}

func newWorld(t *testing.T, maxLoaded int, memory int64) *world {
	w := &world{t: t, clock: time.Unix(1, 0), sizes: map[string]int64{}, broken: map[string]bool{}, onStop: func(*fakeWorker) {}}
	config := Config{
		Spawn: w.spawn, MaxLoaded: maxLoaded, Cores: 5,
		Room: func() budget.Room { return budget.Room{Budget: memory} },
		Log:  func() *slog.Logger { return slog.New(slog.DiscardHandler) },
	}
	w.machine = newMachine(config, func() time.Time { return w.clock }, func(change func()) bool {
		w.do(change)
		return true
	})
	return w
}

// do is one turn of the pool's goroutine.
func (w *world) do(change func()) {
	change()
	w.wake = w.reconcile()
}

func (w *world) after(delay time.Duration, do func()) {
	at := w.clock.Add(delay)
	i := slices.IndexFunc(w.agenda, func(a appointment) bool { return a.at.After(at) })
	if i < 0 {
		i = len(w.agenda)
	}
	w.agenda = slices.Insert(w.agenda, i, appointment{at, do})
}

// pass lets time go by. The machine is woken only when it has asked to be.
func (w *world) pass(span time.Duration) {
	end := w.clock.Add(span)
	for {
		due := len(w.agenda) > 0 && !w.agenda[0].at.After(end)
		switch {
		case !w.wake.IsZero() && !w.wake.After(end) && (!due || w.wake.Before(w.agenda[0].at)):
			w.clock = w.wake
			w.do(func() {})
		case due:
			next := w.agenda[0]
			w.agenda = w.agenda[1:]
			w.clock = next.at
			next.do()
		default:
			w.clock = end
			return
		}
	}
}

func modelNamed(name string) Model {
	return Model{Key: name, Settings: config.Model{Name: name}, Capacity: 8}
}

func (w *world) ask(model Model, stay *time.Duration) *Ticket {
	t := &Ticket{Done: make(chan struct{}), stay: stay}
	w.do(func() { w.request(t, model) })
	return t
}

func (w *world) finish(t *Ticket) { w.do(func() { w.release(t, t.Worker != nil) }) }

// hold returns a ticket that has been granted.
func (w *world) hold(name string) *Ticket {
	w.t.Helper()
	t := w.ask(modelNamed(name), nil)
	w.pass(time.Second)
	if t.Worker == nil {
		w.t.Fatalf("%s was not granted: %v", name, t.Err)
	}
	return t
}

func (w *world) use(names ...string) {
	w.t.Helper()
	for _, name := range names {
		w.finish(w.hold(name))
	}
}

type fakeWorker struct {
	world         *world
	name          string
	report        func(Event)
	memory        int64 // that it has taken
	ready, exited bool
	stopped       bool
	threads       int
}

func (w *world) spawn(settings config.Model, room budget.Room, report func(Event)) Worker {
	f := &fakeWorker{world: w, name: settings.Name, report: report}
	w.workers = append(w.workers, f)
	w.history = append(w.history, "+"+f.name)
	usage := serving.Usage{Host: max(1, w.sizes[f.name])}
	f.step(planTime, func() {
		if room.TakenHost+usage.Host > room.Budget {
			f.exit(Exited{NoRoom: true})
			return
		}
		f.memory = usage.Host
		report(Planned{usage})
		f.step(loadTime, func() {
			if w.broken[f.name] {
				f.exit(Exited{Refused: true, Cause: errBroken})
				return
			}
			f.ready = true
			report(Ready{serving.Loaded{Usage: usage}})
		})
	})
	return f
}

func (f *fakeWorker) step(delay time.Duration, do func()) {
	f.world.after(delay, func() {
		if !f.exited {
			do()
		}
	})
}

func (f *fakeWorker) exit(event Exited) {
	f.exited = true
	f.world.workers = slices.DeleteFunc(f.world.workers, func(other *fakeWorker) bool { return other == f })
	f.report(event)
}

func (f *fakeWorker) kill()                    { f.exit(Exited{Cause: errKilled}) }
func (f *fakeWorker) LimitThreads(threads int) { f.threads = threads }
func (f *fakeWorker) Abort()                   {}

func (f *fakeWorker) Stop() {
	f.world.onStop(f)
	f.stopped = true
	f.world.history = append(f.world.history, "-"+f.name)
	f.step(stopTime, func() { f.exit(Exited{Cause: errors.New("exit status 0")}) })
}
