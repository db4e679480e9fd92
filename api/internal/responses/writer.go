package responses

import (
	"cmp"
	"maps"

	"github.com/gin-gonic/gin"

	"verbatim/api/internal/openai"
	"verbatim/api/internal/wire"
	"verbatim/internal/chat"
)

// The statuses of a response and of its items.
const (
	inProgress = "in_progress"
	completed  = "completed"
	incomplete = "incomplete"
	failed     = "failed"
)

// failureCodes are those that Codex knows. It retries all but invalid_prompt.
var failureCodes = map[chat.ErrorKind]string{chat.Invalid: "invalid_prompt", chat.TooLong: "invalid_prompt", chat.Busy: "rate_limit_exceeded"}

// writer builds a response from a reply's events, and sends each step if it has a stream.
type writer struct {
	stream   *wire.Stream
	request  *request
	response gin.H // but for its output
	items    []*item
	open     *item // the last of them while it is being written, or nil
}

func newWriter(c *gin.Context, r *request, model string) *writer {
	id, created := wire.Identity(c)
	response := gin.H{
		"id": "resp_" + id, "object": "response", "created_at": created, "model": model,
		"status": inProgress, "error": nil, "incomplete_details": nil,
	}
	maps.Copy(response, r.settings)
	return &writer{request: r, response: response}
}

// snapshot returns the response so far.
func (w *writer) snapshot() gin.H {
	output := make([]gin.H, len(w.items))
	for i, it := range w.items {
		output[i] = it.object()
	}
	w.response["output"] = output
	return w.response
}

func (w *writer) send(kind string, event gin.H) {
	if w.stream != nil {
		event["type"], event["sequence_number"] = kind, w.stream.Sent()
		w.stream.Send(kind, event)
	}
}

func (w *writer) sendResponse(step string) { w.send("response."+step, gin.H{"response": w.snapshot()}) }

func (w *writer) Open() {
	if w.stream != nil && w.stream.Sent() == 0 {
		w.sendResponse("created")
		w.sendResponse(inProgress)
	}
}

// KeepAlive sends an event, since Codex's idle timer counts only those.
func (w *writer) KeepAlive() { w.sendResponse(inProgress) }

// relay reads the reply to its end.
func (w *writer) relay(reply *chat.Reply) error {
	w.Open()
	status := completed
	for event := range reply.Events() {
		switch event.Kind {
		case chat.Content:
			w.extend(messageItem, event)
		case chat.Reasoning:
			w.extend(reasoningItem, event)
		case chat.CallStart:
			w.beginCall(event)
		case chat.Arguments:
			if w.open.kind == customItem {
				event.Text = w.open.input.feed(event.Text)
			}
			w.write(event.Text, nil)
		case chat.CallEnd:
			w.write(w.open.input.flush(), nil)
			w.end(completed)
		case chat.Finished:
			if event.Finish == chat.Length {
				status = incomplete
				w.response["incomplete_details"] = gin.H{"reason": "max_output_tokens"}
			}
			if len(w.items) == 0 { // so that the history shows a turn
				w.begin(&item{kind: messageItem})
			}
			w.leave(status)
		case chat.KeepAlive:
			w.KeepAlive()
		case chat.Done:
			w.response["status"], w.response["usage"] = status, usageOf(event.Usage)
			w.sendResponse(status)
		case chat.Failed:
			w.Fail(event.Err)
			return event.Err
		}
	}
	return nil
}

func (w *writer) Fail(err *chat.Error) {
	if w.open != nil {
		w.open.status = incomplete
	}
	w.response["status"] = failed
	w.response["error"] = gin.H{"code": cmp.Or(failureCodes[err.Kind], "server_error"), "message": err.Message}
	w.sendResponse(failed)
}

// extend adds to a message or to reasoning.
func (w *writer) extend(kind *itemKind, event chat.Event) {
	if w.open == nil || w.open.kind != kind {
		if event.Text == "" {
			return
		}
		w.begin(&item{kind: kind})
	}
	w.write(event.Text, event.Logprobs)
}

func (w *writer) beginCall(event chat.Event) {
	call := &item{kind: functionItem, callID: event.CallID, tool: w.request.declared[event.Text]}
	call.tool.name = cmp.Or(call.tool.name, event.Text)
	if call.tool.custom {
		call.kind = customItem
	}
	w.begin(call)
}

func (w *writer) begin(it *item) {
	w.leave(completed)
	it.id = wire.NewID(it.kind.idPrefix)
	it.index = len(w.items)
	it.status = inProgress
	w.items = append(w.items, it)
	w.open = it
	object := it.object()
	if it.kind.part != "" {
		object["content"] = []any{} // the part has an event of its own
	}
	w.send("response.output_item.added", gin.H{"output_index": it.index, "item": object})
	if it.kind.part != "" {
		w.send("response.content_part.added", it.event("part", it.part()))
	}
}

func (w *writer) write(text string, logprobs []chat.Logprob) {
	if text == "" && len(logprobs) == 0 {
		return
	}
	it := w.open
	it.text.WriteString(text)
	event := it.event("delta", text)
	if it.kind == messageItem {
		it.logprobs = append(it.logprobs, logprobs...)
		event["logprobs"] = openai.TokenLogprobs(logprobs)
	}
	w.send(it.kind.events+".delta", event)
}

// leave ends the open item, if there is one. A call that is still open was cut off. It gets no done events,
// since Codex runs every call that has them, whatever its status.
func (w *writer) leave(status string) {
	switch {
	case w.open == nil:
	case w.open.kind.part == "":
		w.open.status, w.open = incomplete, nil
	default:
		w.end(status)
	}
}

func (w *writer) end(status string) {
	it := w.open
	it.status, w.open = status, nil
	done := it.event(it.kind.field, it.text.String())
	switch {
	case it.kind == messageItem:
		done["logprobs"] = openai.TokenLogprobs(it.logprobs)
	case it.kind == functionItem:
		done["name"] = it.tool.name
	case it.kind == reasoningItem && w.request.packReasoning:
		it.packed = pack(it.text.String())
	}
	w.send(it.kind.events+".done", done)
	if it.kind.part != "" {
		w.send("response.content_part.done", it.event("part", it.part()))
	}
	w.send("response.output_item.done", gin.H{"output_index": it.index, "item": it.object()})
}

func usageOf(usage chat.Usage) gin.H {
	return gin.H{
		"input_tokens": usage.Prompt, "output_tokens": usage.Completion, "total_tokens": usage.Prompt + usage.Completion,
		"input_tokens_details":  gin.H{"cached_tokens": usage.Cached, "cache_write_tokens": 0},
		"output_tokens_details": gin.H{"reasoning_tokens": usage.Reasoning},
	}
}
