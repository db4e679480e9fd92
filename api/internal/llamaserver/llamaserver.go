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
}

// answer sends what respond returns, unless reading the body has found a fault.
func answer(c *gin.Context, body wire.Object, respond func() (gin.H, error)) {
	if err := body.Err(); err != nil {
		openai.Fail(c, err)
	} else if reply, err := respond(); err != nil {
		openai.Fail(c, err)
	} else {
		wire.JSON(c, http.StatusOK, reply)
	}
}

func tokenize(c *gin.Context, body wire.Object, service *chat.Service) {
	text := body.Get("content").Or(body.Get("prompt")).Or(body.Get("content")).Required().Text()
	markup := body.Get("parse_special").BoolOr(true)
	enclose := body.Get("add_special").Bool()
	withPieces := body.Get("with_pieces").Bool()
	answer(c, body, func() (gin.H, error) {
		tokens, err := service.Tokenize(text, markup, enclose)
		if withPieces {
			return gin.H{"tokens": piecesOf(service, tokens)}, err
		}
		return gin.H{"tokens": append([]chat.Token{}, tokens...)}, err
	})
}

type piece struct {
	ID    chat.Token `json:"id"`
	Piece any        `json:"piece"` // text, or bytes where they are not whole characters
}

func piecesOf(service *chat.Service, tokens []chat.Token) []piece {
	pieces := make([]piece, len(tokens))
	for i, token := range tokens {
		raw := service.Piece(token)
		pieces[i] = piece{token, raw}
		if !utf8.ValidString(raw) {
			pieces[i].Piece = wire.ByteValues(raw)
		}
	}
	return pieces
}

func detokenize(c *gin.Context, body wire.Object, service *chat.Service) {
	tokens := wire.Tokens(body.Get("tokens").Required())
	answer(c, body, func() (gin.H, error) {
		text, err := service.Detokenize(tokens)
		return gin.H{"content": text}, err
	})
}

// applyTemplate takes the body of a chat completion.
func applyTemplate(c *gin.Context, body wire.Object, service *chat.Service) {
	request := openai.ReadChat(body)
	answer(c, body, func() (gin.H, error) {
		prompt, err := service.Render(request)
		return gin.H{"prompt": prompt}, err
	})
}
