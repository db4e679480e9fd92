package e2e

import (
	"bufio"
	"bytes"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"
)

// swapSoak is a crowd of clients of three models, of which two fit, while workers are killed.
type swapSoak struct {
	*server
	begun, right, failed atomic.Int64

	mu    sync.Mutex
	kills []kill
}

type kill struct {
	model string
	at    time.Time // just after the signal was sent
}

func TestSoakOfSeveralModelsWithKills(t *testing.T) {
	skipIfShort(t, "the soak")
	needProc(t)
	crowd := &swapSoak{server: startFolder(t, writeCompass(t), "--models-max", "2", "--ctx-size", "512", "--cache-ram", "4", "--cache-dir", t.TempDir(), "--cache-disk", "8")}
	var heaps, descriptors, goroutines []int
	for round := range int64(soakRounds) {
		crowd.round(t, (round+1)*soakRequests/soakRounds)
		for model := range compass { // so that two are loaded, and none has failed
			crowd.expectCompass(t, model)
		}
		crowd.get(t, "/health").ok(t)
		eventually(t, "two workers and their sockets are left", func() bool { return len(crowd.children()) == 2 && len(crowd.sockets()) == 2 })
		heaps = append(heaps, crowd.liveHeap(t))
		descriptors = append(descriptors, crowd.leastOf(t, crowd.openFiles))
		goroutines = append(goroutines, crowd.leastOf(t, func() int { return crowd.metric(t, "go_goroutines") }))
	}
	loads := strings.Count(crowd.log(), "model loaded")
	t.Logf("%d right, %d failed at one of %d kills, %d loads", crowd.right.Load(), crowd.failed.Load(), len(crowd.kills), loads)
	t.Logf("the front after each round: %v bytes of heap, %v descriptors, %v goroutines", heaps, descriptors, goroutines)
	equal(t, "the requests accounted for", crowd.right.Load()+crowd.failed.Load(), soakRequests)
	if crowd.failed.Load() == 0 || loads < 2*len(crowd.kills) {
		t.Error("the soak was too gentle")
	}
	const last = soakRounds - 1
	if heaps[last]-heaps[0] > 1<<20 || descriptors[last] > descriptors[0] || goroutines[last] > goroutines[0]+2 {
		t.Error("the front has grown")
	}
	crowd.stop(t)
	equal(t, "the sockets left", len(crowd.sockets()), 0)
}

func (s *swapSoak) openFiles() int {
	files, _ := os.ReadDir(fmt.Sprintf("/proc/%d/fd", s.command.Process.Pid))
	return len(files)
}

// leastOf measures several times, since connections take a moment to close.
func (s *swapSoak) leastOf(t *testing.T, measure func() int) int {
	t.Helper()
	var samples []int
	for range 20 {
		httpClient.CloseIdleConnections()
		time.Sleep(20 * time.Millisecond)
		samples = append(samples, measure())
	}
	return slices.Min(samples)
}

func (s *swapSoak) round(t *testing.T, until int64) {
	var clients sync.WaitGroup
	for range soakClients {
		clients.Go(func() {
			for number := s.begun.Add(1); number <= until && !t.Failed(); number = s.begun.Add(1) {
				s.play(t, rand.New(rand.NewPCG(uint64(number), 1)))
			}
		})
	}
	clients.Wait()
	s.begun.Store(until)
	if t.Failed() {
		t.FailNow()
	}
}

func (s *swapSoak) play(t *testing.T, random *rand.Rand) {
	if random.IntN(200) == 0 {
		s.killAny(random)
	}
	model := slices.Sorted(maps.Keys(compass))[random.IntN(len(compass))]
	body := askingOf(model, strings.Repeat("a", random.IntN(60)), object{"stream": random.IntN(2) == 0})
	want := compass[model]
	if random.IntN(10) == 0 {
		body, want = merged(body, asking("SING"), object{"max_tokens": 50}), strings.Repeat("la ", 50)
	}
	sent := time.Now()
	said, told, err := s.ask(t, body)
	switch {
	case err != nil:
		t.Errorf("%s gave neither a reply nor an error: %v", model, err)
	case told == "" && said == want:
		s.right.Add(1)
	case told != "" && s.killedSince(model, sent):
		s.failed.Add(1)
	default:
		t.Errorf("%s said %q, with the error %q", model, said, told)
	}
}

// ask returns the reply, or the error that the server told.
func (s *swapSoak) ask(t *testing.T, body object) (said, told string, err error) {
	r, err := s.try(t.Context(), http.MethodPost, chatRoute, body)
	if err != nil {
		return "", "", err
	}
	if r.Status != http.StatusOK || body["stream"] != true {
		whole, err := decodeDocument(r.Body)
		return whole.text("choices.0.message.content"), whole.text("error.message"), err
	}
	events, err := (&eventStream{lines: bufio.NewReader(bytes.NewReader(r.Body))}).readAll()
	if err != nil || len(events) == 0 {
		return "", "", fmt.Errorf("%d events: %w", len(events), err)
	}
	if last, _ := decodeDocument([]byte(events[len(events)-1].Data)); last.has("error") {
		return "", last.text("error.message"), nil
	}
	reply, err := collectChat(events)
	if err != nil {
		return "", "", err
	}
	return reply.content(), "", nil
}

// killAny holds the lock until the kill is on record, since its errors may come at once.
func (s *swapSoak) killAny(random *rand.Rand) {
	workers := s.children()
	if len(workers) == 0 {
		return
	}
	pid := workers[random.IntN(len(workers))]
	s.mu.Lock()
	defer s.mu.Unlock()
	if model := modelOf(pid); model != "" && syscall.Kill(pid, syscall.SIGKILL) == nil {
		s.kills = append(s.kills, kill{model, time.Now()})
	}
}

func (s *swapSoak) killedSince(model string, sent time.Time) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.ContainsFunc(s.kills, func(k kill) bool { return k.model == model && k.at.After(sent) })
}
