package e2e

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"verbatim/internal/gguf"
)

func TestEachNameGetsItsModel(t *testing.T) {
	t.Parallel()
	folder := writeCompass(t)
	s := startModel(t, filepath.Join(folder, "south.gguf"), "--model", filepath.Join(folder, "north.gguf"))
	equal(t, "the models", s.statuses(t), "south:unloaded north:unloaded")
	for name, model := range map[string]string{"north": "north", "SOUTH:latest": "south", "": "south"} {
		reply := s.post(t, chatRoute, askingOf(name, "Hello")).ok(t)
		equal(t, "the reply to "+name, reply.text("model")+" "+wholeChatReply(reply).content(), model+" "+compass[model])
	}
	equal(t, "the models", s.statuses(t), "south:loaded north:loaded")
	s.awaitLog(t, "model=north prompt_tokens=", 1)

	// East is a file beside the others, but was not offered.
	for _, name := range []string{"east", filepath.Join(folder, "east.gguf"), "owner/repo"} {
		fault := s.post(t, chatRoute, askingOf(name, "Hello", streamedWithUsage)).refusal(t, http.StatusNotFound)
		equal(t, "the code", fault.text("code"), "model_not_found")
		mentions(t, fault.text("message"), "south, north")
	}
	s.get(t, "/v1/models/east").refusal(t, http.StatusNotFound)
	equal(t, "Anthropic's type", s.post(t, messagesRoute, askingOf("east", "Hi")).expect(t, http.StatusNotFound).text("error.type"), "not_found_error")
	mentions(t, s.post(t, "/api/chat", askingOf("east", "Hi")).expect(t, http.StatusNotFound).text("error"), "not found")
	equal(t, "a client's name in the log", strings.Contains(s.log(), "owner/repo"), false)
}

func TestPresetAndDefaultModel(t *testing.T) {
	t.Parallel()
	folder := writeCompass(t)
	preset := writeFile(t, "models.ini", "[north]\nctx-size = 600\n[polar]\nmodel = "+filepath.Join(folder, "north.gguf")+"\nctx-size = 700\n")
	s := startFolder(t, folder, "--models-preset", preset, "--default-model", "south")
	for name, want := range map[string]int{"north": 600, "polar": 700, "south": 4096} {
		fault := s.post(t, chatRoute, askingOf(name, strings.Repeat("a", 5000))).refusal(t, http.StatusBadRequest)
		mentions(t, fault.text("message"), fmt.Sprintf("is %d tokens", want))
	}
	equal(t, "the reply to an unknown name", s.chat(t, askingOf("gpt-5", "Hello")).content(), compass["south"])
}

func TestSwappingLosesNoRequestAndNoPrompt(t *testing.T) {
	t.Parallel()
	s := startFolder(t, writeCompass(t), "--models-max", "1", "--cache-dir", t.TempDir())
	long := askingOf("north", strings.Repeat("z", systemTokens))
	s.chat(t, long)
	var clients sync.WaitGroup
	for model, said := range compass {
		for range 4 {
			clients.Go(func() {
				if reply, err := s.tryChat(t.Context(), askingOf(model, "Hello", streamedWithUsage)); err != nil || reply.content() != said {
					t.Errorf("%s: got %+v, %v", model, reply, err)
				}
			})
		}
	}
	clients.Wait()
	s.expectCompass(t, "south")
	equal(t, "the models", s.statuses(t), "east:unloaded north:unloaded south:loaded")
	expectHit(t, s.chat(t, long))
}

func TestModelsKeepToTheMemoryBudget(t *testing.T) {
	t.Parallel()
	folder := writeCompass(t)
	probe := startFolder(t, folder, "--cache-ram", "0")
	probe.expectCompass(t, "north")
	size := probe.get(t, "/api/ps").ok(t).integer("models.0.size") >> 20

	s := startFolder(t, folder, "--cache-ram", "0", "--models-memory", fmt.Sprint(size*5/2))
	for _, model := range []string{"north", "south", "north", "east"} {
		s.expectCompass(t, model)
	}
	equal(t, "the models", s.statuses(t), "east:loaded north:loaded south:unloaded")

	s = startFolder(t, folder, "--models-memory", fmt.Sprint(size/2))
	mentions(t, s.post(t, chatRoute, asking("Hello")).refusal(t, http.StatusInternalServerError).text("message"), "--models-memory")
}

