package anthropic

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/gin-gonic/gin"

	"verbatim/api/internal/wire"
	"verbatim/internal/chat"
)

// signature proves nothing, but some clients send back only the thinking that has one.
const signature = "unsigned"

var stopReasons = map[chat.Finish]string{
	chat.EndOfTurn: "end_turn", chat.StopString: "stop_sequence", chat.Length: "max_tokens", chat.ToolCalls: "tool_use",
}

type message struct {
	ID      string  `json:"id"`
	Type    string  `json:"type"`
	Role    string  `json:"role"`
	Model   string  `json:"model"`
	Content []block `json:"content"`
	ending
	Usage *usage `json:"usage"`
}

type ending struct {
	StopReason   *string `json:"stop_reason"`
	StopSequence *string `json:"stop_sequence"`
}

// block is a block of content, or in a stream a piece of one.
type block struct {
	Type      string          `json:"type"`
	Text      *string         `json:"text,omitzero"`
	Thinking  *string         `json:"thinking,omitzero"`
	Signature *string         `json:"signature,omitzero"`
	ID        string          `json:"id,omitzero"`
	Name      string          `json:"name,omitzero"`
	Input     json.RawMessage `json:"input,omitzero"`
	Partial   *string         `json:"partial_json,omitzero"`
}

// event is any event of a stream, or the body of an error.
type event struct {
	Type    string   `json:"type"`
	Message *message `json:"message,omitzero"`
	Index   *int     `json:"index,omitzero"`
	Block   *block   `json:"content_block,omitzero"`
	Delta   any      `json:"delta,omitzero"` // a block or an ending
	Usage   *usage   `json:"usage,omitzero"`
	Error   *failure `json:"error,omitzero"`
}

type failure struct {
	Type    string `json:"type"`
	Message string `json:"message"`
}

// writer builds a message from a reply's events, and sends each step if it has a stream.
type writer struct {
	stream  *wire.Stream
	message message
	open    *block // that is being written, or nil
	text    strings.Builder
}

// newWriter repeats the model's name as the client wrote it: Claude Code drops the thinking of any other when it resumes.
func newWriter(c *gin.Context, body wire.Object, model string) *writer {
	id, _ := wire.Identity(c)
	return &writer{message: message{
		ID: "msg_" + id, Type: "message", Role: "assistant", Model: cmp.Or(wire.ModelName(body), model), Content: []block{}, Usage: &usage{},
	}}
}

func (w *writer) Open() {
	if w.stream != nil && w.stream.Sent() == 0 {
		w.send(event{Type: "message_start", Message: &w.message})
	}
}

func (w *writer) KeepAlive() { w.send(event{Type: "ping"}) }

func (w *writer) Fail(err *chat.Error) {
	if w.stream != nil {
		w.stream.Send("error", envelope(err))
	}
}

func (w *writer) send(e event) {
	if w.stream != nil {
		w.stream.Send(e.Type, &e)
	}
}

// relay reads the reply to its end. Until then all of the prompt counts as uncached, so the total is right.
func (w *writer) relay(reply *chat.Reply) error {
	w.message.Usage = usageOf(reply.Usage())
	reply.Keep()
	w.Open()
	for event := range reply.Events() {
		switch event.Kind {
		case chat.Content:
			w.extend("text", event.Text)
		case chat.Reasoning:
			w.extend("thinking", event.Text)
		case chat.CallStart:
			w.begin(&block{Type: "tool_use", ID: event.CallID, Name: event.Text, Input: json.RawMessage("{}")})
		case chat.Arguments:
			w.text.WriteString(event.Text)
			w.sendDelta(&block{Type: "input_json_delta", Partial: &event.Text})
		case chat.CallEnd:
			w.end()
		case chat.Finished:
			w.end()
			w.message.StopReason = new(stopReasons[event.Finish])
			if event.Finish == chat.StopString {
				w.message.StopSequence = &event.Text
			}
		case chat.KeepAlive:
			w.KeepAlive()
		case chat.Done:
			w.finish(event.Usage)
		case chat.Failed:
			w.Fail(event.Err)
			return event.Err
		}
	}
	return nil
}

func (w *writer) finish(counts chat.Usage) {
	w.message.Usage = usageOf(counts)
	w.send(event{Type: "message_delta", Delta: w.message.ending, Usage: w.message.Usage})
	w.send(event{Type: "message_stop"})
}

// withText returns a block of text or thinking, or a delta of one.
func withText(kind, text string) *block {
	if strings.HasPrefix(kind, "thinking") {
		return &block{Type: kind, Thinking: &text}
	}
	return &block{Type: kind, Text: &text}
}

// extend adds to a text or thinking block.
func (w *writer) extend(kind, text string) {
	if text == "" {
		return
	}
	if w.open == nil || w.open.Type != kind {
		empty := withText(kind, "")
		empty.Signature = empty.Thinking
		w.begin(empty)
	}
	w.text.WriteString(text)
	w.sendDelta(withText(kind+"_delta", text))
}

func (w *writer) begin(b *block) {
	w.end()
	w.open = b
	w.send(event{Type: "content_block_start", Index: new(len(w.message.Content)), Block: b})
}

func (w *writer) sendDelta(delta *block) {
	w.send(event{Type: "content_block_delta", Index: new(len(w.message.Content)), Delta: delta})
}

func (w *writer) end() {
	if w.open == nil {
		return
	}
	switch text := w.text.String(); w.open.Type {
	case "text":
		w.open.Text = &text
	case "thinking":
		w.open.Thinking, w.open.Signature = &text, new(signature)
		w.sendDelta(&block{Type: "signature_delta", Signature: w.open.Signature})
	case "tool_use":
		if input := json.RawMessage(text); json.Valid(input) { // a call that was cut off keeps its empty input
			w.open.Input = input
		}
	}
	w.send(event{Type: "content_block_stop", Index: new(len(w.message.Content))})
	w.message.Content = append(w.message.Content, *w.open)
	w.open = nil
	w.text.Reset()
}

// usage leaves cached tokens out of input_tokens, unlike OpenAI's: clients add up the three counts.
type usage struct {
	Input   int `json:"input_tokens"`
	Cached  int `json:"cache_read_input_tokens"`
	Written int `json:"cache_creation_input_tokens"`
	Output  int `json:"output_tokens"`
}

func usageOf(counts chat.Usage) *usage {
	return &usage{Input: counts.Prompt - counts.Cached, Cached: counts.Cached, Output: counts.Completion}
}
