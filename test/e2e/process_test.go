package e2e

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"verbatim/internal/gguf"
)

func TestBannerAndModels(t *testing.T) {
	t.Parallel()
	s := launch(t, nil, "-m", writeScript(t, splitEmoji), "--port", "0", "-t", "1", "-b", "8").ready(t)
	mentions(t, s.banner(), "scripted", "CPU", "32768 tokens")
	equal(t, "the health", s.get(t, "/health").ok(t).String(), `{"status":"ok"}`)
	model := s.get(t, "/v1/models").ok(t).at("data.0")
	equal(t, "the model's name", model.text("id"), "scripted")
	equal(t, "its context", model.integer("context_length"), 32768)
	equal(t, "the model under another name", s.get(t, "/v1/models/owner/name").ok(t).String(), model.String())

	t.Run("the curl line works", func(t *testing.T) {
		if _, err := exec.LookPath("curl"); err != nil {
			t.Skip("curl is missing")
		}
		line := regexp.MustCompile(`curl .*`).FindString(s.banner())
		equal(t, "the reply", wholeChatReply(parseJSON(t, runTool(t, "sh", "-c", line))).content(), "Hi 😀 你!")
	})
}

func TestHelpAndVersion(t *testing.T) {
	t.Parallel()
	for flag, words := range map[string][]string{
		"--help":    {"--model", "--hf", "--host", "--port", "--ctx-size", "--parallel", "--threads", "--alias", "VERBATIM_"},
		"--version": {"Verbatim ", "llama.cpp"},
	} {
		s := launch(t, []string{"VERBATIM_PORT=nonsense"}, flag)
		equal(t, flag+"'s exit code", s.exitCode(t), 0)
		mentions(t, s.banner(), words...)
	}
}

func TestFlagsAsEnvironmentVariables(t *testing.T) {
	t.Parallel()
	environment := []string{
		"VERBATIM_MODEL=" + writeScript(t, splitEmoji), "VERBATIM_PORT=0", "VERBATIM_THREADS=1",
		"VERBATIM_CTX_SIZE=512", "VERBATIM_ALIAS=from-variable", "VERBATIM_API_KEY=old",
	}
	s := launch(t, environment).ready(t)
	s.get(t, "/v1/models").refusal(t, http.StatusUnauthorized)
	equal(t, "the context", s.get(t, "/v1/models", "X-Api-Key", "old").ok(t).integer("data.0.context_length"), 512)
	equal(t, "the name", s.post(t, chatRoute, asking("Hello"), "X-Api-Key", "old").ok(t).text("model"), "from-variable")

	s = launch(t, environment, "--alias", "from-flag", "--api-key", "new", "-c", "600", "-np", "2").ready(t)
	s.get(t, "/v1/models", "X-Api-Key", "old").refusal(t, http.StatusUnauthorized)
	model := s.get(t, "/v1/models", "X-Api-Key", "new").ok(t).at("data.0")
	equal(t, "the name and context", fmt.Sprint(model.text("id"), model.integer("context_length")), "from-flag600")

	expectFailedStart(t, launch(t, append(environment, "VERBATIM_PARALLEL=many")), "VERBATIM_PARALLEL")
}

func expectFailedStart(t *testing.T, s *server, words ...string) {
	t.Helper()
	eventually(t, "the start ends", func() bool { return s.hasExited() || s.banner() != "" })
	if s.banner() != "" {
		t.Fatalf("the server has started: %s", s.banner())
	}
	equal(t, "the exit code", s.exitCode(t), 1)
	if !regexp.MustCompile(`^error: .{10,500}\n$`).MatchString(s.log()) {
		t.Errorf("the output is not one short line: %q", s.log())
	}
	mentions(t, s.log(), words...)
}

func TestBadModelFailsWithOneLine(t *testing.T) {
	t.Parallel()
	good, err := os.ReadFile(writeScript(t, splitEmoji))
	must(t, err)
	changed := func(at int, value uint64) string {
		content := bytes.Clone(good)
		binary.LittleEndian.PutUint64(content[at:], value)
		return writeFile(t, "bad.gguf", string(content))
	}
	cut := func(length int) string { return writeFile(t, "bad.gguf", string(good[:length])) }
	replaced := func(old, replacement string) string {
		return writeFile(t, "bad.gguf", strings.ReplaceAll(string(good), old, replacement))
	}
	with := func(key string, value any) string {
		script := splitEmoji
		script.Metadata = []gguf.Field{{Key: key, Value: value}}
		return writeScript(t, script)
	}
	for name, c := range map[string]struct{ path, words string }{
		"missing":              {filepath.Join(t.TempDir(), "absent.gguf"), "absent.gguf"},
		"a folder":             {t.TempDir(), "directory"},
		"empty":                {cut(0), "bad.gguf"},
		"not GGUF":             {writeFile(t, "page.gguf", "<!DOCTYPE html><title>Not found</title>"), "GGUF"},
		"cut in the header":    {cut(10), "bad.gguf"},
		"cut in the metadata":  {cut(1000), "bad.gguf"},
		"cut in the weights":   {cut(len(good) - 100), "bad.gguf"},
		"a later version":      {changed(4, 99), "version"},
		"too many tensors":     {changed(8, 1<<60), "bad.gguf"},
		"too many fields":      {changed(16, 1<<60), "bad.gguf"},
		"too long a key":       {changed(24, 1<<40), "bad.gguf"},
		"a missing tensor":     {replaced("attn_q.weight", "attn_x.weight"), "attn_q"},
		"unknown architecture": {replaced("llama", "nosuc"), "nosuc"},
		"a wrong width":        {with("llama.embedding_length", 96), "shape"},
		"too many layers":      {with("llama.block_count", 100_000), "scripted.gguf"},
		"a broken template":    {with("tokenizer.chat_template", "{% for %}"), "--chat-template-file"},
	} {
		t.Run(name, func(t *testing.T) {
			expectFailedStart(t, launch(t, nil, "--model", c.path, "--port", "0", "--threads", "1", "--ctx-size", "512"), c.words)
		})
	}
}

