package runtime

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	goruntime "runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"verbatim/runtime/internal/draft"
	"verbatim/runtime/internal/sampling"
	"verbatim/runtime/internal/store"
)

// Errors of Submit and Embed. ErrClosed also fails the sequences that Close ends.
var (
	ErrQueueFull = errors.New("the queue is full")
	ErrClosed    = errors.New("the scheduler is closed")
)

// CacheConfig sizes the tiers below the pool.
type CacheConfig = store.Config

// Config holds a scheduler's settings.
type Config struct {
	// MaxQueue is how many streams may be open beyond one per slot.
	MaxQueue  int
	Speculate bool
	// Draft, if set, is a small model that proposes tokens for Speculate. It has the engine's vocabulary and at least its
	// slots, each of which gets an equal share of its cells.
	Draft Engine
	Cache CacheConfig
	// EncodingBytes bounds the encoded pictures that are kept.
	EncodingBytes int64
	Log           *slog.Logger
}

// Scheduler runs requests on an engine. Its methods are safe for concurrent use.
type Scheduler struct {
	config  Config
	streams atomic.Int64 // places taken in the queue
	woken   chan struct{}
	done    chan struct{}

	mu             sync.Mutex
	inbox          []*sequence
	embeddingInbox []*embedding
	closed         bool
	published      Stats

	// The rest belongs to the decoding goroutine.
	cache        cache
	waiting      []*sequence // oldest first
	running      []*sequence // oldest first
	arrivals     uint64
	steps        uint64
	stats        Stats
	now          func() time.Time
	pacer        pacer
	draftPlanner draft.Planner
	draftModel   *draftModel // nil without one
	workspace    sampling.Workspace
	batch        []Input
	encodings    *encodings
	readTile     bool // in the last step

	embedder   Embedder     // nil for an engine that generates
	embeddings []*embedding // the next to have a turn first
}

// NewScheduler starts a scheduler, which owns the engine until Close returns.
func NewScheduler(engine Engine, config Config) (*Scheduler, error) {
	s, err := newScheduler(newPool(engine), config)
	if err == nil {
		go s.run()
	}
	return s, err
}

func newScheduler(p *pool, config Config) (*Scheduler, error) {
	config.Log = cmp.Or(config.Log, slog.Default())
	s := &Scheduler{config: config, woken: make(chan struct{}, 1), done: make(chan struct{}), now: time.Now}
	if config.Draft != nil {
		if shape := config.Draft.Shape(); shape.Slots < p.Slots || shape.Cells < 2*draft.MaxTokens*shape.Slots {
			return nil, fmt.Errorf("a draft model needs %d slots of %d cells", p.Slots, 2*draft.MaxTokens)
		}
		s.draftModel = newDraftModel(config.Draft, p.Slots)
	}
	tiers, err := store.Open(config.Cache, p.Rewind == RewindAnywhere, config.Log, s.wake)
	if err != nil {
		return nil, err
	}
	s.cache = cache{pool: p, store: tiers}
	s.encodings = newEncodings(config.EncodingBytes)
	return s, nil
}

// Submit queues requests that share one stream, such as the choices of one reply. It does not block.
func (s *Scheduler) Submit(requests ...Request) (*Stream, error) {
	return s.SubmitAfter(func() ([]Request, error) { return requests, nil })
}

// SubmitAfter takes a place in the queue, and only then calls prepare for the requests to Submit.
func (s *Scheduler) SubmitAfter(prepare func() ([]Request, error)) (submitted *Stream, _ error) {
	if err := s.enqueue(s.takePlace); err != nil {
		return nil, err
	}
	defer func() {
		if submitted == nil {
			s.streams.Add(-1)
		}
	}()
	requests, err := prepare()
	if err != nil {
		return nil, err
	}
	stream := &Stream{scheduler: s, ready: make(chan struct{}, 1), stopped: make([]atomic.Bool, len(requests))}
	sequences := make([]*sequence, len(requests))
	for i, request := range requests {
		if len(request.Prompt) == 0 || len(request.Prompt) >= s.cache.Cells || request.MaxTokens < 0 {
			return nil, fmt.Errorf("a prompt of %d tokens and a reply of %d do not suit a pool of %d",
				len(request.Prompt), request.MaxTokens, s.cache.Cells)
		}
		sequences[i] = newSequence(request, stream, i, s.cache.Cells)
		if sequences[i].tiles, err = findTiles(&request); err != nil {
			return nil, err
		}
	}
	err = s.enqueue(func() error {
		s.inbox = append(s.inbox, sequences...)
		return nil
	})
	if err != nil {
		return nil, err
	}
	return stream, nil
}

