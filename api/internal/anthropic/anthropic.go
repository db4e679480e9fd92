// Package anthropic translates Anthropic's Messages API.
package anthropic

import (
	"cmp"
	"net/http"

	"github.com/gin-gonic/gin"

	"verbatim/api/internal/wire"
	"verbatim/internal/chat"
)

// API serves the dialect's routes.
type API struct {
	Service *chat.Service
}

var errorTypes = map[chat.ErrorKind]string{
	chat.TooLarge:     "request_too_large",
	chat.Unauthorized: "authentication_error",
	chat.Forbidden:    "permission_error",
	chat.NotFound:     "not_found_error",
	chat.Busy:         "rate_limit_error",
	chat.Unavailable:  "overloaded_error",
	chat.Internal:     "api_error",
}

func errorOf(err *chat.Error) gin.H {
	return gin.H{"type": cmp.Or(errorTypes[err.Kind], "invalid_request_error"), "message": err.Message}
}

// Fail answers with Anthropic's error object.
func Fail(c *gin.Context, err error) {
	wire.Fail(c, func(err *chat.Error) any { return gin.H{"type": "error", "error": errorOf(err)} }, err)
}

// Messages serves /v1/messages.
func (a *API) Messages(c *gin.Context) {
	body := wire.Read(c).Object()
	request := readRequest(body)
	streamed := body.Get("stream").Bool()
	if err := body.Err(); err != nil {
		Fail(c, err)
		return
	}
	reply, err := a.Service.Chat(c.Request.Context(), &request.Request)
	if err != nil {
		Fail(c, wire.Rename(err, request.fields))
		return
	}
	defer reply.Close()
	w := newWriter(a.Service.Name())
	if streamed {
		w.stream = wire.NewStream(c)
	}
	switch err := w.relay(reply); {
	case streamed:
	case err != nil:
		Fail(c, err)
	default:
		wire.JSON(c, http.StatusOK, w.message)
	}
}

// CountTokens serves /v1/messages/count_tokens.
func (a *API) CountTokens(c *gin.Context) {
	body := wire.Read(c).Object()
	request := readRequest(body)
	if err := body.Err(); err != nil {
		Fail(c, err)
	} else if count, err := a.Service.CountTokens(&request.Request); err != nil {
		Fail(c, wire.Rename(err, request.fields))
	} else {
		wire.JSON(c, http.StatusOK, gin.H{"input_tokens": count})
	}
}
