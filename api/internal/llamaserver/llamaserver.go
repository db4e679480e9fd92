// Package llamaserver serves the routes that llama-server has beyond OpenAI's, in its shapes.
package llamaserver

import (
	"net/http"
	"unicode/utf8"

	"github.com/gin-gonic/gin"

	"verbatim/api/internal/openai"
	"verbatim/api/internal/wire"
	"verbatim/internal/chat"
	"verbatim/internal/serving"
)

// Dialect is the API. Its errors are OpenAI's.
var Dialect = wire.Dialect{Mount: mount}

func mount(router gin.IRouter, host wire.Host) {
	router.POST("/tokenize", host.Handle(wire.Route{Needs: serving.AnyModel, Serve: tokenize}))
	router.POST("/detokenize", host.Handle(wire.Route{Needs: serving.AnyModel, Serve: detokenize}))
	router.POST("/apply-template", host.Handle(wire.Route{Needs: serving.Generator, Serve: applyTemplate}))
	router.POST("/infill", host.Handle(wire.Route{Needs: serving.Generator, Serve: infill, StandIn: infillStandIn}))
	router.GET("/props", func(c *gin.Context) { showProperties(c, host) })
}

// reply has one of its fields.
type reply struct {
	Tokens  any     `json:"tokens,omitzero"` // ids or pieces
	Content *string `json:"content,omitzero"`
	Prompt  *string `json:"prompt,omitzero"`
}

// answer sends what respond returns, unless reading the body has found a fault.
func answer(c *gin.Context, body wire.Object, respond func() (reply, error)) {
	if err := body.Err(); err != nil {
		openai.Fail(c, err)
	} else if result, err := respond(); err != nil {
		openai.Fail(c, err)
	} else {
		wire.JSON(c, http.StatusOK, result)
	}
}

func tokenize(c *gin.Context, body wire.Object, service *chat.Service) {
	text := body.Get("content").Or(body.Get("prompt")).Or(body.Get("content")).Required().Text()
	markup := body.Get("parse_special").BoolOr(true)
	enclose := body.Get("add_special").Bool()
	withPieces := body.Get("with_pieces").Bool()
	answer(c, body, func() (reply, error) {
		tokens, err := service.Tokenize(c.Request.Context(), text, markup, enclose)
		if withPieces {
			return reply{Tokens: piecesOf(service, tokens)}, err
		}
		return reply{Tokens: append([]chat.Token{}, tokens...)}, err
	})
}

type piece struct {
	ID    chat.Token `json:"id"`
	Piece any        `json:"piece"` // text, or bytes where they are not whole characters
}

func piecesOf(service *chat.Service, tokens []chat.Token) wire.Lazy[piece] {
	return wire.Each(tokens, func(_ int, token chat.Token) piece {
		raw := service.Piece(token)
		if !utf8.ValidString(raw) {
			return piece{token, wire.ByteValues(raw)}
		}
		return piece{token, raw}
	})
}

func detokenize(c *gin.Context, body wire.Object, service *chat.Service) {
	tokens := wire.Tokens(body.Get("tokens").Required())
	answer(c, body, func() (reply, error) {
		text, err := service.Detokenize(c.Request.Context(), tokens)
		return reply{Content: &text}, err
	})
}

// applyTemplate takes the body of a chat completion.
func applyTemplate(c *gin.Context, body wire.Object, service *chat.Service) {
	request := openai.ReadChat(body)
	answer(c, body, func() (reply, error) {
		prompt, err := service.Render(c.Request.Context(), request)
		return reply{Prompt: &prompt}, err
	})
}
