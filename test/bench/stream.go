package main

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"
)

// client opens a connection for each request, since llama-server closes one after a stream without saying so.
var client = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: 15 * time.Minute}

type message struct {
	Role    string `json:"role"`
	Content any    `json:"content"` // a string, or parts
}

// request holds only standard fields, so that any server takes it, and ignore_eos where it is set. top_k and min_p are
// set at each server's start.
type request struct {
	Model          string          `json:"model"`
	Messages       []message       `json:"messages"`
	MaxTokens      int             `json:"max_tokens"`
	Temperature    float64         `json:"temperature"`
	TopP           float64         `json:"top_p"`
	Seed           int32           `json:"seed"`
	ResponseFormat json.RawMessage `json:"response_format,omitempty"`
	IgnoreEOS      bool            `json:"ignore_eos,omitempty"`
	Stream         bool            `json:"stream"`
	StreamOptions  json.RawMessage `json:"stream_options"`

	onText func() // if set, called as each piece of text arrives
}

type usage struct {
	Prompt  int `json:"prompt_tokens"`
	Written int `json:"completion_tokens"`
	Details struct {
		Cached *int `json:"cached_tokens"` // nil where the server does not say
	} `json:"prompt_tokens_details"`
}

// reply is a stream as the client saw it.
type reply struct {
	usage
	sent     time.Time
	arrivals []time.Time // of each chunk with text; never empty without an error
	text     string
}

func (r reply) first() time.Time { return r.arrivals[0] }
func (r reply) last() time.Time  { return r.arrivals[len(r.arrivals)-1] }

// wait returns the seconds to the first token.
func (r reply) wait() float64 { return r.first().Sub(r.sent).Seconds() }

// chat sends a request and reads its stream. With an error, the reply holds what had arrived.
func (s *server) chat(ctx context.Context, r request) (reply, error) {
	r.Model = cmp.Or(r.Model, s.model)
	r.Stream = true
	r.StreamOptions = json.RawMessage(`{"include_usage":true}`)
	body, err := json.Marshal(r)
	if err != nil {
		return reply{}, err
	}
	post, err := http.NewRequestWithContext(ctx, http.MethodPost, s.url+"/v1/chat/completions", bytes.NewReader(body))
	if err != nil {
		return reply{}, err
	}
	post.Header.Set("Content-Type", "application/json")
	sent := time.Now()
	response, err := cmp.Or(s.client, client).Do(post)
	if err != nil {
		return reply{}, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		detail, _ := io.ReadAll(io.LimitReader(response.Body, 400))
		return reply{}, fmt.Errorf("%s: %s", response.Status, bytes.TrimSpace(detail))
	}
	answer, err := readStream(response.Body, func() time.Time {
		if r.onText != nil {
			r.onText()
		}
		return time.Now()
	})
	answer.sent = sent
	return answer, err
}

type chunk struct {
	Choices []struct {
		Delta struct {
			Content          string
			Reasoning        string
			ReasoningContent string `json:"reasoning_content"`
		}
		FinishReason string `json:"finish_reason"`
	}
	Usage *usage
	Error any
}

// readStream reads server-sent events to their end. It calls stamp for each chunk with text, so a role chunk or a
// keep-alive never counts as a token.
func readStream(body io.Reader, stamp func() time.Time) (reply, error) {
	var r reply
	finished := false
	lines := bufio.NewScanner(body)
	lines.Buffer(nil, 1<<20)
	for lines.Scan() {
		data, isData := strings.CutPrefix(lines.Text(), "data:")
		if !isData || strings.TrimSpace(data) == "[DONE]" {
			continue
		}
		var c chunk
		if err := json.Unmarshal([]byte(data), &c); err != nil {
			return r, fmt.Errorf("bad chunk %.80q: %w", data, cmp.Or(lines.Err(), err))
		}
		if c.Error != nil {
			return r, fmt.Errorf("error event: %v", c.Error)
		}
		for _, choice := range c.Choices {
			if text := choice.Delta.Reasoning + choice.Delta.ReasoningContent + choice.Delta.Content; text != "" {
				r.arrivals = append(r.arrivals, stamp())
				r.text += text
			}
			finished = finished || choice.FinishReason != ""
		}
		if c.Usage != nil {
			r.usage = *c.Usage
		}
	}
	switch {
	case lines.Err() != nil:
		return r, lines.Err()
	case !finished:
		return r, errors.New("the stream ended with no finish_reason")
	case len(r.arrivals) == 0:
		return r, errors.New("the reply has no text")
	case r.Written == 0:
		return r, errors.New("the stream has no usage")
	}
	return r, nil
}
