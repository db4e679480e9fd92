package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"net/url"
	"path/filepath"
	"strings"
	"testing"
	"time"

	ollama "github.com/ollama/ollama/api"

	"verbatim/internal/testmodel"
)

// lines returns the objects of a stream of Ollama's.
func (r *response) lines(t testing.TB) (lines []document) {
	t.Helper()
	if kind := r.Header.Get("Content-Type"); r.Status != http.StatusOK || kind != "application/x-ndjson" || !bytes.HasSuffix(r.Body, []byte("\n")) {
		t.Fatalf("got %d (%s), want whole lines: %.600s", r.Status, kind, r.Body)
	}
	for line := range bytes.Lines(r.Body) {
		lines = append(lines, parseJSON(t, line))
	}
	return lines
}

func joined(lines []document, path string) (text string) {
	for _, line := range lines {
		text += line.text(path)
	}
	return text
}

func (s *server) ollamaClient(t testing.TB) *ollama.Client {
	t.Helper()
	base, err := url.Parse(s.URL)
	must(t, err)
	return ollama.NewClient(base, httpClient)
}

var unstreamed = object{"stream": false}

func TestOllamaToolLoopWithTheGoClient(t *testing.T) {
	t.Parallel()
	s := startScripted(t, agentScript(), eagerKeepAlives...)
	client, properties := s.ollamaClient(t), ollama.NewToolPropertiesMap()
	properties.Set("city", ollama.ToolProperty{Type: ollama.PropertyType{"string"}})
	request := &ollama.ChatRequest{Model: "any", Messages: []ollama.Message{{Role: "user", Content: "Weather?"}}, Tools: ollama.Tools{
		{Type: "function", Function: ollama.ToolFunction{Name: "weather", Parameters: ollama.ToolFunctionParameters{Type: "object", Properties: properties}}},
		{Function: ollama.ToolFunction{Name: "now"}},
	}}
	turn := func() (message ollama.Message, last ollama.ChatResponse) {
		must(t, client.Chat(t.Context(), request, func(part ollama.ChatResponse) error {
			equal(t, "that a line follows the last", last.Done, false)
			message.Content += part.Message.Content
			message.Thinking += part.Message.Thinking
			message.ToolCalls = append(message.ToolCalls, part.Message.ToolCalls...)
			message.Role, last = part.Message.Role, part
			return nil
		}))
		equal(t, "the ending", fmt.Sprint(last.Done, last.DoneReason, last.Model), "truestopany")
		if parts := last.LoadDuration + last.PromptEvalDuration + last.EvalDuration; last.EvalDuration <= 0 || (parts-last.TotalDuration).Abs() > time.Microsecond {
			t.Errorf("the durations do not add up: %+v", last.Metrics)
		}
		return message, last
	}
	first, ending := turn()
	equal(t, "the calls", len(first.ToolCalls), 1)
	call := first.ToolCalls[0]
	city, _ := call.Function.Arguments.Get("city")
	request.Messages = append(request.Messages, first, ollama.Message{Role: "tool", Content: agentResult, ToolName: "weather", ToolCallID: call.ID})
	second, _ := turn()
	agentLoop{
		Thought: first.Thinking, Text: first.Content, Tool: call.Function.Name, City: fmt.Sprint(city), Answer: second.Content,
		FirstPrompt: ending.PromptEvalCount, SecondCached: s.metric(t, `verbatim_cache_hit_tokens_total{tier="pool"}`),
	}.check(t)
}

func TestOllamaToolLoopWithThePythonClient(t *testing.T) {
	t.Parallel()
	s := startScripted(t, agentScript(), eagerKeepAlives...)
	var loop agentLoop
	must(t, json.Unmarshal(runPython(t, "current", "agent_loop.py", "ollama", s.URL, agentResult), &loop))
	loop.SecondCached = s.metric(t, `verbatim_cache_hit_tokens_total{tier="pool"}`) // this API does not tell
	loop.check(t)
}

