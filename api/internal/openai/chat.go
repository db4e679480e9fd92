package openai

import (
	"net/http"

	"github.com/gin-gonic/gin"

	"verbatim/api/internal/wire"
	"verbatim/internal/chat"
)

// chatAPI serves /v1/chat/completions.
type chatAPI struct{ reasoningField string }

func (a chatAPI) serve(c *gin.Context, body wire.Object, service *chat.Service) {
	request := ReadChat(body)
	streamed, withUsage := readStreaming(body)
	if err := body.Err(); err != nil {
		Fail(c, err)
		return
	}
	reply, err := service.Chat(c.Request.Context(), request)
	if err != nil {
		Fail(c, err)
		return
	}
	defer reply.Close()
	if streamed {
		newChatChunks(c, wire.StreamOf(c, wire.SSE), service.Name(), reply.Choices(), withUsage).relay(reply, a.chunkChoice)
		return
	}
	result, err := reply.Collect()
	if err != nil {
		Fail(c, err)
		return
	}
	whole := newCompletion(c, "chatcmpl-", "chat.completion", service.Name())
	for index, choice := range result.Choices {
		whole.Choices = append(whole.Choices, a.wholeChoice(index, choice, request.Logprobs))
	}
	whole.send(c, result.Usage)
}

func readStreaming(body wire.Object) (streamed, withUsage bool) {
	return body.Get("stream").Bool(), body.Get("stream_options").Object().Get("include_usage").Bool()
}

// completion is a whole reply or a chunk of one.
type completion struct {
	ID      string   `json:"id"`
	Object  string   `json:"object"`
	Created int64    `json:"created"`
	Model   string   `json:"model"`
	Choices []any    `json:"choices"`
	Usage   **usage  `json:"usage,omitzero"` // a pointer to nil is null
	Timings *Timings `json:"timings,omitzero"`
}

func newCompletion(c *gin.Context, idPrefix, object, model string) completion {
	id, created := wire.Identity(c)
	return completion{ID: idPrefix + id, Object: object, Created: created, Model: model}
}

func (whole *completion) send(c *gin.Context, counts chat.Usage) {
	whole.Usage = new(usageOf(counts))
	whole.Timings = TimingsOf(c, counts)
	wire.JSON(c, http.StatusOK, whole)
}

type wholeChoice struct {
	Index        int             `json:"index"`
	Message      message         `json:"message"`
	Logprobs     *choiceLogprobs `json:"logprobs"`
	FinishReason string          `json:"finish_reason"`
}

type message struct {
	Role    string  `json:"role"`
	Content *string `json:"content"`
	Refusal *string `json:"refusal"`
	reasoning
	Calls []toolCall `json:"tool_calls,omitzero"`
}

// reasoning has one of its fields, as the server's flag says.
type reasoning struct {
	Usual *string `json:"reasoning_content,omitzero"`
	Other *string `json:"reasoning,omitzero"`
}

func (a chatAPI) reasoningOf(text string) reasoning {
	if a.reasoningField == "reasoning" {
		return reasoning{Other: &text}
	}
	return reasoning{Usual: &text}
}

// toolCall is a call, or in a stream a piece of one.
type toolCall struct {
	Index    *int     `json:"index,omitzero"`
	ID       string   `json:"id,omitzero"`
	Type     string   `json:"type,omitzero"`
	Function function `json:"function"`
}

type function struct {
	Name      string `json:"name,omitzero"`
	Arguments string `json:"arguments"`
}

func (a chatAPI) wholeChoice(index int, choice chat.Choice, withLogprobs bool) wholeChoice {
	whole := wholeChoice{Index: index, Message: message{Role: "assistant"}, FinishReason: finishReasons[choice.Finish]}
	if choice.Content != "" || len(choice.Calls) == 0 {
		whole.Message.Content = &choice.Content
	}
	if choice.Reasoning != "" {
		whole.Message.reasoning = a.reasoningOf(choice.Reasoning)
	}
	for _, call := range choice.Calls {
		whole.Message.Calls = append(whole.Message.Calls, toolCall{ID: call.ID, Type: "function", Function: function{call.Name, call.Arguments}})
	}
	if withLogprobs {
		whole.Logprobs = &choiceLogprobs{Content: TokenLogprobs(choice.Logprobs)}
	}
	return whole
}
