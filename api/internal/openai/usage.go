package openai

import (
	"time"

	"github.com/gin-gonic/gin"

	"verbatim/internal/chat"
)

type usage struct {
	Prompt        int `json:"prompt_tokens"`
	Completion    int `json:"completion_tokens"`
	Total         int `json:"total_tokens"`
	PromptDetails struct {
		Cached int `json:"cached_tokens"`
	} `json:"prompt_tokens_details"`
	CompletionDetails struct {
		Reasoning int `json:"reasoning_tokens"`
	} `json:"completion_tokens_details"`
}

func usageOf(counts chat.Usage) *usage {
	u := &usage{Prompt: counts.Prompt, Completion: counts.Completion, Total: counts.Prompt + counts.Completion}
	u.PromptDetails.Cached = counts.Cached
	u.CompletionDetails.Reasoning = counts.Reasoning
	return u
}

// InputUsage is the usage of a request that generates nothing.
type InputUsage struct {
	Prompt int `json:"prompt_tokens"`
	Total  int `json:"total_tokens"`
}

// Timings are llama-server's. The prompt's time runs to the first token, queueing included.
type Timings struct {
	Cached            int     `json:"cache_n"`
	Prompt            int     `json:"prompt_n"`
	PromptTime        float64 `json:"prompt_ms"`
	PromptTimeEach    float64 `json:"prompt_per_token_ms"`
	PromptRate        float64 `json:"prompt_per_second"`
	Predicted         int     `json:"predicted_n"`
	PredictedTime     float64 `json:"predicted_ms"`
	PredictedTimeEach float64 `json:"predicted_per_token_ms"`
	PredictedRate     float64 `json:"predicted_per_second"`
}

// TimingsOf returns those of a request whose last token has come.
func TimingsOf(c *gin.Context, counts chat.Usage) *Timings {
	report := chat.ReportIn(c.Request.Context())
	t := &Timings{Cached: counts.Cached, Prompt: counts.Prompt - counts.Cached, Predicted: counts.Completion}
	t.PromptTime, t.PromptTimeEach, t.PromptRate = pace(t.Prompt, report.Wait()-report.Loading)
	t.PredictedTime, t.PredictedTimeEach, t.PredictedRate = pace(t.Predicted-1, report.LastToken.Sub(report.FirstToken))
	return t
}

func pace(tokens int, took time.Duration) (milliseconds, each, perSecond float64) {
	if tokens <= 0 || took <= 0 {
		return 0, 0, 0
	}
	milliseconds = took.Seconds() * 1000
	return milliseconds, milliseconds / float64(tokens), float64(tokens) / took.Seconds()
}
