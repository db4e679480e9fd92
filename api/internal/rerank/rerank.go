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
	Index    int       `json:"index"`
	Score    float64   `json:"relevance_score"`
	Document *document `json:"document,omitzero"`
}

type document struct {
	Text string `json:"text"`
}

type ranking struct {
	ID      string            `json:"id"`
	Object  string            `json:"object"`
	Model   string            `json:"model"`
	Results []result          `json:"results"`
	Usage   openai.InputUsage `json:"usage"`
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
	for _, item := range body.Get("documents").Required().OneOrAtMost(chat.MaxInputs) {
		documents = append(documents, readText(item))
	}
	limit := cmp.Or(wire.OrZero(body.Get("top_n").Or(body.Get("top_k")).Int(0, math.MaxInt)), len(documents))
	withDocuments := body.Get("return_documents").BoolOr(true)
	raw := body.Get("raw_scores").Bool()
	truncation := wire.Truncation(body)
	wire.Refuse(body, wire.Lacking{Name: "rank_fields", Idle: []string{`["text"]`}}, wire.Lacking{Name: "max_chunks_per_doc", Idle: []string{"1"}})
	if err := body.Err(); err != nil {
		openai.Fail(c, err)
		return
	}
	scores, tokens, err := service.Rerank(c.Request.Context(), query, documents, truncation)
	if err != nil {
		openai.Fail(c, err)
		return
	}
	results := best(scores, limit)
	for i, r := range results {
		if !raw {
			results[i].Score = scores[r.Index].Probability
		}
		if withDocuments {
			results[i].Document = &document{documents[r.Index]}
		}
	}
	usage := openai.InputUsage{Prompt: tokens, Total: tokens}
	wire.JSON(c, http.StatusOK, ranking{ID: wire.NewID("rerank-"), Object: "list", Model: service.Name(), Results: results, Usage: usage})
}

// readText reads a string, or an object that holds one.
func readText(v wire.Value) string {
	if v.IsObject() {
		v = v.Object().Get("text")
	}
	return v.Required().Text()
}

// best returns the highest scores first. Equal ones keep the order of their documents.
func best(scores []chat.Score, limit int) []result {
	results := make([]result, len(scores))
	for i, score := range scores {
		results[i] = result{Index: i, Score: score.Raw}
	}
	slices.SortStableFunc(results, func(a, b result) int { return cmp.Compare(b.Score, a.Score) })
	return results[:min(limit, len(results))]
}