func TestOllamaChat(t *testing.T) {
	t.Parallel()
	s := startScripted(t, agentScript(testmodel.Reply{Trigger: "BROKEN", Pieces: []string{"<tool_call>", `{"name": "weather", "arguments": `, `{"city": Oslo}}`, "</tool_call>"}}))
	tools := object{"tools": []object{{"type": "function", "function": object{"name": "weather", "description": "The forecast", "parameters": agentSchema}}}}
	chat := func(text string, fields ...object) document {
		return s.post(t, "/api/chat", merged(asking(text, fields...), unstreamed)).ok(t)
	}
	options := func(values object) object { return object{"options": values} }

	whole := chat("Weather?", tools)
	s.hasJustRead(t, whole.integer("prompt_eval_count"), agentOffer, agentTurn("user", "Weather?"))
	equal(t, "the message", whole.text("message.thinking")+whole.text("message.content"), agentThought+agentText)
	equal(t, "the call", whole.at("message.tool_calls.0.function").String(), `{"arguments":{"city":"Zürich 🏔️","days":2},"index":0,"name":"weather"}`)

	cut := chat("Weather?", tools, options(object{"num_predict": 11}))
	equal(t, "a call that is cut off", fmt.Sprint(cut.text("done_reason"), cut.integer("eval_count"), cut.has("message.tool_calls")), "length11 false")
	equal(t, "the text up to a stop", chat("RESULT", options(object{"stop": []string{" today"}, "num_predict": -1})).text("message.content"), "Sunny 🌞")
	long := chat("RESULT"+strings.Repeat("a", 500), options(object{"num_ctx": 16, "temperature": nil, "mirostat": 0}))
	equal(t, "the reply to more than num_ctx", fmt.Sprint(long.text("message.content"), long.integer("prompt_eval_count") > 500), agentAnswer+"true")
	equal(t, "the logprobs", len(chat("RESULT", object{"logprobs": true, "top_logprobs": 2}).list("logprobs.1.top_logprobs")), 2)
	equal(t, "a schema's answer", strings.TrimSpace(chat("RESULT", object{"format": object{"enum": []string{"Oslo"}}}).text("message.content")), `"Oslo"`)
	equal(t, "how JSON begins", strings.TrimSpace(chat("RESULT", object{"format": "json"}, options(object{"num_predict": 40})).text("message.content"))[0], '{')

	unthinking := chat("RESULT 2", object{"think": false})
	s.hasJustReadText(t, unthinking.integer("prompt_eval_count"), agentTurn("user", "RESULT 2")+"<|im_start|>assistant\n<think></think>")

	lines := s.post(t, "/api/chat", asking("RESULT")).lines(t)
	equal(t, "the stream", fmt.Sprint(joined(lines, "message.content"), lines[0].at("done"), lines[len(lines)-1].at("done")), agentAnswer+"false true")
	mentions(t, s.post(t, "/api/chat", asking("BROKEN", tools)).expect(t, http.StatusInternalServerError).text("error"), "no JSON object")

	for words, body := range map[string]object{
		"options.temperature": asking("Hi", options(object{"temperature": "warm"})),
		"format":              asking("Hi", object{"format": "yaml"}),
		"think":               asking("Hi", object{"think": "hard"}),
		"keep_alive":          asking("Hi", object{"keep_alive": "soon"}),
		"prompt is too long":  asking(strings.Repeat("a", 5000), options(object{"num_ctx": 8192})),
		"messages[0].role":    {"messages": []object{{"role": "wizard"}}},
		"image":               {"messages": []object{{"role": "user", "images": []string{"AAAA"}}}},
		"/api/generate":       {"prompt": "Hi"},
	} {
		mentions(t, s.post(t, "/api/chat", body).expect(t, http.StatusBadRequest).text("error"), words)
	}
}

func TestOllamaGenerate(t *testing.T) {
	t.Parallel()
	s := startScripted(t, agentScript())
	generate := func(body object) document { return s.post(t, "/api/generate", merged(body, unstreamed)).ok(t) }
	first := generate(object{"system": "Be brief.", "prompt": "RESULT"})
	turns := agentTurn("system", "Be brief.") + agentTurn("user", "RESULT")
	s.hasJustRead(t, first.integer("prompt_eval_count"), turns)
	equal(t, "the response", first.text("response"), agentAnswer)

	second := generate(object{"prompt": "More", "context": first.at("context"), "options": object{"num_predict": 1}})
	mentions(t, s.post(t, "/detokenize", object{"tokens": second.at("context")}).ok(t).text("content"),
		turns+"<|im_start|>assistant\n"+agentAnswer+"<|im_end|>"+agentTurn("user", "More"))

	lines := s.post(t, "/api/generate", object{"prompt": "Weather?", "options": object{"num_predict": 7}}).lines(t)
	equal(t, "the stream", joined(lines, "thinking")+"|"+joined(lines, "response"), agentThought+"|"+agentText)

	const rawPrompt = "RESULT<|im_start|>assistant\n"
	raw := generate(object{"prompt": rawPrompt, "raw": true})
	s.hasJustReadText(t, raw.integer("prompt_eval_count"), rawPrompt)
	equal(t, "a raw prompt's schema", strings.TrimSpace(generate(object{"prompt": rawPrompt, "raw": true, "format": object{"const": true}}).text("response")), "true")

	for words, body := range map[string]object{
		"template":                  {"prompt": "Hi", "template": "{{ .Prompt }}"},
		"system, context or images": {"prompt": "Hi", "raw": true, "system": "Be brief."},
		"context":                   {"prompt": "Hi", "context": []int{1 << 30}},
		"fill-in-the-middle":        {"prompt": "Hi", "suffix": "!"},
		"/api/chat":                 asking("Hi"),
	} {
		mentions(t, s.post(t, "/api/generate", body).expect(t, http.StatusBadRequest).text("error"), words)
	}
}

