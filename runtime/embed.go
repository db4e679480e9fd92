package runtime

import (
	"context"
	"errors"
	"math"
	"slices"
)

// Embedder is an engine that pools each input into one vector. Only one goroutine uses it.
type Embedder interface {
	// Embed returns the vectors of the first inputs: as many as fit one batch, and at least one.
	Embed(inputs [][]Token) ([][]float32, error)
}

// embedding is a request for vectors on its way through the scheduler.
type embedding struct {
	ctx     context.Context
	inputs  [][]Token
	vectors [][]float32
	ended   chan error // has room for its one value
}

// NewEmbeddingScheduler starts a scheduler that takes Embed instead of Submit. It owns the engine until Close
// returns. Of the settings only MaxQueue and Log apply.
func NewEmbeddingScheduler(embedder Embedder, config Config) (*Scheduler, error) {
	s, err := newScheduler(&pool{Shape: Shape{Slots: 1}}, Config{MaxQueue: config.MaxQueue, Log: config.Log})
	if err != nil {
		return nil, err
	}
	s.embedder = embedder
	go s.run()
	return s, nil
}

// Embed takes a place in the queue, then calls prepare for the inputs, and waits for their vectors. No input
// may be empty.
func (s *Scheduler) Embed(ctx context.Context, prepare func() ([][]Token, error)) ([][]float32, error) {
	if s.embedder == nil {
		return nil, errors.New("the scheduler's engine does not embed")
	}
	if err := s.enqueue(s.takePlace); err != nil {
		return nil, err
	}
	defer s.streams.Add(-1)
	inputs, err := prepare()
	if err != nil || len(inputs) == 0 {
		return nil, err
	}
	e := &embedding{ctx: ctx, inputs: inputs, ended: make(chan error, 1)}
	err = s.enqueue(func() error {
		s.embeddingInbox = append(s.embeddingInbox, e)
		return nil
	})
	if err != nil {
		return nil, err
	}
	select {
	case err := <-e.ended:
		if err != nil {
			return nil, err
		}
		return e.vectors, nil
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

// embedStep runs one batch. Requests take turns, so that a large one starves no other. It returns false if there
// was nothing to do.
func (s *Scheduler) embedStep() bool {
	s.embeddings = slices.DeleteFunc(s.embeddings, func(e *embedding) bool { return e.ctx.Err() != nil })
	if len(s.embeddings) == 0 {
		return false
	}
	e := s.embeddings[0]
	s.embeddings = slices.Delete(s.embeddings, 0, 1)
	batch, err := s.embedder.Embed(e.inputs[len(e.vectors):])
	if slices.ContainsFunc(batch, hasNonFinite) {
		erase(s.embedder)
		err = errNotFinite
	}
	e.vectors = append(e.vectors, batch...)
	if err != nil || len(e.vectors) == len(e.inputs) {
		e.ended <- err
		return true
	}
	s.receive() // first, so that those who came during this batch have the next turn
	s.embeddings = append(s.embeddings, e)
	return true
}

func hasNonFinite(vector []float32) bool {
	return !belowInfinity(vector) || slices.Contains(vector, float32(math.Inf(-1)))
}