// enqueue runs add under the lock, unless the scheduler is closed, and wakes the decoding goroutine.
func (s *Scheduler) enqueue(add func() error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return ErrClosed
	}
	defer s.wake()
	return add()
}

// takePlace needs the lock.
func (s *Scheduler) takePlace() error {
	if s.streams.Load() >= int64(s.cache.Slots+s.config.MaxQueue) {
		return ErrQueueFull
	}
	s.streams.Add(1)
	return nil
}

// Close fails what is unfinished and waits until the cache is on disk, if it has a folder.
func (s *Scheduler) Close() {
	s.mu.Lock()
	s.closed = true
	s.mu.Unlock()
	s.wake()
	<-s.done
}

func (s *Scheduler) wake() { signal(s.woken) }

func (s *Scheduler) run() {
	defer close(s.done)
	// The engine counts its caller among its workers, and one thread keeps that worker's caches warm.
	goruntime.LockOSThread()
	for s.receive() {
		stepped := s.step()
		if encoded := s.encodeNext(); !stepped && !encoded && !s.embedStep() {
			<-s.woken
		}
	}
	s.shutDown()
}

// receive moves the inbox to the queue, and reports whether the scheduler is still open.
func (s *Scheduler) receive() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, q := range s.inbox {
		s.arrivals++
		q.arrival = s.arrivals
	}
	s.waiting = append(s.waiting, s.inbox...)
	s.inbox = nil
	s.embeddings = append(s.embeddings, s.embeddingInbox...)
	s.embeddingInbox = nil
	return !s.closed
}

// step plans, decodes and applies one batch. It returns false if there was nothing to do.
func (s *Scheduler) step() bool {
	s.steps++
	s.reap()
	s.admit()
	s.cache.trimCheckpoints(s.config.Cache.RAMBytes)
	s.publish()
	s.cache.store.SetBusy(len(s.running) > 0)
	if len(s.running) == 0 {
		return false
	}
	s.supplyEncodings()
	parts := s.plan()
	if len(parts) == 0 {
		return false
	}
	s.readTile = parts[0].currentTile() != nil
	s.execute(parts)
	return true
}

// reap drops the sequences that are over, and takes the slot of those whose reader has stalled.
func (s *Scheduler) reap() {
	for i := len(s.running) - 1; i >= 0; i-- {
		if q := s.running[i]; q.isOver() {
			s.release(q, q.settled())
			s.endTurn(q.stream)
		} else if q.stream.stalled.Load() {
			s.suspend(q)
		}
	}
	s.waiting = slices.DeleteFunc(s.waiting, (*sequence).isOver)
	if len(s.waiting) == 0 {
		s.cache.store.CancelFetch()
	}
}

// release leaves a sequence's tokens in its slot, as cache.
func (s *Scheduler) release(q *sequence, settled int) {
	q.slot.owner = nil
	q.slot.lastUsed = s.steps
	q.slot.Settled = min(settled, len(q.slot.Tokens))
	q.slot = nil
	q.encoding = nil
	s.running = slices.DeleteFunc(s.running, func(other *sequence) bool { return other == q })
}

// suspend sends a running sequence back to the queue. It resumes from the cache.
func (s *Scheduler) suspend(q *sequence) {
	s.release(q, len(q.tokens))
	s.waiting = insertByArrival(s.waiting, q)
}

func byArrival(a, b *sequence) int { return cmp.Compare(a.arrival, b.arrival) }

func insertByArrival(sequences []*sequence, q *sequence) []*sequence {
	at, _ := slices.BinarySearchFunc(sequences, q, byArrival)
	return slices.Insert(sequences, at, q)
}

func (s *Scheduler) shutDown() {
	s.reap()
	for len(s.running) > 0 {
		s.suspend(s.running[0])
	}
	for _, q := range s.waiting {
		q.fail(ErrClosed)
		q.stream.notify()
	}
	for _, e := range s.embeddings {
		e.ended <- ErrClosed
	}
	for s.config.Cache.Dir != "" && s.cache.evictOldest() {
		s.cache.store.Flush()
	}
	s.cache.store.Close()
}
