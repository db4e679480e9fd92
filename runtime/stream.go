package runtime

import (
	"sync"
	"sync/atomic"
)

// maxBacklog is how many outputs may lie unread before a stream's sequences give up their slots. They resume
// when the reader has caught up, so a stalled reader loses nothing and holds up nobody.
const maxBacklog = 1024

// Stream carries the outputs of the requests that were submitted together. One goroutine reads it, and must
// close it.
type Stream struct {
	scheduler *Scheduler
	ready     chan struct{}
	stopped   []atomic.Bool // by request
	stalled   atomic.Bool
	closed    bool

	mu      sync.Mutex
	outputs []Output
}

// Ready receives when Take may have outputs.
func (s *Stream) Ready() <-chan struct{} { return s.ready }

// Take returns the outputs so far, without waiting. It takes over spare, which may be its last result.
func (s *Stream) Take(spare []Output) []Output {
	s.mu.Lock()
	outputs := s.outputs
	s.outputs = spare[:0]
	wasStalled := s.stalled.Swap(false)
	s.mu.Unlock()
	if wasStalled {
		s.scheduler.wake()
	}
	return outputs
}

// Stop cancels one request, whether it is queued, prefilling or decoding. Outputs on their way may still come.
func (s *Stream) Stop(index int) {
	s.stopped[index].Store(true)
	s.scheduler.wake()
}

// Close cancels all requests and frees the stream's place in the queue.
func (s *Stream) Close() {
	if s.closed {
		return
	}
	s.closed = true
	for index := range s.stopped {
		s.Stop(index)
	}
	s.scheduler.streams.Add(-1)
}

// put never blocks. The reader learns of the output at the next notify.
func (s *Stream) put(output Output) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.outputs = append(s.outputs, output)
	if len(s.outputs) >= maxBacklog {
		s.stalled.Store(true)
	}
}

func signal(channel chan struct{}) {
	select {
	case channel <- struct{}{}:
	default:
	}
}

func (s *Stream) notify() { signal(s.ready) }
