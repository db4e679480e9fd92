package openai

import (
	"net/http"
	"strings"
	"unicode/utf8"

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
		newChatChunks(c, wire.NewStream(c, wire.SSE), service.Name(), reply.Choices(), withUsage).relay(reply, a.chunkChoice)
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
	whole.Usage = new(usageOf(result.Usage))
	wire.JSON(c, http.StatusOK, whole)
}

func readStreaming(body wire.Object) (streamed, withUsage bool) {
	return body.Get("stream").Bool(), body.Get("stream_options").Object().Get("include_usage").Bool()
}

// completion is a whole reply or a chunk of one.
type completion struct {
	ID      string `json:"id"`
	Object  string `json:"object"`
	Created int64  `json:"created"`
	Model   string `json:"model"`
	Choices []any  `json:"choices"`
	Usage   *gin.H `json:"usage,omitempty"` // a pointer to nil is null
}

func newCompletion(c *gin.Context, idPrefix, object, model string) completion {
	id, created := wire.Identity(c)
	return completion{ID: idPrefix + id, Object: object, Created: created, Model: model}
}

func (a chatAPI) wholeChoice(index int, choice chat.Choice, withLogprobs bool) gin.H {
	message := gin.H{"role": "assistant", "content": choice.Content, "refusal": nil}
	if choice.Reasoning != "" {
		message[a.reasoningField] = choice.Reasoning
	}
	var calls []gin.H
	for _, call := range choice.Calls {
		calls = append(calls, callOf(call))
	}
	if calls != nil {
		message["tool_calls"] = calls
		if choice.Content == "" {
			message["content"] = nil
		}
	}
	var logprobs gin.H
	if withLogprobs {
		logprobs = logprobsOf(choice.Logprobs)
	}
	return gin.H{"index": index, "message": message, "logprobs": logprobs, "finish_reason": finishReasons[choice.Finish]}
}

func callOf(call chat.Call) gin.H {
	return gin.H{"id": call.ID, "type": "function", "function": gin.H{"name": call.Name, "arguments": call.Arguments}}
}

func logprobsOf(logprobs []chat.Logprob) gin.H {
	return gin.H{"content": TokenLogprobs(logprobs), "refusal": nil}
}

// TokenLogprobs returns OpenAI's entries for tokens, each with its raw bytes and its alternatives.
func TokenLogprobs(logprobs []chat.Logprob) []gin.H {
	entries := make([]gin.H, len(logprobs))
	for i, logprob := range logprobs {
		alternatives := make([]gin.H, len(logprob.Alternatives))
		for j, alternative := range logprob.Alternatives {
			alternatives[j] = tokenLogprob(alternative)
		}
		entries[i] = tokenLogprob(logprob)
		entries[i]["top_logprobs"] = alternatives
	}
	return entries
}

func tokenLogprob(logprob chat.Logprob) gin.H {
	return gin.H{"token": tokenName(logprob.Bytes), "logprob": logprob.Logprob, "bytes": wire.ByteValues(logprob.Bytes)}
}

// tokenName spells the bytes of a token that are not whole characters as \xNN, as OpenAI does.
func tokenName(raw string) string {
	const hex = "0123456789abcdef"
	var name strings.Builder
	for raw != "" {
		r, size := utf8.DecodeRuneInString(raw)
		if r == utf8.RuneError && size == 1 {
			name.Write([]byte{'\\', 'x', hex[raw[0]>>4], hex[raw[0]&15]})
		} else {
			name.WriteRune(r)
		}
		raw = raw[size:]
	}
	return name.String()
}
