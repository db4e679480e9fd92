// Package anthropic translates Anthropic's Messages API.
package anthropic

import (
	"cmp"
	"net/http"
	"regexp"

	"github.com/gin-gonic/gin"

	"verbatim/api/internal/wire"
	"verbatim/internal/chat"
	"verbatim/internal/serving"
)

// Dialect is the API.
var Dialect = wire.Dialect{Mount: mount, Owns: regexp.MustCompile(`^(/v1)*/messages(/|$)`).MatchString, Envelope: envelope}

func mount(router gin.IRouter, host wire.Host) {
	// Anthropic's SDKs add /v1 to a base URL that may already have it.
	for _, base := range []string{"/v1", "", "/v1/v1"} {
		router.POST(base+"/messages", host.Handle(wire.Route{Needs: serving.Generator, Serve: serveMessages, StandIn: standIn}))
		router.POST(base+"/messages/count_tokens", host.Handle(wire.Route{Needs: serving.Generator, Serve: countTokens}))
	}
}

var errorTypes = map[chat.ErrorKind]string{
	chat.TooLarge:     "request_too_large",
	chat.Unauthorized: "authentication_error",
	chat.Forbidden:    "permission_error",
	chat.NotFound:     "not_found_error",
	chat.NoSuchModel:  "not_found_error",
	chat.Busy:         "rate_limit_error",
	chat.Unavailable:  "overloaded_error",
	chat.Internal:     "api_error",
}

func envelope(err *chat.Error) any {
	return &event{Type: "error", Error: &failure{Type: cmp.Or(errorTypes[err.Kind], "invalid_request_error"), Message: err.Message}}
}

func fail(c *gin.Context, err error) { wire.Fail(c, envelope, err) }

func serveMessages(c *gin.Context, body wire.Object, service *chat.Service) {
	request := readRequest(body)
	streamed := body.Get("stream").Bool()
	if err := body.Err(); err != nil {
		fail(c, err)
		return
	}
	reply, err := service.Chat(c.Request.Context(), &request.Request)
	if err != nil {
		fail(c, wire.Rename(err, request.fields))
		return
	}
	defer reply.Close()
	w := newWriter(c, body, service.Name())
	if streamed {
		w.stream = wire.StreamOf(c, wire.SSE)
	}
	switch err := w.relay(reply); {
	case streamed:
	case err != nil:
		fail(c, err)
	default:
		wire.JSON(c, http.StatusOK, w.message)
	}
}

func standIn(c *gin.Context, stream *wire.Stream, body wire.Object, model string) wire.StandIn {
	if !body.Get("stream").Bool() {
		return nil
	}
	readRequest(body) // for its faults
	w := newWriter(c, body, model)
	w.stream = stream
	return w
}

func countTokens(c *gin.Context, body wire.Object, service *chat.Service) {
	request := readRequest(body)
	if err := body.Err(); err != nil {
		fail(c, err)
	} else if count, err := service.CountTokens(c.Request.Context(), &request.Request); err != nil {
		fail(c, wire.Rename(err, request.fields))
	} else {
		wire.JSON(c, http.StatusOK, tokenCount{count})
	}
}

type tokenCount struct {
	Input int `json:"input_tokens"`
}
