// Package openai translates OpenAI's chat completions, completions, embeddings and list of models.
package openai

import (
	"net/http"
	"regexp"
	"slices"
	"strconv"

	"github.com/gin-gonic/gin"

	"verbatim/api/internal/wire"
	"verbatim/internal/chat"
	"verbatim/internal/serving"
)

// Dialect returns the API. ReasoningField is reasoning_content or reasoning.
func Dialect(reasoningField string) wire.Dialect {
	chats := chatAPI{reasoningField: reasoningField}
	return wire.Dialect{Mount: func(router gin.IRouter, host wire.Host) {
		for _, base := range wire.Bases {
			router.GET(base+"/models", func(c *gin.Context) { listModels(c, host) })
			router.GET(base+"/models/*name", func(c *gin.Context) { showModel(c, host) })
			router.POST(base+"/chat/completions", host.Handle(wire.Route{Needs: serving.Generator, Serve: chats.serve, StandIn: chatStandIn}))
			router.POST(base+"/completions", host.Handle(wire.Route{Needs: serving.Generator, Serve: complete, StandIn: completionStandIn}))
			router.POST(base+"/embeddings", host.Handle(wire.Route{Needs: serving.Embedder, Serve: embed}))
		}
	}}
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
	return errorBody{errorObject{Message: err.Message, Type: kind, Param: param, Code: err.Kind}}
}

type errorBody struct {
	Error errorObject `json:"error"`
}

type errorObject struct {
	Message string         `json:"message"`
	Type    string         `json:"type"`
	Param   *string        `json:"param"`
	Code    chat.ErrorKind `json:"code"`
}

// Fail answers with OpenAI's error object.
func Fail(c *gin.Context, err error) { wire.Fail(c, Envelope, err) }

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
