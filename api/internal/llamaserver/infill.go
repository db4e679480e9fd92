package llamaserver

import (
	"math"
	"net/http"
	"strings"
	"time"

	"github.com/gin-gonic/gin"

	"verbatim/api/internal/openai"
	"verbatim/api/internal/wire"
	"verbatim/internal/chat"
)

// readInfill puts the other files before the one with the gap, each under its name.
func readInfill(body wire.Object) *chat.Completion {
	var prefix strings.Builder
	for _, item := range body.Get("input_extra").List() {
		file := item.Required().Object()
		prefix.WriteString("--- " + file.Get("filename").Text() + " ---\n" + file.Get("text").Required().Text() + "\n--- end ---\n\n")
	}
	prefix.WriteString(body.Get("input_prefix").Required().Text() + body.Get("prompt").Text())
	request := &chat.Completion{
		Prompts: []chat.Input{{Text: prefix.String()}}, Suffix: body.Get("input_suffix").Required().Text(), Infill: true,
		Generation: wire.Generation(body, body.Get("n_predict"), 0, body.Get("stop")),
	}
	wire.Constraint(body, &request.AnswerFormat)
	return request
}

// filling is a whole reply, or an event of a stream.
type filling struct {
	Content string `json:"content"`
	Stop    bool   `json:"stop"`
	*ending
}

type ending struct {
	Model     string          `json:"model"`
	StopType  string          `json:"stop_type"`
	StopWord  string          `json:"stopping_word"`
	Predicted int             `json:"tokens_predicted"`
	Evaluated int             `json:"tokens_evaluated"`
	Cached    int             `json:"tokens_cached"`
	Truncated bool            `json:"truncated"`
	Timings   *openai.Timings `json:"timings"`
}

var stopTypes = map[chat.Finish]string{chat.EndOfTurn: "eos", chat.StopString: "word", chat.Length: "limit"}

// fillStream is a wire.StandIn.
type fillStream struct{ *wire.Stream }

func (fillStream) Open()                  {}
func (s fillStream) KeepAlive()           { s.Send("", filling{}) }
func (s fillStream) Fail(err *chat.Error) { s.Send("", openai.Envelope(err)) }

func infillStandIn(_ *gin.Context, stream *wire.Stream, body wire.Object, _ string) wire.StandIn {
	if !body.Get("stream").Bool() {
		return nil
	}
	readInfill(body) // for its faults
	return fillStream{stream}
}

func infill(c *gin.Context, body wire.Object, service *chat.Service) {
	request := readInfill(body)
	streamed := body.Get("stream").Bool()
	lines := lineLimits{
		indent:   wire.OrZero(body.Get("n_indent").Int(0, math.MaxInt)),
		patience: time.Duration(wire.OrZero(body.Get("t_max_predict_ms").Int(-1, math.MaxInt32))) * time.Millisecond,
	}
	if err := body.Err(); err != nil {
		openai.Fail(c, err)
		return
	}
	reply, err := service.Complete(c.Request.Context(), request)
	if err != nil {
		openai.Fail(c, wire.Rename(err, map[string]string{"prompt": "input_prefix", "suffix": "input_suffix"}))
		return
	}
	defer reply.Close()
	reply.Keep()
	stream := fillStream{wire.StreamOf(c, wire.SSE)}
	end := &ending{Model: service.Name(), StopType: stopTypes[chat.Length]}
	var whole strings.Builder
	for event := range reply.Events() {
		switch event.Kind {
		case chat.Content, chat.KeepAlive:
			text := lines.pass(event.Text)
			if streamed {
				stream.Send("", filling{Content: text})
			} else {
				whole.WriteString(text)
			}
		case chat.Finished:
			end.StopType, end.StopWord = stopTypes[event.Finish], event.Text
		case chat.Failed:
			if streamed {
				stream.Fail(event.Err)
			} else {
				openai.Fail(c, event.Err)
			}
			return
		}
		if lines.reached {
			break
		}
	}
	usage := reply.Usage()
	end.Predicted, end.Evaluated, end.Cached = usage.Completion, usage.Prompt, usage.Cached
	end.Timings = openai.TimingsOf(c, usage)
	last := filling{Content: whole.String(), Stop: true, ending: end}
	if streamed {
		stream.Send("", last)
	} else {
		wire.JSON(c, http.StatusOK, last)
	}
}

// lineLimits end a suggestion at a line that is indented too little, or at the first line's end after some time.
type lineLimits struct {
	indent   int
	patience time.Duration

	began   time.Time
	atStart bool   // of a later line
	held    string // its indentation so far
	reached bool
}

// pass returns as much of a text as is within the limits.
func (l *lineLimits) pass(text string) (passed string) {
	if l.began.IsZero() && text != "" {
		l.began = time.Now()
	}
	for _, r := range text {
		switch {
		case l.atStart && (r == ' ' || r == '\t') && len(l.held) < l.indent:
			l.held += string(r)
			continue
		case l.atStart && r != '\n' && r != '\r' && len(l.held) < l.indent:
			l.reached = true
			return passed
		}
		passed += l.held + string(r)
		l.held, l.atStart = "", r == '\n'
		if l.atStart && l.patience > 0 && time.Since(l.began) > l.patience {
			l.reached = true
			return passed
		}
	}
	return passed
}
