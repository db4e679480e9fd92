package pool

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"verbatim/internal/chat"
)

const (
	simulatedClients = 12
	simulatedMemory  = 10
	longestReply     = 200 * time.Millisecond
	// longestWait is for a run without kills. Each other client may be ahead, and need every model to be evicted.
	longestWait = simulatedClients * (longestReply + 5*(stopTime+planTime) + loadTime)
)

// simulation sends random requests, with hang-ups, unloads and kills, to more models than there is room for.
type simulation struct {
	*world
	random  *rand.Rand
	kills   bool
	clients [simulatedClients]client
	served  int
}

type client struct {
	ticket   *Ticket
	model    string
	since    time.Time
	until    time.Time // zero until it is granted
	sawDeath bool      // of its model's worker, while it waited
}

func TestSimulation(t *testing.T) {
	for seed := range uint64(40) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			s := &simulation{world: newWorld(t, int(seed%4), simulatedMemory), random: rand.New(rand.NewPCG(seed, 0)), kills: seed%3 > 0}
			s.sizes = map[string]int64{"a": 1, "b": 3, "c": 5, "d": 9, "e": 2}
			s.broken["e"] = true
			s.onStop = s.checkStop
			for range 6000 {
				s.step()
				s.checkLimits()
			}
			if s.served < 100 {
				t.Errorf("only %d requests were served", s.served)
			}
			s.do(s.close)
			s.pass(time.Second)
			if !s.finished() || len(s.workers)+len(s.waiting) > 0 {
				t.Errorf("after closing, %d workers run and %d requests wait", len(s.workers), len(s.waiting))
			}
		})
	}
}

func (s *simulation) step() {
	s.pass(5 * time.Millisecond)
	for i := range s.clients {
		s.play(&s.clients[i])
	}
	switch dice := s.random.IntN(200); {
	case dice == 0 && s.kills && len(s.workers) > 0:
		victim := s.workers[s.random.IntN(len(s.workers))]
		for i := range s.clients {
			s.clients[i].sawDeath = s.clients[i].sawDeath || s.clients[i].model == victim.name
		}
		victim.kill()
	case dice == 1:
		s.do(func() { s.unload(s.anyModel()) })
	}
}

// anyModel favours the first, whose steady use would starve the others if it could.
func (s *simulation) anyModel() string { return string("aaaaaabbcde"[s.random.IntN(11)]) }

func (s *simulation) play(c *client) {
	switch t := c.ticket; {
	case t == nil:
		*c = client{model: s.anyModel(), since: s.clock}
		model := modelNamed(c.model)
		model.Settings.IdleTimeout = 50 * time.Millisecond * time.Duration(s.random.IntN(2))
		c.ticket = s.ask(model, nil)
	case t.Err != nil:
		s.checkError(c)
		c.ticket = nil
	case t.Worker == nil && !s.kills && s.clock.Sub(c.since) > longestWait:
		s.t.Fatalf("a request for %s has starved", c.model)
	case t.Worker == nil && s.kills && s.random.IntN(300) == 0, t.Worker != nil && !c.until.IsZero() && !s.clock.Before(c.until):
		c.ticket = nil
		s.finish(t)
	case t.Worker != nil && c.until.IsZero():
		if worker := t.Worker.(*fakeWorker); worker.name != c.model || !worker.ready || worker.stopped {
			s.t.Fatalf("a request for %s got %+v", c.model, worker)
		}
		c.until = s.clock.Add(time.Duration(s.random.Int64N(int64(longestReply))))
		s.served++
	}
}

func (s *simulation) checkError(c *client) {
	failure, ofLoad := errors.AsType[*LoadError](c.ticket.Err)
	switch {
	case errors.Is(c.ticket.Err, chat.ErrBusy):
	case ofLoad && errors.Is(failure.Cause, errBroken) && s.broken[c.model]:
	case ofLoad && errors.Is(failure.Cause, errKilled) && c.sawDeath:
	default:
		s.t.Fatalf("a request for %s got %v", c.model, c.ticket.Err)
	}
}

func (s *simulation) isHeld(worker *fakeWorker) bool {
	return slices.ContainsFunc(s.clients[:], func(c client) bool { return c.ticket != nil && c.ticket.Worker == Worker(worker) })
}

func (s *simulation) checkStop(worker *fakeWorker) {
	if !s.closed && (s.isHeld(worker) || !worker.ready || worker.stopped) {
		s.t.Fatalf("%+v was stopped while it was in use, or not ready", worker)
	}
}

func (s *simulation) checkLimits() {
	var memory int64
	names := map[string]bool{}
	busy, threads := 0, 0
	for _, worker := range s.workers {
		memory += worker.memory
		names[worker.name] = true
		if s.isHeld(worker) {
			busy++
			threads += min(s.Cores, cmp.Or(worker.threads, s.Cores))
		}
	}
	if memory > simulatedMemory || len(names) < len(s.workers) || s.MaxLoaded > 0 && len(s.workers) > s.MaxLoaded {
		s.t.Fatalf("%d workers of %d models take %d of memory", len(s.workers), len(names), memory)
	}
	if threads > s.Cores {
		s.t.Fatalf("%d busy workers have %d threads on %d cores", busy, threads, s.Cores)
	}
}
