package openai

import (
	"encoding/binary"
	"math"
	"net/http"

	"github.com/gin-gonic/gin"

	"verbatim/api/internal/wire"
	"verbatim/internal/chat"
)

// embed serves /v1/embeddings.
func embed(c *gin.Context, body wire.Object, service *chat.Service) {
	inputs := wire.Inputs(body.Get("input"))
	dimensions := wire.OrZero(body.Get("dimensions").Int(1, math.MaxInt))
	format := body.Get("encoding_format")
	packed := format.Keyword() == "base64"
	if !packed && format.Keyword() != "float" && format.Keyword() != "" {
		format.Failf("must be float or base64, not %.40s", format.Raw())
	}
	if err := body.Err(); err != nil {
		Fail(c, err)
		return
	}
	vectors, tokens, err := service.Embed(c.Request.Context(), inputs, chat.EmbedOptions{Dimensions: dimensions})
	if err != nil {
		Fail(c, err)
		return
	}
	data := make([]gin.H, len(vectors))
	for i, vector := range vectors {
		data[i] = gin.H{"object": "embedding", "index": i, "embedding": vector}
		if packed {
			data[i]["embedding"], _ = binary.Append(nil, binary.LittleEndian, vector) // JSON spells bytes in base64
		}
	}
	wire.JSON(c, http.StatusOK, gin.H{
		"object": "list", "model": service.Name(), "data": data,
		"usage": gin.H{"prompt_tokens": tokens, "total_tokens": tokens},
	})
}