func TestAnIdleModelIsUnloaded(t *testing.T) {
	t.Parallel()
	s := startScripted(t, splitEmoji, "--idle-timeout", "20ms")
	for range 2 {
		eventually(t, "the worker has left", func() bool { return s.statuses(t) == "scripted:unloaded" && len(s.sockets()) == 0 })
		s.get(t, "/health").ok(t)
		equal(t, "the reply", s.chat(t, asking("Hello")).content(), "Hi 😀 你!")
	}
}

func TestABrokenModelFailsOnlyItsOwnRequests(t *testing.T) {
	t.Parallel()
	folder := writeCompass(t)
	must(t, os.WriteFile(filepath.Join(folder, "cut.gguf"), []byte("GGUF"), 0o600))
	misshapen := splitEmoji
	misshapen.Metadata = []gguf.Field{{Key: "llama.embedding_length", Value: 96}}
	must(t, misshapen.Write(filepath.Join(folder, "misshapen.gguf")))
	s := startFolder(t, folder)
	for model, cause := range map[string]string{"cut": "cut short", "misshapen": "shape"} {
		fault := s.post(t, chatRoute, askingOf(model, "Hello", streamedWithUsage)).refusal(t, http.StatusInternalServerError)
		mentions(t, fault.text("message"), model, cause)
	}
	equal(t, "the reply to no name", s.chat(t, asking("Hello")).content(), compass["east"])
	equal(t, "the health", s.get(t, "/health").ok(t).String(), `{"failing_models":2,"status":"degraded"}`)

	must(t, splitEmoji.Write(filepath.Join(folder, "cut.gguf")))
	equal(t, "the reply once the file is whole", s.chat(t, askingOf("cut", "Hello")).content(), "Hi 😀 你!")
}

// startSlow offers the compass and an agent's model, which does not finish loading before proceed is called: its
// template is read from a pipe.
func startSlow(t *testing.T, flags ...string) (s *server, proceed func()) {
	t.Helper()
	folder, pipe := writeCompass(t), filepath.Join(t.TempDir(), "template")
	must(t, agentScript().Write(filepath.Join(folder, "slow.gguf")))
	must(t, syscall.Mkfifo(pipe, 0o600))
	preset := writeFile(t, "models.ini", "[slow]\nchat-template-file = "+pipe)
	s = startFolder(t, folder, append(flags, "--models-preset", preset, "--sse-keep-alive", "10ms")...)
	return s, func() { must(t, os.WriteFile(pipe, []byte(agentTemplate), 0o600)) }
}

