package e2e

import (
	"encoding/json"
	"testing"

	"github.com/anthropics/anthropic-sdk-go/v2"
	anthropicoption "github.com/anthropics/anthropic-sdk-go/v2/option"
	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/openai/openai-go/v3/packages/param"
	"github.com/openai/openai-go/v3/responses"
)

func TestResponsesWithGoSDK(t *testing.T) {
	s := startScripted(t, agentScript(), "--api-key", "secret")
	client := openai.NewClient(option.WithBaseURL(s.URL+"/v1"), option.WithAPIKey("secret"), option.WithHTTPClient(httpClient))
	input := responses.ResponseInputParam{responses.ResponseInputItemParamOfMessage("Weather?", "user")}
	// turn returns the accumulator's view from before the done events, which would override the deltas.
	turn := func() (*responses.Response, responses.ResponseAccumulatorSnapshot) {
		stream := client.Responses.NewStreaming(t.Context(), responses.ResponseNewParams{
			Model: "any", Input: responses.ResponseNewParamsInputUnion{OfInputItemList: input},
			Tools: []responses.ToolUnionParam{responses.ToolParamOfFunction("weather", agentSchema, false)},
		})
		defer stream.Close()
		var accumulator responses.ResponseAccumulator
		var built responses.ResponseAccumulatorSnapshot
		for stream.Next() {
			var event responses.ResponsesServerEventUnion
			must(t, json.Unmarshal([]byte(stream.Current().RawJSON()), &event))
			must(t, accumulator.AddEvent(event))
			if stream.Current().Delta != "" {
				built = accumulator.Snapshot()
			}
		}
		must(t, stream.Err())
		final, err := accumulator.ReconstructedResponse()
		must(t, err)
		return final, built
	}
	first, built := turn()
	if len(built.Output) != 3 {
		t.Fatalf("got %+v, want reasoning, a message and a call", built.Output)
	}
	for _, item := range first.Output {
		input = append(input, param.Override[responses.ResponseInputItemUnionParam](json.RawMessage(item.RawJSON())))
	}
	call := built.Output[2]
	result, err := json.Marshal(object{"type": "function_call_output", "call_id": call.CallID, "output": agentResult})
	must(t, err)
	input = append(input, param.Override[responses.ResponseInputItemUnionParam](json.RawMessage(result)))
	second, answer := turn()
	agentLoop{
		Thought: first.Output[0].AsReasoning().Content[0].Text, Text: built.OutputText(), Tool: call.Name,
		City: parseJSON(t, []byte(call.Arguments)).text("city"), Answer: answer.OutputText(),
		FirstPrompt: int(first.Usage.InputTokens), SecondCached: int(second.Usage.InputTokensDetails.CachedTokens),
	}.check(t)
}

func TestMessagesWithGoSDK(t *testing.T) {
	s := startScripted(t, agentScript(), "--api-key", "secret")
	client := anthropic.NewClient(anthropicoption.WithBaseURL(s.URL), anthropicoption.WithAPIKey("secret"), anthropicoption.WithHTTPClient(httpClient))
	request := anthropic.MessageNewParams{
		Model: "any", MaxTokens: 100, Messages: []anthropic.MessageParam{anthropic.NewUserMessage(anthropic.NewTextBlock("Weather?"))},
		Tools: []anthropic.ToolUnionParam{anthropic.ToolUnionParamOfTool(anthropic.ToolInputSchemaParam{Properties: agentSchema["properties"]}, "weather")},
	}
	turn := func(blocks int, reason anthropic.StopReason) (message anthropic.Message) {
		stream := client.Messages.NewStreaming(t.Context(), request)
		defer stream.Close()
		for stream.Next() {
			must(t, message.Accumulate(stream.Current()))
		}
		must(t, stream.Err())
		if len(message.Content) != blocks || message.StopReason != reason {
			t.Fatalf("got %s, want %d blocks and %s", message.RawJSON(), blocks, reason)
		}
		return message
	}
	first := turn(3, anthropic.StopReasonToolUse)
	call := first.Content[2]
	request.Messages = append(request.Messages, first.ToParam(), anthropic.NewUserMessage(anthropic.NewToolResultBlock(call.ID, agentResult, false)))
	second := turn(1, anthropic.StopReasonEndTurn)
	agentLoop{
		Thought: first.Content[0].Thinking, Text: first.Content[1].Text, Tool: call.Name,
		City: parseJSON(t, call.Input).text("city"), Answer: second.Content[0].Text,
		FirstPrompt: int(first.Usage.InputTokens + first.Usage.CacheReadInputTokens), SecondCached: int(second.Usage.CacheReadInputTokens),
	}.check(t)
}

func TestAgentsWithPythonSDKs(t *testing.T) {
	for _, api := range []string{"responses", "messages"} {
		t.Run(api, func(t *testing.T) {
			var loop agentLoop
			must(t, json.Unmarshal(runPython(t, "current", "agent_loop.py", api, startScripted(t, agentScript()).URL, agentResult), &loop))
			loop.check(t)
		})
	}
}
