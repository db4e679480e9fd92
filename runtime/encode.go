package runtime

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"verbatim/internal/vision"
)

// encodings keeps those that were used last, so that a picture which comes again after other text is only read.
type encodings struct {
	*simplelru.LRU[vision.Key, vision.Encoding]
	bytes, limit int64
}

func newEncodings(limit int64) *encodings {
	e := &encodings{limit: limit}
	forget := func(_ vision.Key, encoding vision.Encoding) { e.bytes -= bytesOf(encoding) }
	e.LRU, _ = simplelru.NewLRU(math.MaxInt32, forget) // the size is valid
	return e
}

// keep holds on to the newest, whatever its size.
func (e *encodings) keep(key vision.Key, encoding vision.Encoding) {
	e.Add(key, encoding)
	e.bytes += bytesOf(encoding)
	for e.bytes > e.limit && e.Len() > 1 {
		e.RemoveOldest()
	}
}

func bytesOf(encoding vision.Encoding) (bytes int64) {
	for _, rows := range encoding {
		bytes += 4 * int64(len(rows))
	}
	return bytes
}

// supplyEncodings hands running sequences the pictures that they await, where those are known.
func (s *Scheduler) supplyEncodings() {
	for _, q := range s.running {
		if picture := q.awaited(); picture != nil {
			q.encoding, _ = s.encodings.Get(picture.Key)
			q.encodingKey = picture.Key
		} else if q.nextTile() == nil {
			q.encoding = nil
		}
	}
}

// encodeNext encodes the picture of the sequence whose last turn at that was longest ago. It returns false if none
// awaits one.
func (s *Scheduler) encodeNext() bool {
	s.supplyEncodings()
	var next *sequence
	for _, q := range s.running {
		if !q.isOver() && q.awaited() != nil && (next == nil || q.lastEncoded < next.lastEncoded) {
			next = q
		}
	}
	if next == nil {
		return false
	}
	next.lastEncoded = s.steps
	picture := next.awaited()
	encoding, err := picture.Encode(s.pauses(picture.Key))
	if err == nil && slices.ContainsFunc(encoding, hasNonFinite) {
		err = errors.New("the projector computed a value that is not a finite number; its file may be damaged")
	}
	if err == nil {
		s.stats.Encoded++
		s.encodings.keep(picture.Key, encoding)
		s.supplyEncodings()
	} else if !errors.Is(err, vision.ErrStopped) && !next.isOver() {
		s.config.Log.Error("a picture could not be encoded", "error", err)
		next.fail(fmt.Errorf("a picture could not be encoded: %w", err))
		next.stream.notify()
	}
	return true
}

// pauses returns what an encoding calls between its operations. Steps run inside those calls, on the same thread, so
// that the projector's workers and the model's never compete for cores. The encoding gets at least half of the time.
func (s *Scheduler) pauses(key vision.Key) func() bool {
	due := s.now().Add(pause)
	wanted := true
	shows := func(q *sequence) bool {
		return !q.isOver() && slices.ContainsFunc(q.Pictures, func(p *vision.Picture) bool { return p.Key == key })
	}
	return func() bool {
		if began := s.now(); wanted && !began.Before(due) {
			open := s.receive()
			s.step()
			wanted = open && (slices.ContainsFunc(s.running, shows) || slices.ContainsFunc(s.waiting, shows))
			ended := s.now()
			due = ended.Add(max(pause, ended.Sub(began)))
		}
		return wanted
	}
}
