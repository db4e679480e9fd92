// Package rerank serves reranking in the shape that Cohere, Jina, vLLM and llama-server share.
package rerank

import (
	"cmp"
	"math"
	"net/http"
	"slices"

	"github.com/gin-gonic/gin"

	"verbatim/api/internal/openai"
	"verbatim/api/internal/wire"
	"verbatim/internal/chat"
	"verbatim/internal/serving"
)

type result struct {
	Index    int     `json:"index"`
	Score    float64 `json:"relevance_score"`
	Document gin.H   `json:"document,omitempty"`
}

// Dialect is the API. Its errors are OpenAI's.
var Dialect = wire.Dialect{Mount: mount}

func mount(router gin.IRouter, host wire.Host) {
	handler := host.Handle(wire.Route{Needs: serving.Reranker, Serve: serve})
	for _, base := range wire.Bases {
		router.POST(base+"/rerank", handler)
		router.POST(base+"/reranking", handler)
	}
	router.POST("/v2/rerank", handler) // Cohere's SDKs
}

func serve(c *gin.Context, body wire.Object, service *chat.Service) {
	query := readText(body.Get("query"))
	var documents []string
	for _, document := range body.Get("documents").Required().OneOrMany() {
		documents = append(documents, readText(document))
	}
	limit := cmp.Or(wire.OrZero(body.Get("top_n").Or(body.Get("top_k")).Int(0, math.MaxInt)), len(documents))
	withDocuments := body.Get("return_documents").BoolOr(true)
	raw := body.Get("raw_scores").Bool()
	if err := body.Err(); err != nil {
		openai.Fail(c, err)
		return
	}
	logits, tokens, err := service.Rerank(c.Request.Context(), query, documents)
	if err != nil {
		openai.Fail(c, err)
		return
	}
	results := best(logits, limit)
	for i := range results {
		if !raw {
			results[i].Score = 1 / (1 + math.Exp(-results[i].Score))
		}
		if withDocuments {
			results[i].Document = gin.H{"text": documents[results[i].Index]}
		}
	}
	wire.JSON(c, http.StatusOK, gin.H{
		"id": wire.NewID("rerank-"), "object": "list", "model": service.Name(), "results": results,
		"usage": gin.H{"prompt_tokens": tokens, "total_tokens": tokens},
	})
}

// readText reads a string, or an object that holds one.
func readText(v wire.Value) string {
	if v.IsObject() {
		v = v.Object().Get("text")
	}
	return v.Required().Text()
}

// best returns the highest scores first. Equal ones keep the order of their documents.
func best(logits []float32, limit int) []result {
	results := make([]result, len(logits))
	for i, logit := range logits {
		results[i] = result{Index: i, Score: float64(logit)}
	}
	slices.SortStableFunc(results, func(a, b result) int { return cmp.Compare(b.Score, a.Score) })
	return results[:min(limit, len(results))]
}
