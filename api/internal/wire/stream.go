package wire

import (
	"bytes"
	"fmt"
	"net/http"

	"github.com/gin-gonic/gin"

	"verbatim/internal/serving"
)

// Framing is how the events of a stream are told apart.
type Framing int

// The framings.
const (
	// SSE is server-sent events with no id, retry or comment lines, since each of those breaks some client.
	SSE Framing = iota
	// NDJSON is a line of JSON for each event.
	NDJSON
)

// ContentType is that of a stream in this framing.
func (f Framing) ContentType() string {
	if f == NDJSON {
		return "application/x-ndjson"
	}
	return "text/event-stream; charset=utf-8"
}

// ending is what follows each event, and stands nowhere else.
func (f Framing) ending() []byte {
	if f == NDJSON {
		return []byte("\n")
	}
	return []byte("\n\n")
}

// Stream writes events, each whole and at once. The 200 and the headers leave with the first. After a failed write
// it does nothing; the request's context is then cancelled, which ends the reply.
type Stream struct {
	context *gin.Context
	framing Framing
	frame   []byte
	sent    int
	broken  bool
}

type streamKey struct{}

// StreamOf returns the request's one stream, which the front may have begun.
func StreamOf(c *gin.Context, framing Framing) *Stream {
	if known, found := c.Get(streamKey{}); found {
		return known.(*Stream)
	}
	handoff, _ := serving.HandoffIn(c.Request.Context())
	s := &Stream{context: c, framing: framing, sent: handoff.Events}
	c.Set(streamKey{}, s)
	return s
}

// Sent counts the client's events so far, whoever wrote them.
func (s *Stream) Sent() int { return s.sent }

// Send sends a value as JSON, under an event name unless that is empty.
func (s *Stream) Send(name string, value any) { s.SendLine(name, Encode(value)) }

// SendLine sends data that has no line break.
func (s *Stream) SendLine(name string, data []byte) {
	s.frame = s.frame[:0]
	if name != "" {
		s.frame = fmt.Appendf(s.frame, "event: %s\n", name)
	}
	if s.framing == SSE {
		s.frame = append(s.frame, "data: "...)
	}
	s.frame = append(s.frame, data...)
	s.frame = append(s.frame, s.framing.ending()...)
	s.write(s.frame, 1)
}

// Relay sends the whole events with which another stream's bytes begin, and returns their length.
func (s *Stream) Relay(received []byte) int {
	ending := s.framing.ending()
	last := bytes.LastIndex(received, ending)
	if last < 0 {
		return 0
	}
	whole := received[:last+len(ending)]
	s.write(whole, bytes.Count(whole, ending))
	return len(whole)
}

func (s *Stream) write(frames []byte, events int) {
	s.sent += events
	if s.broken {
		return
	}
	c := s.context
	if !c.Writer.Written() {
		c.Header("Content-Type", s.framing.ContentType())
		c.Header("Cache-Control", "no-cache")
		c.Header("X-Accel-Buffering", "no") // or nginx holds the events back
		c.Status(http.StatusOK)
	}
	_, err := Client(c).Write(frames)
	s.broken = err != nil
	c.Writer.Flush()
}