func TestOllamaListsLoadsAndUnloads(t *testing.T) {
	t.Parallel()
	folder := writeCompass(t)
	must(t, agentScript().Write(filepath.Join(folder, "agent.gguf")))
	s := startFolder(t, folder)
	client, ctx := s.ollamaClient(t), t.Context()
	must(t, client.Heartbeat(ctx))
	version, err := client.Version(ctx)
	equal(t, "the version", fmt.Sprint(version, err), "0.17.4<nil>")
	list, err := client.List(ctx)
	must(t, err)
	first := list.Models[0]
	equal(t, "the list", fmt.Sprint(len(list.Models), first.Name, len(first.Digest), first.Details.Family, first.Size > 0), "4agent:latest64llamatrue")
	for model, want := range map[string]string{"agent": "[completion tools thinking]", "north:latest": "[completion tools]"} {
		shown, err := client.Show(ctx, &ollama.ShowRequest{Model: model})
		must(t, err)
		equal(t, model+"'s capabilities", fmt.Sprint(shown.Capabilities), want)
		equal(t, "its context", shown.ModelInfo["llama.context_length"], any(4096.0))
	}
	running := func() []ollama.ProcessModelResponse {
		list, err := client.ListRunning(ctx)
		must(t, err)
		return list.Models
	}
	equal(t, "the models that listing has loaded", len(running()), 0)

	doneReason := func(keepAlive any) string {
		return s.post(t, "/api/generate", object{"model": "north", "keep_alive": keepAlive, "stream": false}).ok(t).text("done_reason")
	}
	for keepAlive, hours := range map[any]float64{"2h": 2, 3600: 1, "7200": 2, -1: 292 * 365.25 * 24} {
		equal(t, "done_reason", doneReason(keepAlive), "load")
		if left := time.Until(running()[0].ExpiresAt).Hours(); math.Abs(left/hours-1) > 0.1 {
			t.Errorf("with a keep_alive of %v it stays for %v hours", keepAlive, left)
		}
	}
	equal(t, "done_reason", doneReason(0), "unload")
	equal(t, "done_reason", doneReason("0s"), "unload")
	equal(t, "the loads", fmt.Sprint(len(running()), s.metric(t, `verbatim_model_loads_total{model="north"}`)), "0 1")
	lines := s.post(t, "/api/chat", askingOf("south", "Hello", object{"keep_alive": 0})).lines(t)
	equal(t, "the reply", joined(lines, "message.content"), compass["south"])
	eventually(t, "it has left", func() bool { return len(running()) == 0 })

	progress := func(ollama.ProgressResponse) error { return nil }
	mentions(t, fmt.Sprint(client.Pull(ctx, &ollama.PullRequest{Model: "llama3"}, progress)), "--hf")
	mentions(t, fmt.Sprint(client.Pull(ctx, &ollama.PullRequest{Model: "north"}, progress)), "north:latest")
	mentions(t, fmt.Sprint(client.Create(ctx, &ollama.CreateRequest{Model: "new"}, progress)), "--models-preset")
	mentions(t, fmt.Sprint(client.Delete(ctx, &ollama.DeleteRequest{Model: "north"})), "remove the file")
	mentions(t, s.get(t, "/api/nonesuch").expect(t, http.StatusNotFound).text("error"), "no route")
}

// checkOllamaEmbeddings needs a server with a real embedder, and a text's vector from OpenAI's route.
func checkOllamaEmbeddings(t *testing.T, s *server, text string, want []float64) {
	client, ctx := s.ollamaClient(t), t.Context()
	reply, err := client.Embed(ctx, &ollama.EmbedRequest{Input: []string{"Other.", text}})
	must(t, err)
	var vector []float64
	for _, x := range reply.Embeddings[1] {
		vector = append(vector, float64(x))
	}
	pointsAlong(t, "the vector", vector, want)

	older, err := client.Embeddings(ctx, &ollama.EmbeddingRequest{Prompt: text})
	must(t, err)
	length := 0.0
	for _, x := range older.Embedding {
		length = math.Hypot(length, x)
	}
	equal(t, "that the older route's vector is as the model gave it", length > 2 && math.Abs(older.Embedding[0]/length-want[0]) < 1e-3, true)

	long := &ollama.EmbedRequest{Input: strings.Repeat("word ", 2000), Dimensions: 8}
	_, err = client.Embed(ctx, long)
	mentions(t, fmt.Sprint(err), `"truncate": true`)
	long.Truncate = new(true)
	reply, err = client.Embed(ctx, long)
	must(t, err)
	equal(t, "the cut input", fmt.Sprint(reply.PromptEvalCount, len(reply.Embeddings[0])), "512 8")
}