func TestStreamsThatWaitForTheirModelGetKeepAlivesAndStayValid(t *testing.T) {
	t.Parallel()
	s, proceed := startSlow(t)
	slow := object{"model": "slow", "stream": true}
	open := func(route string, body object) func() []sseEvent {
		stream := s.stream(t, route, merged(body, slow))
		events := []sseEvent{stream.next(t), stream.next(t), stream.next(t), stream.next(t)}
		return func() []sseEvent { return append(events, stream.rest(t)...) }
	}
	chat := open(chatRoute, asking("RESULT", streamedWithUsage, object{"n": 2}))
	completion := open(completionsRoute, object{"prompt": "RESULT<|im_start|>assistant\n"})
	responses := open(responsesRoute, object{"input": "RESULT"})
	messages := open(messagesRoute, asking("RESULT"))
	tooLong := open(responsesRoute, object{"input": strings.Repeat("a", 5000)})
	request, err := s.newRequest(t.Context(), http.MethodPost, "/api/chat", asking("RESULT", slow))
	must(t, err)
	ollama, err := httpClient.Do(request)
	must(t, err)
	defer ollama.Body.Close()

	s.post(t, chatRoute, asking("RESULT", slow, object{"top_p": 7})).refusal(t, http.StatusBadRequest)
	s.expectCompass(t, "north")
	proceed()

	events := chat()
	reply, err := collectChat(events)
	must(t, err)
	equal(t, "the choices", reply.Choices[0].Content+reply.Choices[1].Content, agentAnswer+agentAnswer)
	conforms(t, "CreateChatCompletionStreamResponse", chatChunks(t, events)...)
	text, chunks := "", chatChunks(t, completion())
	for _, chunk := range chunks {
		text += chunk.text("choices.0.text")
		equal(t, "a chunk's id", chunk.text("id"), chunks[0].text("id"))
	}
	equal(t, "the completion", text, agentAnswer)
	typed := responseEvents(t, responses())
	equal(t, "the response's id", typed[len(typed)-1].text("response.id"), typed[0].text("response.id"))
	equal(t, "its text", typed[len(typed)-1].text("response.output.0.content.0.text"), agentAnswer)
	equal(t, "its openings", strings.Count(outline(typed), "created"), 1)
	typed = typedEvents(t, messages())
	equal(t, "the message's openings", strings.Count(outline(typed), "message_start"), 1)
	equal(t, "its text", collectMessage(t, typed).text("content.0.text"), agentAnswer)
	mentions(t, expectFailedStream(t, responsesRoute, tooLong()), "prompt is too long")
	body, err := io.ReadAll(ollama.Body)
	must(t, err)
	equal(t, "Ollama's content", joined((&response{ollama.StatusCode, ollama.Header, body}).lines(t), "message.content"), agentAnswer)
}

func TestWaitingForAModelIsBoundedAndEndsWithTheServer(t *testing.T) {
	t.Parallel()
	s, _ := startSlow(t, "--parallel", "1", "--max-queue", "1", "--drain-timeout", "0")
	body := askingOf("slow", "RESULT", streamedWithUsage)
	leaving, staying := s.stream(t, chatRoute, body), s.stream(t, chatRoute, body)
	s.awaitSequences(t, 0, 2)
	equal(t, "Retry-After", s.post(t, chatRoute, body).Header.Get("Retry-After"), "1")
	leaving.close()
	s.awaitSequences(t, 0, 1)
	s.stop(t)
	mentions(t, expectFailedStream(t, chatRoute, staying.rest(t)), "shutting down")
}

func TestRealModelsOfEachKindShareAnAddress(t *testing.T) {
	t.Parallel()
	const embedder, reranker = "sentence-transformers/all-MiniLM-L6-v2", "cross-encoder/ms-marco-MiniLM-L6-v2"
	fetchReal(t, reranker)
	fetchReal(t, defaultModel)
	s := startReal(t, embedder, "--hf", reranker, "--hf", defaultModel, "--ctx-size", "512")
	const question = "What is the capital of France?"
	documents := []string{"Bananas are yellow.", "Paris is the capital of France."}

	vectors := s.post(t, "/v1/embeddings", object{"input": append(documents, question)}).ok(t).list("data")
	likeness := make([]float64, len(documents))
	for i := range documents {
		for j, x := range vectorOf(vectors[i]) {
			likeness[i] += x * vectorOf(vectors[2])[j]
		}
	}
	equal(t, "that the answer is the nearer document", likeness[1] > likeness[0]+0.3, true)
	ranked := s.post(t, "/v1/rerank", object{"model": reranker, "query": question, "documents": documents}).ok(t)
	equal(t, "the best document", ranked.integer("results.0.index"), 1)
	mentions(t, s.chat(t, asking(question, object{"temperature": 0, "max_tokens": 16})).content(), "Paris")
	equal(t, "the loaded models", len(s.get(t, "/api/ps").ok(t).list("models")), 3)

	t.Run("Ollama's embedding routes", func(t *testing.T) { checkOllamaEmbeddings(t, s, documents[0], vectorOf(vectors[0])) })
}
