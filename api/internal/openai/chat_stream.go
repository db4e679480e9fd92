package openai

import (
	"slices"

	"github.com/gin-gonic/gin"

	"verbatim/api/internal/wire"
	"verbatim/internal/chat"
)

// chunks writes a stream of completion chunks. It is a wire.StandIn.
type chunks struct {
	context   *gin.Context
	stream    *wire.Stream
	chunk     completion
	withUsage bool
	opening   []any // the choices of the first chunks
	empty     any   // a first choice with no text
}

func newChunks(c *gin.Context, stream *wire.Stream, chunk completion, withUsage bool) *chunks {
	if withUsage {
		chunk.Usage = new(*usage) // null until the last chunk
	}
	return &chunks{context: c, stream: stream, chunk: chunk, withUsage: withUsage}
}

func (w *chunks) Open() {
	if w.stream.Sent() > 0 {
		return
	}
	for _, choice := range w.opening {
		w.send(choice)
	}
}

func (w *chunks) KeepAlive() { w.send(w.empty) }

func (w *chunks) Fail(err *chat.Error) { w.stream.Send("", Envelope(err)) }

func (w *chunks) send(choice any) {
	w.chunk.Choices = append(w.chunk.Choices[:0], choice)
	w.stream.Send("", &w.chunk)
}

// relay sends what choiceOf makes of each event, unless that is nil, and then ends the stream. A keep-alive
// becomes empty content, the one form that every client accepts.
func (w *chunks) relay(reply *chat.Reply, choiceOf func(chat.Event) any) {
	w.Open()
	finished := make([]bool, reply.Choices())
	for event := range reply.Events() {
		switch event.Kind {
		case chat.Done:
			if w.withUsage {
				w.chunk.Choices = []any{}
				w.chunk.Usage = new(usageOf(event.Usage))
				w.stream.Send("", &w.chunk)
			}
			endStream(w.context, w.stream)
			return
		case chat.Failed:
			w.Fail(event.Err)
			return
		case chat.KeepAlive:
			event = chat.Event{Kind: chat.Content, Choice: slices.Index(finished, false)}
		case chat.Finished:
			finished[event.Choice] = true
			if !slices.Contains(finished, false) { // and so in the last chunk, whichever that is
				w.chunk.Timings = TimingsOf(w.context, reply.Usage())
			}
		}
		if choice := choiceOf(event); choice != nil {
			w.send(choice)
		}
	}
}

type chunkChoice struct {
	Index        int             `json:"index"`
	Delta        delta           `json:"delta"`
	Logprobs     *choiceLogprobs `json:"logprobs"`
	FinishReason *string         `json:"finish_reason"`
}

type delta struct {
	Role    string  `json:"role,omitzero"`
	Content *string `json:"content,omitzero"`
	reasoning
	Calls []toolCall `json:"tool_calls,omitzero"`
}

func newChatChunks(c *gin.Context, stream *wire.Stream, model string, choices int, withUsage bool) *chunks {
	w := newChunks(c, stream, newCompletion(c, "chatcmpl-", "chat.completion.chunk", model), withUsage)
	for index := range choices {
		w.opening = append(w.opening, chunkChoice{Index: index, Delta: delta{Role: "assistant", Content: new("")}})
	}
	w.empty = chunkChoice{Delta: delta{Content: new("")}}
	return w
}

func chatStandIn(c *gin.Context, stream *wire.Stream, body wire.Object, model string) wire.StandIn {
	streamed, withUsage := readStreaming(body)
	if !streamed {
		return nil
	}
	return newChatChunks(c, stream, model, max(1, ReadChat(body).Choices), withUsage)
}

func (a chatAPI) chunkChoice(event chat.Event) any {
	choice := chunkChoice{Index: event.Choice}
	switch event.Kind {
	case chat.Content:
		choice.Delta.Content = &event.Text
	case chat.Reasoning:
		choice.Delta.reasoning = a.reasoningOf(event.Text)
	case chat.CallStart:
		choice.Delta.Calls = []toolCall{{Index: &event.Call, ID: event.CallID, Type: "function", Function: function{Name: event.Text}}}
	case chat.Arguments:
		choice.Delta.Calls = []toolCall{{Index: &event.Call, Function: function{Arguments: event.Text}}}
	case chat.Finished:
		choice.FinishReason = new(finishReasons[event.Finish])
	default:
		return nil
	}
	if len(event.Logprobs) > 0 {
		choice.Logprobs = &choiceLogprobs{Content: TokenLogprobs(event.Logprobs)}
	}
	return choice
}
