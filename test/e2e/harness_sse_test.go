package e2e

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"
)

// sseEvent is one server-sent event. Its name may be empty.
type sseEvent struct{ Name, Data string }

func (e sseEvent) json(t testing.TB) document {
	t.Helper()
	return parseJSON(t, []byte(e.Data))
}

// eventStream reads the one form of events that every client accepts, and fails on any other.
type eventStream struct {
	lines *bufio.Reader
	body  io.Closer
}

var (
	sseOpening = regexp.MustCompile(`^(?:event: ([\w.]+)\n)?data: \S`)
	// lineBreaks are where Python's str.splitlines cuts, and with it some clients.
	lineBreaks = []string{"\n", "\r", "\v", "\f", "\x1c", "\x1d", "\x1e", "\u0085", "\u2028", "\u2029"}
)

// tryStream is stream for any goroutine. The caller closes the stream.
func (s *server) tryStream(ctx context.Context, path string, body any, headers ...string) (*eventStream, error) {
	request, err := s.newRequest(ctx, http.MethodPost, path, body, headers...)
	if err != nil {
		return nil, err
	}
	answer, err := s.client.Do(request)
	if err != nil {
		return nil, err
	}
	if kind := answer.Header.Get("Content-Type"); answer.StatusCode != http.StatusOK || !strings.HasPrefix(kind, "text/event-stream") {
		defer answer.Body.Close()
		content, _ := io.ReadAll(answer.Body) // only for the message
		return nil, fmt.Errorf("got %d (%s), want a stream: %.600s", answer.StatusCode, kind, content)
	}
	return &eventStream{lines: bufio.NewReader(answer.Body), body: answer.Body}, nil
}

// stream posts a body that asks for a stream, and returns once the headers are in.
func (s *server) stream(t testing.TB, path string, body any, headers ...string) *eventStream {
	t.Helper()
	events, err := s.tryStream(t.Context(), path, body, headers...)
	must(t, err)
	t.Cleanup(events.close)
	return events
}

// close disconnects, if the stream has not ended.
func (e *eventStream) close() { _ = e.body.Close() }

// read returns the next event, or io.EOF at a clean end.
func (e *eventStream) read() (sseEvent, error) {
	var frame string
	for !strings.HasSuffix(frame, "\n\n") {
		line, err := e.lines.ReadString('\n')
		frame += line
		if errors.Is(err, io.EOF) && frame != "" {
			return sseEvent{}, fmt.Errorf("the stream ends inside an event: %.600q", frame)
		} else if err != nil {
			return sseEvent{}, err
		}
	}
	if opening := sseOpening.FindStringSubmatch(frame); opening != nil && utf8.ValidString(frame) {
		data := frame[len(opening[0])-1 : len(frame)-2]
		if !slices.ContainsFunc(lineBreaks, func(mark string) bool { return strings.Contains(data, mark) }) {
			return sseEvent{Name: opening[1], Data: data}, nil
		}
	}
	return sseEvent{}, fmt.Errorf("a malformed event: %.600q", frame)
}

// next returns an event that must come.
func (e *eventStream) next(t testing.TB) sseEvent {
	t.Helper()
	event, err := e.read()
	must(t, err)
	return event
}

func (e *eventStream) readAll() (events []sseEvent, err error) {
	for {
		event, err := e.read()
		if errors.Is(err, io.EOF) {
			return events, nil
		} else if err != nil {
			return events, err
		}
		events = append(events, event)
	}
}

// rest returns the events up to a clean end.
func (e *eventStream) rest(t testing.TB) []sseEvent {
	t.Helper()
	events, err := e.readAll()
	must(t, err)
	return events
}
