package anthropic

import (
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
	Content []gin.H `json:"content"`
	ending
	Usage gin.H `json:"usage"`
}

type ending struct {
	StopReason   *string `json:"stop_reason"`
	StopSequence *string `json:"stop_sequence"`
}

// writer builds a message from a reply's events, and sends each step if it has a stream.
type writer struct {
	stream  *wire.Stream
	message message
	open    gin.H // the block that is being written, or nil
	text    strings.Builder
}

func newWriter(c *gin.Context, model string) *writer {
	id, _ := wire.Identity(c)
	return &writer{message: message{ID: "msg_" + id, Type: "message", Role: "assistant", Model: model, Content: []gin.H{}, Usage: usageOf(chat.Usage{})}}
}

func (w *writer) Open() {
	if w.stream != nil && w.stream.Sent() == 0 {
		w.send("message_start", gin.H{"message": w.message})
	}
}

func (w *writer) KeepAlive() { w.send("ping", gin.H{}) }

func (w *writer) Fail(err *chat.Error) { w.send("error", gin.H{"error": errorOf(err)}) }

func (w *writer) send(kind string, event gin.H) {
	if w.stream != nil {
		event["type"] = kind
		w.stream.Send(kind, event)
	}
}

// relay reads the reply to its end. Until then all of the prompt counts as uncached, so the total is right.
func (w *writer) relay(reply *chat.Reply) error {
	w.message.Usage = usageOf(reply.Usage())
	w.Open()
	for event := range reply.Events() {
		switch event.Kind {
		case chat.Content:
			w.extend("text", event.Text)
		case chat.Reasoning:
			w.extend("thinking", event.Text)
		case chat.CallStart:
			w.begin(gin.H{"type": "tool_use", "id": event.CallID, "name": event.Text, "input": gin.H{}})
		case chat.Arguments:
			w.text.WriteString(event.Text)
			w.sendDelta(gin.H{"type": "input_json_delta", "partial_json": event.Text})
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
			w.message.Usage = usageOf(event.Usage)
			w.send("message_delta", gin.H{"delta": w.message.ending, "usage": w.message.Usage})
			w.send("message_stop", gin.H{})
		case chat.Failed:
			w.Fail(event.Err)
			return event.Err
		}
	}
	return nil
}

// extend adds to a text or thinking block. Each keeps its text in a field that is named like its type.
func (w *writer) extend(kind, text string) {
	if text == "" {
		return
	}
	if w.open["type"] != kind {
		block := gin.H{"type": kind, kind: ""}
		if kind == "thinking" {
			block["signature"] = ""
		}
		w.begin(block)
	}
	w.text.WriteString(text)
	w.sendDelta(gin.H{"type": kind + "_delta", kind: text})
}

func (w *writer) begin(block gin.H) {
	w.end()
	w.open = block
	w.send("content_block_start", gin.H{"index": len(w.message.Content), "content_block": block})
}

func (w *writer) sendDelta(delta gin.H) {
	w.send("content_block_delta", gin.H{"index": len(w.message.Content), "delta": delta})
}

func (w *writer) end() {
	switch text := w.text.String(); w.open["type"] {
	case nil:
		return
	case "text":
		w.open["text"] = text
	case "thinking":
		w.open["thinking"], w.open["signature"] = text, signature
		w.sendDelta(gin.H{"type": "signature_delta", "signature": signature})
	case "tool_use":
		if input := json.RawMessage(text); json.Valid(input) { // a call that was cut off keeps its empty input
			w.open["input"] = input
		}
	}
	w.send("content_block_stop", gin.H{"index": len(w.message.Content)})
	w.message.Content = append(w.message.Content, w.open)
	w.open = nil
	w.text.Reset()
}

// usageOf leaves cached tokens out of input_tokens, unlike OpenAI: clients add up the three counts.
func usageOf(usage chat.Usage) gin.H {
	return gin.H{
		"input_tokens": usage.Prompt - usage.Cached, "cache_read_input_tokens": usage.Cached, "cache_creation_input_tokens": 0,
		"output_tokens": usage.Completion,
	}
}
