package e2e

import (
	"errors"
	"net/http"
	"testing"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
)

// With keep-alives this frequent, each client meets some.
var eagerKeepAlives = []string{"--sse-keep-alive", "200us"}

func TestOpenAIGoChat(t *testing.T) {
	t.Parallel()
	s := startScripted(t, weatherScript(t), eagerKeepAlives...)
	client := openai.NewClient(option.WithBaseURL(s.URL+"/v1"), option.WithAPIKey("unused"), option.WithHTTPClient(httpClient), option.WithMaxRetries(0))
	accumulate := func(params openai.ChatCompletionNewParams) openai.ChatCompletionChoice {
		params.StreamOptions.IncludeUsage = openai.Bool(true)
		stream := client.Chat.Completions.NewStreaming(t.Context(), params)
		defer stream.Close()
		var whole openai.ChatCompletionAccumulator
		for stream.Next() {
			if !whole.AddChunk(stream.Current()) {
				t.Fatalf("the accumulator refuses %s", stream.Current().RawJSON())
			}
		}
		must(t, stream.Err())
		if len(whole.Choices) != 1 || whole.Usage.CompletionTokens == 0 {
			t.Fatalf("the accumulator has %+v", whole.ChatCompletion)
		}
		return whole.Choices[0]
	}
	userSays := func(text string) openai.ChatCompletionNewParams {
		return openai.ChatCompletionNewParams{Messages: []openai.ChatCompletionMessageParamUnion{openai.UserMessage(text)}}
	}
	hello := accumulate(userSays("Hello"))
	equal(t, "the text", hello.Message.Content+hello.FinishReason, manyScripts+"stop")

	params := userSays(weatherQuestion)
	params.Tools = append(params.Tools, openai.ChatCompletionFunctionTool(openai.FunctionDefinitionParam{Name: "get_weather"}))
	called := accumulate(params)
	choice := chatChoice{Content: called.Message.Content, Finish: called.FinishReason}
	params.Messages = append(params.Messages, called.Message.ToParam())
	for _, call := range called.Message.ToolCalls {
		choice.Calls = append(choice.Calls, chatCall{call.ID, call.Function.Name, call.Function.Arguments})
		params.Messages = append(params.Messages, openai.ToolMessage(weatherResult, call.ID))
	}
	expectWeatherCalls(t, choice)
	equal(t, "the answer", accumulate(params).Message.Content, weatherAnswer)

	params.N = openai.Int(0)
	_, err := client.Chat.Completions.New(t.Context(), params)
	if fault, ok := errors.AsType[*openai.Error](err); !ok || fault.StatusCode != http.StatusBadRequest || fault.Param != "n" {
		t.Errorf("a bad request gives %v", err)
	}
}

func TestOpenAIPythonChat(t *testing.T) {
	t.Parallel()
	s := startScripted(t, weatherScript(t), eagerKeepAlives...)
	replies := parseJSON(t, runPython(t, "current", "openai_chat.py", s.URL+"/v1", weatherQuestion, weatherResult))
	for name, want := range map[string]string{"sync": manyScripts, "async": manyScripts, "answer": weatherAnswer} {
		equal(t, name, replies.text(name+".choices.0.message.content"), want)
		equal(t, name+"'s role", replies.text(name+".choices.0.message.role"), "assistant")
		equal(t, name+"'s finish", replies.text(name+".choices.0.finish_reason"), "stop")
	}
	called := wholeChatReply(replies.at("call")).Choices[0]
	expectWeatherCalls(t, called)
	equal(t, "the reasoning", called.Reasoning, "I should look.")
}

func TestHuggingFaceHubChat(t *testing.T) {
	t.Parallel()
	s := startScripted(t, weatherScript(t), eagerKeepAlives...)
	for _, version := range []string{"hub-0.24.0", "hub-0.24.5", "hub-0.24.6", "current"} {
		t.Run(version, func(t *testing.T) {
			replies := parseJSON(t, runPython(t, version, "hub_stream.py", s.URL))
			for _, client := range []string{"sync", "async"} {
				equal(t, client, replies.text(client+".content"), manyScripts)
				equal(t, client+"'s finish reasons", replies.text(client+".finishes"), "stop")
			}
		})
	}
}
