package openai

import (
	"github.com/gin-gonic/gin"

	"verbatim/api/internal/wire"
	"verbatim/internal/chat"
)

// defaultCompletionTokens is OpenAI's default. A raw prompt has no turn for the model to end.
const defaultCompletionTokens = 16

// complete serves /v1/completions.
func complete(c *gin.Context, body wire.Object, service *chat.Service) {
	request := readCompletion(body)
	streamed, withUsage := readStreaming(body)
	if err := body.Err(); err != nil {
		Fail(c, err)
		return
	}
	reply, err := service.Complete(c.Request.Context(), request)
	if err != nil {
		Fail(c, err)
		return
	}
	defer reply.Close()
	whole := newTextCompletion(c, service.Name())
	texts := textChoices{withLogprobs: request.Logprobs, offsets: make([]int, reply.Choices())}
	if streamed {
		newChunks(c, wire.StreamOf(c, wire.SSE), whole, withUsage).relay(reply, texts.ofEvent)
		return
	}
	result, err := reply.Collect()
	if err != nil {
		Fail(c, err)
		return
	}
	for index, choice := range result.Choices {
		whole.Choices = append(whole.Choices, texts.choice(index, choice.Content, choice.Logprobs, new(finishReasons[choice.Finish])))
	}
	whole.send(c, result.Usage)
}

func newTextCompletion(c *gin.Context, model string) completion {
	return newCompletion(c, "cmpl-", "text_completion", model)
}

func completionStandIn(c *gin.Context, stream *wire.Stream, body wire.Object, model string) wire.StandIn {
	streamed, withUsage := readStreaming(body)
	if !streamed {
		return nil
	}
	w := newChunks(c, stream, newTextCompletion(c, model), withUsage)
	w.empty = textChoices{withLogprobs: readCompletion(body).Logprobs, offsets: []int{0}}.choice(0, "", nil, nil)
	return w
}

func readCompletion(body wire.Object) *chat.Completion {
	request := &chat.Completion{
		Prompts:    wire.Inputs(body.Get("prompt"), chat.MaxSequences),
		Suffix:     body.Get("suffix").Text(),
		Echo:       body.Get("echo").Bool(),
		Generation: readGeneration(body, 0),
	}
	if !body.Get("max_completion_tokens").Or(body.Get("max_tokens")).Or(body.Get("n_predict")).Present() {
		request.UsualMaxTokens = new(defaultCompletionTokens)
	}
	ReadFormat(&request.AnswerFormat, body.Get("response_format").Object())
	wire.Constraint(body, &request.AnswerFormat)
	count := body.Get("logprobs")
	request.Logprobs = count.Present()
	if count.IsBool() { // as in chat completions
		request.Logprobs = count.Bool()
		count = body.Get("top_logprobs")
	}
	request.Alternatives = wire.OrZero(count.Int(0, chat.MaxAlternatives))
	if bestOf := body.Get("best_of"); wire.OrZero(bestOf.Int(0, chat.MaxChoices)) > max(1, request.Choices) {
		bestOf.Failf("above n is not supported; ask for n choices with logprobs and pick one")
	}
	if request.Echo && request.Suffix != "" {
		body.Get("echo").Failf("cannot be used with suffix")
	}
	return request
}

// textChoices writes the choices of a completion, whole or in pieces.
type textChoices struct {
	withLogprobs bool
	offsets      []int // characters so far, by choice
}

func (t textChoices) ofEvent(event chat.Event) any {
	if event.Kind == chat.Finished {
		return t.choice(event.Choice, "", nil, new(finishReasons[event.Finish]))
	}
	return t.choice(event.Choice, event.Text, event.Logprobs, nil)
}

type textChoice struct {
	Index        int      `json:"index"`
	Text         string   `json:"text"`
	Logprobs     *columns `json:"logprobs"`
	FinishReason *string  `json:"finish_reason"`
}

func (t textChoices) choice(index int, text string, logprobs []chat.Logprob, finish *string) textChoice {
	choice := textChoice{Index: index, Text: text, FinishReason: finish}
	if t.withLogprobs {
		choice.Logprobs = columnsOf(logprobs, &t.offsets[index])
	}
	return choice
}
