// Package openai translates OpenAI's chat completions, completions, embeddings and list of models.
package openai

import (
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/gin-gonic/gin"

	"verbatim/api/internal/wire"
	"verbatim/internal/chat"
)

// API serves the dialect's routes.
type API struct {
	Service *chat.Service
	// ReasoningField is reasoning_content or reasoning.
	ReasoningField string
	Started        time.Time
}

// Envelope is OpenAI's error object.
func Envelope(err *chat.Error) any {
	kind := "invalid_request_error"
	if wire.Status(err) >= http.StatusInternalServerError {
		kind = "server_error"
	} else if err.Kind == chat.Busy {
		kind = "rate_limit_error"
	}
	var param *string
	if err.Field != "" {
		param = &err.Field
	}
	return gin.H{"error": gin.H{"message": err.Message, "type": kind, "param": param, "code": err.Kind}}
}

// Fail answers with OpenAI's error object.
func Fail(c *gin.Context, err error) { wire.Fail(c, Envelope, err) }

// Models lists the one model.
func (a *API) Models(c *gin.Context) {
	wire.JSON(c, http.StatusOK, gin.H{"object": "list", "data": []gin.H{a.model()}})
}

// Model describes the one model, under any name.
func (a *API) Model(c *gin.Context) { wire.JSON(c, http.StatusOK, a.model()) }

// model gives the context size under the names that the clients of OpenRouter, vLLM and llama-server look for.
func (a *API) model() gin.H {
	size := a.Service.ContextSize()
	return gin.H{
		"id": a.Service.Name(), "object": "model", "created": a.Started.Unix(), "owned_by": "verbatim",
		"context_length": size, "max_model_len": size, "meta": gin.H{"n_ctx": size},
	}
}

var hubVersion = regexp.MustCompile(`(?:^|[\s;])hf_hub/(\d+)\.(\d+)(?:\.(\d+))?`)

// endStream sends the standard sentinel, except to huggingface_hub before 0.24.6, which parses it as JSON.
func endStream(c *gin.Context, stream *wire.Stream) {
	if match := hubVersion.FindStringSubmatch(c.Request.UserAgent()); match != nil {
		var version [3]int
		for i := range version {
			version[i], _ = strconv.Atoi(match[i+1])
		}
		if slices.Compare(version[:], []int{0, 24, 6}) < 0 {
			return
		}
	}
	stream.SendLine("", []byte("[DONE]"))
}

var finishReasons = map[chat.Finish]string{chat.EndOfTurn: "stop", chat.StopString: "stop", chat.Length: "length", chat.ToolCalls: "tool_calls"}

func usageOf(usage chat.Usage) gin.H {
	return gin.H{
		"prompt_tokens": usage.Prompt, "completion_tokens": usage.Completion, "total_tokens": usage.Prompt + usage.Completion,
		"prompt_tokens_details":     gin.H{"cached_tokens": usage.Cached},
		"completion_tokens_details": gin.H{"reasoning_tokens": usage.Reasoning},
	}
}
