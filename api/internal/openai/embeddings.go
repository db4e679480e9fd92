package openai

import (
	"cmp"
	"encoding/binary"
	"math"
	"net/http"

	"github.com/gin-gonic/gin"

	"verbatim/api/internal/wire"
	"verbatim/internal/chat"
)

// embed serves /v1/embeddings.
func embed(c *gin.Context, body wire.Object, service *chat.Service) {
	inputs := wire.Inputs(body.Get("input"), chat.MaxInputs)
	options := chat.EmbedOptions{
		Dimensions: wire.OrZero(body.Get("dimensions").Int(1, math.MaxInt)), Truncation: wire.Truncation(body), Raw: readRaw(body),
	}
	format := body.Get("encoding_format")
	packed := format.Keyword() == "base64"
	if !packed && format.Keyword() != "float" && format.Keyword() != "" {
		format.Failf("must be float or base64, not %.40s", format.Raw())
	}
	if err := body.Err(); err != nil {
		Fail(c, err)
		return
	}
	vectors, tokens, err := service.Embed(c.Request.Context(), inputs, options)
	if err != nil {
		Fail(c, err)
		return
	}
	data := wire.Each(vectors, func(i int, vector []float32) embedding {
		e := embedding{Object: "embedding", Index: i, Vector: vector}
		if packed {
			e.Vector, _ = binary.Append(nil, binary.LittleEndian, vector) // JSON spells bytes in base64
		}
		return e
	})
	wire.JSON(c, http.StatusOK, embeddings{Object: "list", Model: service.Name(), Data: data, Usage: InputUsage{tokens, tokens}})
}

// readRaw reads vLLM's and llama-server's ways to ask for vectors that are not normalized.
func readRaw(body wire.Object) bool {
	const none, euclidean = -1, 2
	v := body.Get("embd_normalize")
	norm := *cmp.Or(v.Int(none, euclidean), new(euclidean))
	if norm != none && norm != euclidean {
		v.Failf("must be -1 or 2")
	}
	return !body.Get("normalize").BoolOr(norm == euclidean)
}

type embeddings struct {
	Object string               `json:"object"`
	Model  string               `json:"model"`
	Data   wire.Lazy[embedding] `json:"data"`
	Usage  InputUsage           `json:"usage"`
}

type embedding struct {
	Object string `json:"object"`
	Index  int    `json:"index"`
	Vector any    `json:"embedding"`
}
