// Package responses translates OpenAI's Responses API. It keeps no state: each request holds its whole history.
package responses

import (
	"net/http"

	"github.com/gin-gonic/gin"

	"verbatim/api/internal/openai"
	"verbatim/api/internal/wire"
	"verbatim/internal/chat"
	"verbatim/internal/serving"
)

// Dialect is the API. Its errors are OpenAI's.
var Dialect = wire.Dialect{Mount: mount}

func mount(router gin.IRouter, host wire.Host) {
	for _, base := range wire.Bases {
		router.POST(base+"/responses", host.Handle(wire.Route{Needs: serving.Generator, Serve: serve, StandIn: standIn}))
		router.POST(base+"/responses/input_tokens", host.Handle(wire.Route{Needs: serving.Generator, Serve: countTokens}))
	}
}

func standIn(c *gin.Context, stream *wire.Stream, body wire.Object, model string) wire.StandIn {
	if !body.Get("stream").Bool() {
		return nil
	}
	w := newWriter(c, readRequest(body), model)
	w.stream = stream
	return w
}

func serve(c *gin.Context, body wire.Object, service *chat.Service) {
	request := readRequest(body)
	streamed := body.Get("stream").Bool()
	if err := body.Err(); err != nil {
		openai.Fail(c, err)
		return
	}
	reply, err := service.Chat(c.Request.Context(), &request.Request)
	if err != nil {
		openai.Fail(c, wire.Rename(err, request.fields()))
		return
	}
	defer reply.Close()
	w := newWriter(c, request, service.Name())
	if streamed {
		w.stream = wire.StreamOf(c, wire.SSE)
	}
	switch err := w.relay(reply, service.KeepAlive()); {
	case streamed:
	case err != nil:
		openai.Fail(c, err)
	default:
		wire.JSON(c, http.StatusOK, w.snapshot())
	}
}

type tokenCount struct {
	Object string `json:"object"`
	Input  int    `json:"input_tokens"`
}

func countTokens(c *gin.Context, body wire.Object, service *chat.Service) {
	request := readRequest(body)
	if err := body.Err(); err != nil {
		openai.Fail(c, err)
		return
	}
	count, err := service.CountTokens(c.Request.Context(), &request.Request)
	if err != nil {
		openai.Fail(c, wire.Rename(err, request.fields()))
		return
	}
	wire.JSON(c, http.StatusOK, tokenCount{Object: "response.input_tokens", Input: count})
}
