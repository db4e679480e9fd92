package pool

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"verbatim/internal/chat"
	"verbatim/internal/serving"
)

func (w *world) expect(history string) {
	w.t.Helper()
	if got := strings.Join(w.history, " "); got != history {
		w.t.Fatalf("the starts and stops are %q, want %q", got, history)
	}
}

func TestTheLeastRecentlyUsedIdleModelLeaves(t *testing.T) {
	w := newWorld(t, 3, 100)
	w.hold("busy")
	w.use("a", "b", "a", "c")
	w.expect("+busy +a +b -b +c")
}

func TestOnlyAsManyLeaveAsMemoryNeeds(t *testing.T) {
	w := newWorld(t, 0, 10)
	w.sizes = map[string]int64{"a": 3, "b": 3, "c": 3, "large": 7}
	w.use("a", "b", "c", "large")
	w.expect("+a +b +c +large -a +large -b +large")
}

func TestABusyModelDrainsForOneThatWaits(t *testing.T) {
	w := newWorld(t, 1, 100)
	running := w.hold("a")
	other, later := w.ask(modelNamed("b"), nil), w.ask(modelNamed("a"), nil)
	sameSwap := w.ask(modelNamed("b"), nil)
	w.pass(time.Hour)
	if later.Worker != nil {
		t.Fatal("a later request passed one that waits for room")
	}
	w.finish(running)
	w.pass(time.Second)
	if other.Worker == nil || sameSwap.Worker != other.Worker {
		t.Fatal("those who waited for the model were not all served by one worker")
	}
	w.finish(other)
	w.finish(sameSwap)
	w.pass(time.Second)
	w.expect("+a -a +b -b +a")
}

func TestDrainingEndsWhenItsCauseLeaves(t *testing.T) {
	w := newWorld(t, 1, 100)
	w.hold("a")
	other, later := w.ask(modelNamed("b"), nil), w.ask(modelNamed("a"), nil)
	w.finish(other)
	if later.Worker == nil {
		t.Error("the model still drains")
	}
	w.expect("+a")
}

func TestWaitingIsBounded(t *testing.T) {
	w := newWorld(t, 0, 100)
	for i := range 9 {
		if ticket := w.ask(modelNamed("a"), nil); errors.Is(ticket.Err, chat.ErrBusy) != (i == 8) {
			t.Errorf("request %d of a model that takes 8 got %v", i+1, ticket.Err)
		}
	}
}

func TestIdleTimeoutAndStay(t *testing.T) {
	w := newWorld(t, 0, 100)
	model := modelNamed("a")
	model.Settings.IdleTimeout = time.Minute
	for _, c := range []struct {
		stay   *time.Duration
		loaded time.Duration
	}{{nil, time.Minute}, {new(time.Hour), time.Hour}, {nil, time.Minute}} {
		ticket := w.ask(model, c.stay)
		w.pass(2 * time.Hour) // in use, so not idle
		w.finish(ticket)
		w.pass(c.loaded - time.Second)
		before := w.status("a")
		w.pass(2 * time.Second)
		if after := w.status("a"); before.Status != serving.Ready || after.Status != serving.Unloaded {
			t.Errorf("around %v of idleness the model is %s and then %s", c.loaded, before.Status, after.Status)
		}
	}
}

func TestCrashesInARowBackOffUntilARequestIsServed(t *testing.T) {
	w := newWorld(t, 0, 100)
	var waits []time.Duration
	for round := range 12 {
		asked, ticket := w.clock, w.ask(modelNamed("a"), nil)
		for ticket.Worker == nil {
			w.pass(planTime)
		}
		waits = append(waits, w.clock.Sub(asked)-planTime-loadTime)
		if round == 10 {
			w.finish(ticket)
		}
		w.workers[0].kill()
		if status := w.status("a").Status; status != serving.Failed {
			t.Fatalf("a model whose worker has died is %s", status)
		}
	}
	if got, want := fmt.Sprint(waits), "[0s 0s 250ms 500ms 1s 2s 4s 8s 16s 30s 30s 0s]"; got != want {
		t.Errorf("the waits are %s, want %s", got, want)
	}
}

func TestABrokenModelFailsFastAndMayBeMended(t *testing.T) {
	w := newWorld(t, 0, 100)
	w.broken["a"] = true
	for range 2 {
		ticket := w.ask(modelNamed("a"), nil)
		w.pass(planTime + loadTime)
		if failure, ok := errors.AsType[*LoadError](ticket.Err); !ok || !errors.Is(failure.Cause, errBroken) {
			t.Fatalf("got %v", ticket.Err)
		}
	}
	if ticket := w.ask(modelNamed("a"), nil); ticket.Err == nil {
		t.Error("a request waits although the cause is known")
	}
	w.broken["a"] = false
	w.pass(firstBackOff)
	w.use("a")
	w.expect("+a +a +a")
}

func TestADeathWhileLoadingSparesThoseWhoCameLater(t *testing.T) {
	w := newWorld(t, 0, 100)
	first := w.ask(modelNamed("a"), nil)
	w.pass(planTime)
	second := w.ask(modelNamed("a"), nil)
	w.workers[0].kill()
	w.pass(time.Second)
	if first.Err == nil || second.Worker == nil {
		t.Errorf("the first got %v, and the second %v", first.Err, second.Err)
	}
}

func TestBusyModelsShareTheCores(t *testing.T) {
	w := newWorld(t, 0, 100)
	limits := func() string { return fmt.Sprint(w.workers[0].threads, w.workers[1].threads) }
	w.hold("a")
	second := w.hold("b")
	shared := limits()
	w.finish(second)
	if alone := w.workers[0].threads; shared != "2 3" || alone != 0 {
		t.Errorf("of five cores two models get %s, and then one has the limit %d", shared, alone)
	}
}