// The engine falls back on another, so a model that is newer than the engine gets the wrong tokens.
func TestUnknownPreTokenizerIsNotPassedOverInSilence(t *testing.T) {
	t.Parallel()
	script := splitEmoji
	script.Pre = "nonesuch"
	s := launch(t, nil, "--model", writeScript(t, script), "--port", "0", "--threads", "1", "--ctx-size", "512")
	eventually(t, "the start ends", func() bool { return s.hasExited() || s.banner() != "" })
	s.kill()
	mentions(t, s.log(), "pre-tokenizer")
}

func TestBadSettingFailsWithOneLine(t *testing.T) {
	t.Parallel()
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer taken.Close()
	_, port, _ := net.SplitHostPort(taken.Addr().String())
	model := writeScript(t, splitEmoji)
	for _, c := range []struct{ flag, value, words string }{
		{"--port", port, "in use"},
		{"--port", "70000", "--port"},
		{"--nonesuch", "1", "--nonesuch"},
		{"--model", "", "--model"},
		{"--parallel", "0", "--parallel"},
		{"--ctx-size", "-5", "--ctx-size"},
		{"--api-key", "", "--api-key"},
		{"--cache-type-k", "q3", "q8_0"},
		{"--tool-parser", "nonesuch", "hermes"},
		{"--chat-template-kwargs", "[]", "--chat-template-kwargs"},
		{"--chat-template-file", filepath.Join(t.TempDir(), "absent.jinja"), "absent.jinja"},
		{"--chat-template-file", writeFile(t, "broken.jinja", "{% if %}"), "template"},
		{"--cache-dir", model, "cache folder"},
	} {
		t.Run(c.flag+" "+filepath.Base(c.words), func(t *testing.T) {
			expectFailedStart(t, launch(t, nil, "--model", model, "--port", "0", "--threads", "1", "--ctx-size", "512", c.flag, c.value), c.words)
		})
	}
}

func TestSIGTERMLetsStreamsFinish(t *testing.T) {
	t.Parallel()
	s := startOneSlot(t, "--drain-timeout", "1h")
	unread := s.stream(t, chatRoute, asking("FLOOD", streamedWithUsage, object{"max_tokens": floodTokens}))
	s.signal(t, syscall.SIGTERM)
	s.awaitLog(t, "shutting down", 1)
	expectFlood(t, unread)
	equal(t, "the exit code", s.exitCode(t), 0)
}

func TestSIGTERMEndsWhatOutlastsTheDrainWithAnError(t *testing.T) {
	t.Parallel()
	s := startOneSlot(t, "--drain-timeout", "50ms")
	writing := s.stream(t, chatRoute, asking("SING", streamedWithUsage))
	ended := make(chan []sseEvent, 1)
	go func() {
		events, err := writing.readAll()
		if err != nil {
			events = []sseEvent{{Data: err.Error()}}
		}
		ended <- events
	}()
	s.awaitSequences(t, 1, 0)
	queued, answered := s.stream(t, chatRoute, asking("Hello", streamedWithUsage)), make(chan *response, 1)
	go func() {
		r, _ := s.try(t.Context(), http.MethodPost, chatRoute, asking("Hello")) // nil if it is cut off
		answered <- r
	}()
	s.awaitSequences(t, 1, 2)
	s.stop(t)
	for _, events := range [][]sseEvent{<-ended, queued.rest(t)} {
		last := events[len(events)-1].json(t)
		mentions(t, last.text("error.message"), "shutting down")
		conforms(t, "ErrorResponse", last)
		for _, event := range events {
			if strings.Contains(event.Data, `"finish_reason":"`) || event.Data == "[DONE]" {
				t.Errorf("a stream that was cut off claims to be whole: %s", event.Data)
			}
		}
	}
	whole := <-answered
	if whole == nil {
		t.Fatal("a request for a whole reply got no answer")
	}
	whole.refusal(t, http.StatusServiceUnavailable)
}

func TestStalledReaderDoesNotKeepTheProcessAlive(t *testing.T) {
	t.Parallel()
	s := startOneSlot(t, "--drain-timeout", "0s")
	s.stream(t, chatRoute, asking("FLOOD", streamedWithUsage))
	eventually(t, "the prompt is read", func() bool { return s.metric(t, "verbatim_evaluated_prompt_tokens_total") > 0 })
	s.awaitSequences(t, 0, 1)
	s.stop(t)
}

func TestSecondSignalEndsTheDrain(t *testing.T) {
	t.Parallel()
	s := startOneSlot(t, "--drain-timeout", "1h")
	s.stream(t, chatRoute, asking("FLOOD", streamedWithUsage))
	s.signal(t, os.Interrupt)
	s.awaitLog(t, "shutting down", 1)
	eventually(t, "the server has exited", func() bool {
		_ = s.command.Process.Signal(syscall.SIGTERM) // it may have ended
		return s.hasExited()
	})
}
