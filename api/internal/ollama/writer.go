package ollama

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/gin-gonic/gin"

	"verbatim/api/internal/openai"
	"verbatim/api/internal/wire"
	"verbatim/internal/chat"
)

// line is a whole reply, or one line of a stream. A chat has Message, and a prompt's reply has Response.
type line struct {
	Model      string          `json:"model"`
	CreatedAt  time.Time       `json:"created_at"`
	Message    *message        `json:"message,omitempty"`
	Response   *string         `json:"response,omitempty"`
	Thinking   string          `json:"thinking,omitempty"`
	Logprobs   openai.Logprobs `json:"logprobs,omitzero"`
	Done       bool            `json:"done"`
	DoneReason string          `json:"done_reason,omitempty"`
	Context    []chat.Token    `json:"context,omitempty"`
	metrics
}

type message struct {
	Role      string     `json:"role"`
	Content   string     `json:"content"`
	Thinking  string     `json:"thinking,omitempty"`
	ToolCalls []toolCall `json:"tool_calls,omitempty"`
}

type toolCall struct {
	ID       string   `json:"id"`
	Function function `json:"function"`
}

type function struct {
	Index     int             `json:"index"`
	Name      string          `json:"name"`
	Arguments json.RawMessage `json:"arguments"`
}

// metrics has its durations in nanoseconds.
type metrics struct {
	TotalDuration      int64 `json:"total_duration,omitempty"`
	LoadDuration       int64 `json:"load_duration,omitempty"`
	PromptEvalCount    int   `json:"prompt_eval_count,omitempty"`
	PromptEvalDuration int64 `json:"prompt_eval_duration,omitempty"`
	EvalCount          int   `json:"eval_count,omitempty"`
	EvalDuration       int64 `json:"eval_duration,omitempty"`
}

// metricsOf makes no duration zero, since clients divide by them.
func metricsOf(report *chat.Report) metrics {
	total := time.Since(report.Began)
	m := metrics{TotalDuration: int64(total), LoadDuration: int64(max(report.Loading, 1)), PromptEvalCount: report.Prompt}
	if report.Completion > 0 {
		m.PromptEvalDuration = int64(max(report.Wait()-report.Loading, 1))
		m.EvalCount = report.Completion
		m.EvalDuration = int64(max(total-report.Wait(), 1))
	}
	return m
}

// writer gathers a reply's events into lines. With a stream it sends each at once, and is a wire.StandIn.
type writer struct {
	stream *wire.Stream
	model  string
	asChat bool

	// These have not been sent.
	content, thinking strings.Builder
	calls             []toolCall
	logprobs          []chat.Logprob

	// A call leaves whole, since its arguments are an object.
	call      toolCall
	arguments strings.Builder

	lastSent time.Time
}

// take returns a line with all that has not been sent.
func (w *writer) take() line {
	l := line{Model: w.model, CreatedAt: time.Now().UTC()}
	if len(w.logprobs) > 0 {
		l.Logprobs = openai.TokenLogprobs(w.logprobs)
	}
	if w.asChat {
		l.Message = &message{Role: "assistant", Content: w.content.String(), Thinking: w.thinking.String(), ToolCalls: w.calls}
	} else {
		l.Response = new(w.content.String())
		l.Thinking = w.thinking.String()
	}
	w.content.Reset()
	w.thinking.Reset()
	w.calls = nil
	w.logprobs = nil
	return l
}

func (w *writer) ending(reason string) line {
	l := w.take()
	l.Done = true
	l.DoneReason = reason
	return l
}

func (w *writer) flush() {
	if w.stream != nil {
		w.stream.Send("", w.take())
		w.lastSent = time.Now()
	}
}

func (w *writer) Open() {}

// KeepAlive sends a line with no text. Ollama's Go client fails on an empty one.
func (w *writer) KeepAlive() { w.flush() }

func (w *writer) Fail(err *chat.Error) { w.stream.Send("", envelope(err)) }

// abandon answers with an error: as a status if that is still possible, as Ollama does.
func (w *writer) abandon(c *gin.Context, err error) {
	if !c.Writer.Written() {
		fail(c, err)
		return
	}
	chat.NoteError(c.Request.Context(), chat.AsError(err))
	w.Fail(chat.AsError(err))
}

// relay reads the reply to its end, and returns the last line.
func (w *writer) relay(reply *chat.Reply, keepAlive time.Duration, report *chat.Report) (line, error) {
	w.lastSent = time.Now()
	reason := "stop"
	if w.stream == nil {
		reply.Keep()
	}
	for event := range reply.Events() {
		w.logprobs = append(w.logprobs, event.Logprobs...)
		switch event.Kind {
		case chat.Content:
			w.content.WriteString(event.Text)
			w.flush()
		case chat.Reasoning:
			w.thinking.WriteString(event.Text)
			w.flush()
		case chat.CallStart:
			w.call = toolCall{ID: event.CallID, Function: function{Index: event.Call, Name: event.Text}}
			w.arguments.Reset()
		case chat.Arguments:
			w.arguments.WriteString(event.Text)
			if time.Since(w.lastSent) >= keepAlive { // the model is not silent, but the stream is
				w.KeepAlive()
			}
		case chat.CallEnd:
			if err := w.endCall(); err != nil {
				return line{}, err
			}
		case chat.Finished:
			if event.Finish == chat.Length {
				reason = "length"
			}
		case chat.KeepAlive:
			w.KeepAlive()
		case chat.Failed:
			return line{}, event.Err
		}
	}
	last := w.ending(reason)
	last.Context = reply.Tokens()
	last.metrics = metricsOf(report)
	return last, nil
}

// endCall refuses arguments that this API has no way to carry.
func (w *writer) endCall() error {
	arguments := json.RawMessage(strings.TrimSpace(w.arguments.String()))
	if !json.Valid(arguments) || arguments[0] != '{' {
		return &chat.Error{Kind: chat.Internal, Message: fmt.Sprintf("The model called %s with arguments that are no JSON object: %.500s", w.call.Function.Name, arguments)}
	}
	w.call.Function.Arguments = arguments
	w.calls = append(w.calls, w.call)
	w.flush()
	return nil
}
