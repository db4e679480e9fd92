package responses

import (
	"cmp"
	"time"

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
	response response // but for its output
	items    []*item
	open     *item // the last of them while it is being written, or nil
	lastSent time.Time
}

func newWriter(c *gin.Context, r *request, model string) *writer {
	id, created := wire.Identity(c)
	return &writer{request: r, response: response{
		ID: "resp_" + id, Object: "response", Created: created, Model: model, Status: inProgress, settings: r.settings,
	}}
}

// snapshot returns the response so far.
func (w *writer) snapshot() *response {
	w.response.Output = make([]*itemObject, len(w.items))
	for i, it := range w.items {
		w.response.Output[i] = it.object()
	}
	return &w.response
}

func (w *writer) send(kind string, e *event) {
	if w.stream != nil {
		e.Type, e.Sequence = kind, w.stream.Sent()
		w.stream.Send(kind, e)
		w.lastSent = time.Now()
	}
}

func (w *writer) sendResponse(step string) { w.send("response."+step, &event{Response: w.snapshot()}) }

func (w *writer) Open() {
	if w.stream != nil && w.stream.Sent() == 0 {
		w.sendResponse("created")
		w.sendResponse(inProgress)
	}
}

// KeepAlive sends an event, since Codex's idle timer counts only those.
func (w *writer) KeepAlive() { w.sendResponse(inProgress) }

// relay reads the reply to its end.
func (w *writer) relay(reply *chat.Reply, keepAlive time.Duration) error {
	reply.Keep()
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
			if w.stream != nil && time.Since(w.lastSent) >= keepAlive { // an item that is sent only whole
				w.KeepAlive()
			}
		case chat.CallEnd:
			w.write(w.open.input.flush(), nil)
			w.end(completed)
		case chat.Finished:
			if event.Finish == chat.Length {
				status = incomplete
				w.response.Incomplete = &cutOff{Reason: "max_output_tokens"}
			}
			if len(w.items) == 0 { // so that the history shows a turn
				w.begin(&item{kind: messageItem})
			}
			w.leave(status)
		case chat.KeepAlive:
			w.KeepAlive()
		case chat.Done:
			w.response.Status, w.response.Usage = status, usageOf(event.Usage)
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
	w.response.Status = failed
	w.response.Error = &failure{Code: cmp.Or(failureCodes[err.Kind], "server_error"), Message: err.Message}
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
	tool := w.request.declared[event.Text]
	tool.name = cmp.Or(tool.name, event.Text)
	w.begin(&item{kind: cmp.Or(tool.kind, functionItem), callID: event.CallID, tool: tool})
}

func (w *writer) begin(it *item) {
	w.leave(completed)
	it.id = wire.NewID(it.kind.idPrefix)
	it.status = inProgress
	w.open = it
	if it.kind.events != "" {
		w.announce(it)
	}
}

// announce adds an item to the output.
func (w *writer) announce(it *item) {
	it.index = len(w.items)
	w.items = append(w.items, it)
	object := it.object()
	if it.kind.part != "" {
		object.Content = []part{} // the part has an event of its own
	}
	w.send("response.output_item.added", &event{OutputIndex: &it.index, Item: object})
	if it.kind.part != "" {
		w.send("response.content_part.added", it.partEvent())
	}
}

func (w *writer) write(text string, logprobs []chat.Logprob) {
	it := w.open
	it.text.WriteString(text)
	if text == "" && len(logprobs) == 0 || it.kind.events == "" {
		return
	}
	e := it.event()
	e.Delta = &text
	if it.kind == messageItem {
		it.logprobs = append(it.logprobs, logprobs...)
		e.Logprobs = openai.TokenLogprobs(logprobs)
	}
	w.send(it.kind.events+".delta", e)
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
	if it.kind.events == "" {
		w.announce(it)
	} else {
		w.sendText(it)
	}
	it.status, w.open = status, nil
	if it.kind == reasoningItem && w.request.packReasoning {
		it.packed = pack(it.text.String())
	}
	w.send("response.output_item.done", &event{OutputIndex: &it.index, Item: it.object()})
}

// sendText repeats all that an item's deltas said.
func (w *writer) sendText(it *item) {
	done, text := it.event(), it.text.String()
	switch it.kind {
	case messageItem:
		done.Text, done.Logprobs = &text, openai.TokenLogprobs(it.logprobs)
	case reasoningItem:
		done.Text = &text
	case functionItem:
		done.Name, done.Arguments = it.tool.name, &text
	default:
		done.Input = &text
	}
	w.send(it.kind.events+".done", done)
	if it.kind.part != "" {
		w.send("response.content_part.done", it.partEvent())
	}
}
