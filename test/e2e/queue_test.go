package e2e

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"verbatim/internal/testmodel"
)

// floodPiece is so large that floodTokens of it overfill the sockets and the server's own backlog.
var floodPiece = strings.Repeat("flood ", 700)

const floodTokens = 6000

// loadScript answers at once, but for two triggers that it answers for ever.
var loadScript = testmodel.Script{Replies: []testmodel.Reply{
	splitEmoji.Replies[0],
	{Trigger: "SING", Pieces: []string{"la "}, Endless: true},
	{Trigger: "FLOOD", Pieces: []string{floodPiece}, Endless: true},
}}

// startOneSlot serves loadScript with a context that takes minutes to fill.
func startOneSlot(t *testing.T, flags ...string) *server {
	t.Helper()
	return startScripted(t, loadScript, append([]string{"--parallel", "1", "--ctx-size", "131072", "--batch-size", "8"}, flags...)...)
}

// occupy keeps the one slot busy with a whole reply, until the client leaves or the test ends.
func occupy(t *testing.T, s *server) (leave func()) {
	t.Helper()
	ctx, leave := context.WithCancel(t.Context())
	go func() { _, _ = s.try(ctx, http.MethodPost, chatRoute, asking("SING")) }() // it ends by being cancelled
	s.awaitSequences(t, 1, 0)
	return leave
}

func expectGreeting(t *testing.T, stream *eventStream, earlier ...sseEvent) {
	t.Helper()
	reply, err := stream.collectChat(earlier...)
	must(t, err)
	equal(t, "the content", reply.content(), "Hi 😀 你!")
}

func TestFullQueueGivesA429(t *testing.T) {
	t.Parallel()
	s := startOneSlot(t, "--max-queue", "2")
	leave, hello := occupy(t, s), asking("Hello", streamedWithUsage)
	first, second := s.stream(t, chatRoute, hello), s.stream(t, chatRoute, hello)
	for _, body := range []object{hello, asking("Hello")} {
		refused := s.post(t, chatRoute, body)
		equal(t, "code", refused.refusal(t, http.StatusTooManyRequests).text("code"), "rate_limit_exceeded")
		equal(t, "Retry-After", refused.Header.Get("Retry-After"), "1")
	}
	s.get(t, "/health").ok(t)
	s.post(t, "/tokenize", object{"content": "a"}).ok(t)
	leave()
	expectGreeting(t, first)
	expectGreeting(t, second)
	expectGreeting(t, s.stream(t, chatRoute, hello))
}

func TestQueuedStreamGetsKeepAlives(t *testing.T) {
	t.Parallel()
	s := startOneSlot(t, "--sse-keep-alive", "10ms")
	leave := occupy(t, s)
	stream := s.stream(t, chatRoute, asking("Hello", streamedWithUsage))
	events := []sseEvent{stream.next(t)}
	for range 3 {
		events = append(events, stream.next(t))
		equal(t, "a keep-alive's delta", events[len(events)-1].json(t).at("choices.0.delta").String(), `{"content":""}`)
	}
	leave()
	expectGreeting(t, stream, events...)
	conforms(t, "CreateChatCompletionStreamResponse", chatChunks(t, events)...)
}

func TestDisconnectWhileQueued(t *testing.T) {
	t.Parallel()
	s := startOneSlot(t, "--max-queue", "1")
	leave := occupy(t, s)
	for i, streamed := range []bool{true, false} {
		ctx, disconnect := context.WithCancel(t.Context())
		go func() { _, _ = s.tryChat(ctx, asking("SING", object{"stream": streamed})) }() // it ends by being cancelled
		s.awaitSequences(t, 1, 1)
		disconnect()
		s.awaitLog(t, "completion_tokens=0 error=cancelled", i+1)
		s.awaitSequences(t, 1, 0)
	}
	next := s.stream(t, chatRoute, asking("Hello", streamedWithUsage))
	leave()
	expectGreeting(t, next)
}

func TestDisconnectWhileReadingKeepsWhatWasRead(t *testing.T) {
	t.Parallel()
	s, document := startOneSlot(t), strings.Repeat("Some words. ", 10_000)
	evaluated := func() int { return s.metric(t, "verbatim_evaluated_prompt_tokens_total") }
	stream := s.stream(t, chatRoute, asking(document, streamedWithUsage))
	eventually(t, "a part is read", func() bool { return evaluated() > 1000 })
	stream.close()
	s.awaitSequences(t, 0, 0)
	if read := evaluated(); read >= len(document) {
		t.Errorf("all %d tokens were read for nobody", read)
	}
	reply := s.chat(t, asking(document[:900]))
	equal(t, "the next reply", reply.content(), "Hi 😀 你!")
	equal(t, "its cached tokens", reply.cached(), 1+len("user\n")+900)
}

func TestDisconnectWhileWriting(t *testing.T) {
	t.Parallel()
	s := startOneSlot(t, "--max-queue", "0")
	stream := s.stream(t, chatRoute, asking("SING", object{"stream": true, "n": 128}))
	for !strings.Contains(stream.next(t).Data, "la ") {
		continue
	}
	stream.close()
	s.awaitLog(t, "error=cancelled", 1)
	occupy(t, s)()
	s.awaitLog(t, "error=cancelled", 2)
	s.awaitSequences(t, 0, 0)
	equal(t, "the next reply", s.chat(t, asking("Hello")).content(), "Hi 😀 你!")
}

func TestStalledReaderHoldsUpNobodyAndLosesNothing(t *testing.T) {
	t.Parallel()
	s := startOneSlot(t)
	stalled := s.stream(t, chatRoute, asking("FLOOD", streamedWithUsage, object{"max_tokens": floodTokens}))
	eventually(t, "the prompt is read", func() bool { return s.metric(t, "verbatim_evaluated_prompt_tokens_total") > 0 })
	s.awaitSequences(t, 0, 1)
	for i := range 3 {
		equal(t, "another client's reply", s.chatBothWays(t, asking(fmt.Sprint("Hello ", i))).content(), "Hi 😀 你!")
	}
	expectFlood(t, stalled)
}

func expectFlood(t *testing.T, stream *eventStream) {
	t.Helper()
	reply, err := stream.collectChat()
	must(t, err)
	if content := reply.content(); content != strings.Repeat(floodPiece, floodTokens) {
		t.Errorf("the stalled reader got %d bytes, with %d of its %d tokens", len(content), strings.Count(content, floodPiece), floodTokens)
	}
}

func TestNobodyFailsWhenThePoolIsShort(t *testing.T) {
	t.Parallel()
	const clients, tokens = 4, 400
	for _, ram := range []string{"0", "8"} {
		s := startScripted(t, loadScript, "--ctx-size", "512", "--cache-ram", ram)
		reply := s.chatStreamed(t, asking("SING", object{"max_tokens": tokens, "n": clients}))
		for _, choice := range reply.Choices {
			equal(t, "a choice", choice.Content, strings.Repeat("la ", tokens))
		}
		equal(t, "completion_tokens", reply.Usage.integer("completion_tokens"), clients*tokens)
		if s.metric(t, "verbatim_preemptions_total") == 0 {
			t.Error("the pool was never short")
		}
	}
}
