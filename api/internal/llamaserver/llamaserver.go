// Package llamaserver serves the routes that llama-server has beyond OpenAI's, in its shapes.
package llamaserver

import (
	"net/http"
	"unicode/utf8"

	"github.com/gin-gonic/gin"

	"verbatim/api/internal/openai"
	"verbatim/api/internal/wire"
	"verbatim/internal/chat"
)

// API serves the dialect's routes.
type API struct {
	Service *chat.Service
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

// Tokenize serves /tokenize.
func (a *API) Tokenize(c *gin.Context) {
	body := wire.Read(c).Object()
	text := body.Get("content").Or(body.Get("prompt")).Or(body.Get("content")).Required().Text()
	markup := !body.Get("parse_special").Present() || body.Get("parse_special").Bool()
	enclose := body.Get("add_special").Bool()
	withPieces := body.Get("with_pieces").Bool()
	answer(c, body, func() (gin.H, error) {
		tokens, err := a.Service.Tokenize(text, markup, enclose)
		if withPieces {
			return gin.H{"tokens": a.pieces(tokens)}, err
		}
		return gin.H{"tokens": append([]chat.Token{}, tokens...)}, err
	})
}

type piece struct {
	ID    chat.Token `json:"id"`
	Piece any        `json:"piece"` // text, or bytes where they are not whole characters
}

func (a *API) pieces(tokens []chat.Token) []piece {
	pieces := make([]piece, len(tokens))
	for i, token := range tokens {
		raw := a.Service.Piece(token)
		pieces[i] = (piece{token, raw})
		if !utf8.ValidString(raw) {
			pieces[i].Piece = wire.ByteValues(raw)
		}
	}
	return pieces
}

// Detokenize serves /detokenize.
func (a *API) Detokenize(c *gin.Context) {
	body := wire.Read(c).Object()
	tokens := wire.Tokens(body.Get("tokens").Required())
	answer(c, body, func() (gin.H, error) {
		text, err := a.Service.Detokenize(tokens)
		return gin.H{"content": text}, err
	})
}

// ApplyTemplate serves /apply-template, which takes the body of a chat completion.
func (a *API) ApplyTemplate(c *gin.Context) {
	body := wire.Read(c).Object()
	request := openai.ReadChat(body)
	answer(c, body, func() (gin.H, error) {
		prompt, err := a.Service.Render(request)
		return gin.H{"prompt": prompt}, err
	})
}
