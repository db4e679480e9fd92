package pool

import (
	"slices"
	"time"
)

// reconcile grants, starts and stops what the states call for. It returns when it must run again if nothing else
// happens, or zero.
//
// Requests are taken in their order of arrival. Only the oldest whose model is absent may start or evict a
// worker, and while all loaded models are too busy to make room for it, later requests wait behind it. So each
// wait ends with work that had begun before it.
func (m *machine) reconcile() (wake time.Time) {
	now := m.now()
	wakeAt := func(moment time.Time) {
		if wake.IsZero() || moment.Before(wake) {
			wake = moment
		}
	}
	m.setServing(ready)
	oldestSeen := false
	m.settle(func(t *Ticket) bool {
		s := t.slot
		switch absent := s.state() == stopped || s.state() == stopping; {
		case s.state() == ready:
			m.grant(t)
			return true
		case absent && now.Before(s.retryAt):
			wakeAt(s.retryAt)
		case absent && !oldestSeen:
			oldestSeen = true
			m.bringIn(s)
		}
		return false
	})
	for _, r := range m.runs {
		if !r.idle() || r.stay < 0 {
			continue
		}
		if expiry := r.lastUsed.Add(r.stay); now.Before(expiry) {
			wakeAt(expiry)
		} else {
			m.stop(r, "idle")
		}
	}
	m.shareCores()
	return wake
}

// setServing puts all workers that serve into the state ready or draining.
func (m *machine) setServing(to state) {
	for _, r := range m.runs {
		if r.serves() {
			r.state = to
		}
	}
}

// bringIn takes the next step towards loading a model that is absent.
func (m *machine) bringIn(s *slot) {
	full := m.MaxLoaded > 0 && len(m.runs) >= m.MaxLoaded
	cramped := s.lackedRoom && s.departures == m.departures && len(m.runs) > 0
	victim := m.leastRecentlyUsed()
	switch {
	case s.run != nil, slices.ContainsFunc(m.runs, (*run).unsettlesPlans):
	case !full && !cramped:
		m.start(s)
	case slices.ContainsFunc(m.runs, func(r *run) bool { return r.state == stopping }): // room is on its way
	case victim != nil:
		m.stop(victim, "room")
	default:
		// Whichever falls idle first will leave. To drain only one could pick the one with the longest reply.
		m.setServing(draining)
	}
}

// unsettlesPlans reports whether another worker would plan with memory that this one is about to take. The
// host's is booked with the plan, but a GPU's is only seen once it is taken.
func (r *run) unsettlesPlans() bool {
	return r.state == planning || r.state == loading && r.usage.GPU > 0
}

// leastRecentlyUsed returns an idle worker, or nil.
func (m *machine) leastRecentlyUsed() (oldest *run) {
	for _, r := range m.runs {
		if r.idle() && (oldest == nil || r.lastUsed.Before(oldest.lastUsed)) {
			oldest = r
		}
	}
	return oldest
}

func (m *machine) start(s *slot) {
	if len(m.runs) == 0 {
		m.room = m.Room()
	}
	room := m.room
	for _, other := range m.runs {
		room.TakenHost += other.usage.Host
		room.TakenGPU += other.usage.GPU
	}
	r := &run{slot: s, state: planning, started: m.now(), lastArrival: m.arrivals, stay: -1, gone: make(chan struct{})}
	if s.Settings.IdleTimeout > 0 {
		r.stay = s.Settings.IdleTimeout
	}
	s.run = r
	s.lackedRoom = false
	s.departures = m.departures
	m.runs = append(m.runs, r)
	r.worker = m.Spawn(s.Settings, room, func(event Event) {
		m.post(func() { m.hear(r, event) })
	})
}

func (m *machine) stop(r *run, reason string) {
	m.Log().Info("unloading a model", "model", r.slot.Settings.Name, "reason", reason)
	r.state = stopping
	r.worker.Stop()
}

// shareCores divides the cores among the workers that are busy. An engine's threads spin while they wait for each
// other, so with more of them than cores all models would crawl.
func (m *machine) shareCores() {
	busy := slices.DeleteFunc(slices.Clone(m.runs), func(r *run) bool { return r.holders == 0 && r.state != loading })
	for i, r := range busy {
		threads := 0
		if len(busy) > 1 {
			threads = max(1, (m.Cores+i)/len(busy)) // these add up to Cores
		}
		if threads != r.threads {
			r.threads = threads
			r.worker.LimitThreads(threads)
		}
	}
}
