package responses

import (
	"encoding/json"

	"verbatim/api/internal/openai"
	"verbatim/internal/chat"
)

// response is a response on the wire.
type response struct {
	ID         string        `json:"id"`
	Object     string        `json:"object"`
	Created    int64         `json:"created_at"`
	Model      string        `json:"model"`
	Status     string        `json:"status"`
	Error      *failure      `json:"error"`
	Incomplete *cutOff       `json:"incomplete_details"`
	Output     []*itemObject `json:"output"`
	Usage      *usage        `json:"usage,omitzero"`
	settings
}

type failure struct {
	Code    string `json:"code"`
	Message string `json:"message"`
}

type cutOff struct {
	Reason string `json:"reason"`
}

// settings are the request's fields that a response repeats, in the form that the specification gives them.
type settings struct {
	Tools      []toolObject `json:"tools"`
	ToolChoice any          `json:"tool_choice"` // a mode, or a toolObject
	Parallel   bool         `json:"parallel_tool_calls"`
	Text       struct {
		Format format `json:"format"`
	} `json:"text"`
	Temperature  *float32                   `json:"temperature"`
	TopP         *float32                   `json:"top_p"`
	MaxTokens    *int                       `json:"max_output_tokens"`
	Instructions *string                    `json:"instructions"`
	Metadata     map[string]json.RawMessage `json:"metadata"`
	Store        bool                       `json:"store"`
	Previous     *string                    `json:"previous_response_id"`
	Truncation   string                     `json:"truncation"`
}

type toolObject struct {
	Type        string          `json:"type"`
	Name        string          `json:"name,omitzero"`
	Description *string         `json:"description,omitzero"`
	Parameters  json.RawMessage `json:"parameters,omitzero"`
	Strict      *bool           `json:"strict,omitzero"`
	Tools       []toolObject    `json:"tools,omitzero"`
	Execution   string          `json:"execution,omitzero"`
}

type format struct {
	Type   string          `json:"type"`
	Name   *string         `json:"name,omitzero"`
	Schema json.RawMessage `json:"schema,omitzero"`
	Strict *bool           `json:"strict,omitzero"`
}

type usage struct {
	Input        int `json:"input_tokens"`
	Output       int `json:"output_tokens"`
	Total        int `json:"total_tokens"`
	InputDetails struct {
		Cached  int `json:"cached_tokens"`
		Written int `json:"cache_write_tokens"`
	} `json:"input_tokens_details"`
	OutputDetails struct {
		Reasoning int `json:"reasoning_tokens"`
	} `json:"output_tokens_details"`
}

func usageOf(counts chat.Usage) *usage {
	u := &usage{Input: counts.Prompt, Output: counts.Completion, Total: counts.Prompt + counts.Completion}
	u.InputDetails.Cached = counts.Cached
	u.OutputDetails.Reasoning = counts.Reasoning
	return u
}

// event is any event of a stream.
type event struct {
	Type     string    `json:"type"`
	Sequence int       `json:"sequence_number"`
	Response *response `json:"response,omitzero"`

	ItemID       string      `json:"item_id,omitzero"`
	OutputIndex  *int        `json:"output_index,omitzero"`
	ContentIndex *int        `json:"content_index,omitzero"`
	Item         *itemObject `json:"item,omitzero"`
	Part         *part       `json:"part,omitzero"`

	Delta     *string         `json:"delta,omitzero"`
	Text      *string         `json:"text,omitzero"`
	Name      string          `json:"name,omitzero"`
	Arguments *string         `json:"arguments,omitzero"`
	Input     *string         `json:"input,omitzero"`
	Logprobs  openai.Logprobs `json:"logprobs,omitzero"`
}
