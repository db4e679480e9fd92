package ollama

import (
	"cmp"
	"math"
	"net/http"
	"time"

	"github.com/gin-gonic/gin"

	"verbatim/api/internal/wire"
	"verbatim/internal/chat"
	"verbatim/internal/serving"
)

type embeddings struct {
	Model      string      `json:"model"`
	Embeddings [][]float32 `json:"embeddings"`
	metrics
}

func prepareEmbedding(c *gin.Context, body wire.Object, _ serving.Model) (stay *time.Duration, answered bool) {
	stay = readStay(body)
	if err := body.Err(); err != nil {
		fail(c, err)
		return nil, true
	}
	return stay, false
}

// vectorsOf takes no texts as a request to load the model. It answers if there is a fault.
func vectorsOf(c *gin.Context, body wire.Object, service *chat.Service, field string, options chat.EmbedOptions) (vectors [][]float32, ok bool) {
	var inputs []chat.Input
	if v := body.Get(field); !v.IsString() || v.Text() != "" {
		for _, text := range wire.Strings(v, chat.MaxInputs) {
			inputs = append(inputs, chat.Input{Text: text})
		}
	}
	options.Truncation.On = body.Get("truncate").Bool()
	err := body.Err()
	if err == nil && len(inputs) > 0 {
		vectors, _, err = service.Embed(c.Request.Context(), inputs, options)
	}
	if err != nil {
		failure := *chat.AsError(err)
		if failure.Kind == chat.TooLong {
			failure.Message += `; send "truncate": true to have it cut`
		}
		fail(c, &failure)
	}
	return vectors, err == nil
}

func embed(c *gin.Context, body wire.Object, service *chat.Service) {
	refuseMisplaced(body, "input", "prompt", "belongs to /api/embeddings; this route takes input")
	options := chat.EmbedOptions{Dimensions: wire.OrZero(body.Get("dimensions").Int(0, math.MaxInt))}
	if vectors, ok := vectorsOf(c, body, service, "input", options); ok {
		wire.JSON(c, http.StatusOK, embeddings{
			Model:      cmp.Or(wire.ModelName(body), service.Name()),
			Embeddings: append([][]float32{}, vectors...),
			metrics:    metricsOf(chat.ReportIn(c.Request.Context())),
		})
	}
}

// embedOne serves the older route, whose vector is not normalized.
func embedOne(c *gin.Context, body wire.Object, service *chat.Service) {
	refuseMisplaced(body, "prompt", "input", "belongs to /api/embed; this route takes a prompt")
	body.Get("prompt").Text() // a list is a fault
	if vectors, ok := vectorsOf(c, body, service, "prompt", chat.EmbedOptions{Raw: true}); ok {
		vector := []float32{}
		if len(vectors) > 0 {
			vector = vectors[0]
		}
		wire.JSON(c, http.StatusOK, map[string][]float32{"embedding": vector})
	}
}
