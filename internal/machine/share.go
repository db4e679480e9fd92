package machine

import (
	"math"
	"time"
)

const (
	// shareWindow is how much work is judged at once.
	shareWindow = 250 * time.Millisecond
	// tolerated is the loss, in cores, that a client and the server's own handlers may cause.
	tolerated = 0.3
	// patience is how long a loss must last. On a quiet machine too, threads that wake for a request may share one
	// core for half a second, until the system moves them apart.
	patience = time.Second
	// All cores are tried again after a rest, which doubles while they stay taken.
	firstRest, longestRest = 4 * time.Second, 16 * time.Second
)

// Share finds how many threads have a core to themselves. Threads that wait for each other all stop whenever another
// program displaces one, so fewer are then faster.
type Share struct {
	// These tell the time, and how long the process's threads have run and have waited for a core.
	now             func() time.Time
	running, queued func() time.Duration

	limit int // zero for none
	rest  time.Duration
	retry time.Time

	losing                       time.Duration // the length of the latest windows in a row that had a loss
	worked, missed, queuedBefore time.Duration // of the present window
}

// NewShare returns one without a limit. It never sets one where the system does not tell how long threads wait.
func NewShare() *Share {
	return &Share{now: time.Now, running: runningTime, queued: queuedTime, queuedBefore: queuedTime()}
}

// Limit returns the most threads to use now, or zero for all.
func (s *Share) Limit() int {
	if s.limit > 0 && s.now().After(s.retry) {
		s.limit = 0
		s.losing, s.worked, s.missed = 0, 0, 0
	}
	return s.limit
}

// Watch runs work that keeps so many threads busy.
func (s *Share) Watch(threads int, work func()) {
	start, ran := s.now(), s.running()
	work()
	took := s.now().Sub(start)
	s.worked += took
	s.missed += time.Duration(threads)*took - (s.running() - ran)
	if s.worked >= shareWindow {
		s.judge(threads)
	}
}

// judge needs both signs of a loss: threads also miss time by sleeping, and those that wait may be the handlers'.
func (s *Share) judge(threads int) {
	queued := s.queued()
	lost := float64(min(s.missed, queued-s.queuedBefore)) / float64(s.worked)
	s.losing += s.worked
	s.worked, s.missed, s.queuedBefore = 0, 0, queued
	if lost <= tolerated {
		s.losing = 0
		if s.limit == 0 {
			s.rest = 0
		}
		return
	}
	if s.losing < patience {
		return
	}
	if s.limit == 0 {
		s.rest = min(max(2*s.rest, firstRest), longestRest)
		s.retry = s.now().Add(s.rest)
	}
	s.limit = max(1, threads-int(math.Ceil(lost-tolerated)))
}
