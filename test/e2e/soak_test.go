package e2e

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"verbatim/internal/testmodel"
)

const (
	soakClients  = 64
	soakRequests = 10_000
	soakRounds   = 4 // the first warms up; after each the server is measured at rest
	soakTopics   = 6
	soakCacheMiB = 8
)

// soak is a crowd of clients, each of which knows the right reply to what it asks.
type soak struct {
	*server
	begun, right, abandoned atomic.Int64
	limit                   int64 // of begun, in this round
}

func soakReply(topic int) (reply testmodel.Reply) {
	mark := string(rune('A' + topic))
	return testmodel.Reply{Trigger: "TOPIC-" + mark, Pieces: []string{mark + " \xf0\x9f", "\x98\x80" + mark + "\xe4", "\xbd\xa0" + mark, mark + "."}}
}

func TestSoak(t *testing.T) {
	skipIfShort(t, "the soak")
	script := testmodel.Script{Replies: append([]testmodel.Reply(nil), loadScript.Replies...)}
	for topic := range soakTopics {
		script.Replies = append(script.Replies, soakReply(topic))
	}
	crowd := &soak{server: startScripted(t, script, "--ctx-size", "512", "--parallel", "8", "--cache-ram", fmt.Sprint(soakCacheMiB))}
	goroutines := crowd.metric(t, "go_goroutines")
	worker := crowd.onlyWorker(t)
	workersGoroutines := worker.metric(t, "go_goroutines")
	var heaps, outside []int
	for range soakRounds {
		crowd.round(t, soakRequests/soakRounds)
		crowd.awaitSequences(t, 0, 0)
		eventually(t, "the goroutines are as few as at the start", func() bool {
			httpClient.CloseIdleConnections()
			return crowd.metric(t, "go_goroutines") <= goroutines+2 && worker.metric(t, "go_goroutines") <= workersGoroutines+2
		})
		heaps = append(heaps, crowd.liveHeap(t)+worker.liveHeap(t)-worker.metric(t, `verbatim_cache_bytes{tier="ram"}`))
		if runtime.GOOS == "linux" && !underRace {
			inGo := worker.metric(t, "go_memstats_sys_bytes") - worker.metric(t, "go_memstats_heap_released_bytes")
			outside = append(outside, worker.metric(t, "process_resident_memory_bytes")-inGo)
		}
		if stored := crowd.metric(t, `verbatim_cache_bytes{tier="ram"}`); stored > soakCacheMiB<<20 {
			t.Errorf("the cache holds %d bytes", stored)
		}
	}
	preempted := crowd.metric(t, "verbatim_preemptions_total")
	t.Logf("%d right, %d abandoned, %d preemptions", crowd.right.Load(), crowd.abandoned.Load(), preempted)
	t.Logf("bytes after each round: %v of heap beside the cache, %v outside Go", heaps, outside)
	equal(t, "the requests accounted for", crowd.right.Load()+crowd.abandoned.Load(), soakRequests)
	if preempted == 0 || crowd.abandoned.Load() == 0 {
		t.Error("the soak was too gentle")
	}
	// The margin is what a leak of 140 bytes a request would take.
	if growth := heaps[soakRounds-1] - heaps[0]; growth > 1<<20 {
		t.Errorf("the heap grew by %d bytes", growth)
	}
	if len(outside) > 0 && outside[soakRounds-1]-outside[0] > 16<<20 {
		t.Errorf("the engine's memory grew: %v", outside)
	}
	crowd.stop(t)
}

// liveHeap returns the least heap over some collections, which its own scrapes bring about.
func (s *server) liveHeap(t *testing.T) int {
	least := math.MaxInt
	collections := func() int { return s.metric(t, "go_gc_duration_seconds_count") }
	for until := collections() + 4; collections() < until; {
		least = min(least, s.metric(t, "go_memstats_heap_alloc_bytes"))
	}
	return least
}

func (s *soak) round(t *testing.T, requests int64) {
	s.begun.Store(s.limit)
	s.limit += requests
	var clients sync.WaitGroup
	for range soakClients {
		clients.Go(func() {
			for number := s.begun.Add(1); number <= s.limit && !t.Failed(); number = s.begun.Add(1) {
				if err := s.request(t.Context(), number); err != nil {
					t.Errorf("request %d: %v", number, err)
				}
			}
		})
	}
	clients.Wait()
	if t.Failed() {
		t.FailNow()
	}
}

// request plays one client. Its number decides what it does.
func (s *soak) request(ctx context.Context, number int64) error {
	random := rand.New(rand.NewPCG(uint64(number), 0))
	topic := soakReply(random.IntN(soakTopics))
	opening := strings.Repeat(string(rune('a'+random.IntN(8))), random.IntN(100)) // which others share
	body := asking(fmt.Sprint(opening, random.IntN(50), topic.Trigger), object{"stream": random.IntN(2) == 0, "n": 1 + random.IntN(8)/7})
	want := strings.Join(topic.Pieces, "")
	switch roll := random.IntN(100); {
	case number%1000 == 1:
		return s.stall(ctx)
	case roll < 3:
		tokens := 100 + random.IntN(200)
		body, want = merged(body, asking(opening+"SING"), object{"max_tokens": tokens}), strings.Repeat("la ", tokens)
	case roll < 8:
		return s.leaveStream(ctx, asking(opening+"SING", streamedWithUsage), random.IntN(8))
	case roll < 13:
		var cancel func()
		ctx, cancel = context.WithTimeout(ctx, time.Duration(random.IntN(100))*time.Millisecond)
		defer cancel()
	}
	reply, err := s.tryChat(ctx, body)
	if errors.Is(err, context.DeadlineExceeded) && ctx.Err() != nil {
		s.abandoned.Add(1)
		return nil
	}
	return s.judge(reply, err, body["n"].(int), want)
}

func (s *soak) judge(reply chatReply, err error, choices int, want string) error {
	if err != nil {
		return err
	}
	if len(reply.Choices) != choices {
		return fmt.Errorf("got %d choices, want %d", len(reply.Choices), choices)
	}
	for _, choice := range reply.Choices {
		if choice.Content != want {
			return fmt.Errorf("got %.100q (%d bytes), want %.100q (%d bytes)", choice.Content, len(choice.Content), want, len(want))
		}
	}
	s.right.Add(1)
	return nil
}

func (s *soak) leaveStream(ctx context.Context, body object, events int) error {
	stream, err := s.tryStream(ctx, chatRoute, body)
	if err != nil {
		return err
	}
	defer stream.close()
	s.abandoned.Add(1)
	for ; events > 0 && err == nil; events-- {
		_, err = stream.read()
	}
	return err
}

// stall reads nothing of a flood until hundreds of others have been served.
func (s *soak) stall(ctx context.Context) error {
	const choices, tokens, others = 8, 400, 900
	stream, err := s.tryStream(ctx, chatRoute, asking("FLOOD", streamedWithUsage, object{"n": choices, "max_tokens": tokens}))
	if err != nil {
		return err
	}
	until, deadline := min(s.begun.Load()+others, s.limit), time.Now().Add(patience/2)
	for s.begun.Load() < until && time.Now().Before(deadline) {
		time.Sleep(10 * time.Millisecond)
	}
	reply, err := stream.collectChat()
	return s.judge(reply, err, choices, strings.Repeat(floodPiece, tokens))
}
