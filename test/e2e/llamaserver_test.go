package e2e

import (
	"net"
	"net/http"
	"strings"
	"testing"

	"verbatim/internal/testmodel"
)

func TestFlagsSetDefaultsThatPropsShows(t *testing.T) {
	t.Parallel()
	script := testmodel.Script{Replies: []testmodel.Reply{{Pieces: []string{"on", " and on"}, Endless: true}}}
	s := startScripted(t, script, "--jinja", "-fa", "-ngl", "99", "--temp", "0.25", "-n", "20", "-np", "3", "--no-webui")
	mentions(t, s.log(), "WARN", "no GPU back end is installed")
	reply := s.post(t, chatRoute, asking("Hi")).ok(t)
	equal(t, "the tokens", [2]int{reply.integer("usage.completion_tokens"), reply.integer("timings.predicted_n")}, [2]int{20, 20})
	equal(t, "that there are rates", min(reply.number("timings.prompt_per_second"), reply.number("timings.predicted_per_second")) > 0, true)
	equal(t, "a completion's tokens", s.complete(t, object{"prompt": "Hi"}).integer("usage.completion_tokens"), 20)
	equal(t, "the tokens of a request with a limit", s.chat(t, asking("Hi", object{"n_predict": 30})).Usage.integer("completion_tokens"), 30)
	stopped := s.chat(t, asking("Hi", object{"stop_token_ids": []uint32{script.TokenID(" and on")}})).Choices[0]
	equal(t, "the reply up to a stop token", stopped.Content+"/"+stopped.Finish, "on/stop")
	events := s.stream(t, chatRoute, asking("Hi", object{"stream": true})).rest(t)
	equal(t, "the last chunk's timings", parseJSON(t, []byte(events[len(events)-2].Data)).integer("timings.predicted_n"), 20)

	props := s.get(t, "/props").ok(t)
	equal(t, "the properties", [3]float64{
		props.number("default_generation_settings.n_ctx"), props.number("default_generation_settings.params.temperature"), props.number("total_slots"),
	}, [3]float64{4096, 0.25, 3})
	equal(t, "the template", props.text("chat_template"), testmodel.ChatML)
	s.get(t, "/").refusal(t, http.StatusNotFound)
}

func TestInfill(t *testing.T) {
	t.Parallel()
	s := startScripted(t, testmodel.Script{
		Markers: []string{"<|fim_prefix|>", "<|fim_suffix|>", "<|fim_middle|>"},
		Replies: []testmodel.Reply{{Pieces: []string{"pass\n", "    more\n ", " less\n"}}, {Trigger: "HELPER", Pieces: []string{"helper", "()"}}},
	})
	body := object{"input_prefix": "def f():\n    ", "input_suffix": ""}
	reply := s.post(t, "/infill", body).ok(t)
	equal(t, "the reply", reply.text("content")+reply.text("stop_type"), "pass\n    more\n  less\neos")
	equal(t, "the prompt's tokens", reply.integer("tokens_evaluated"), len("def f():\n    ")+3)
	equal(t, "the indented part", s.post(t, "/infill", merged(body, object{"n_indent": 4})).ok(t).text("content"), "pass\n    more\n")
	streamed := ""
	for _, event := range s.stream(t, "/infill", merged(body, object{"stream": true, "input_extra": []object{{"filename": "a.py", "text": "HELPER"}}})).rest(t) {
		streamed += parseJSON(t, []byte(event.Data)).text("content")
	}
	equal(t, "the stream, with another file", streamed, "helper()")
}

func TestOriginsOfAppsAreAllowed(t *testing.T) {
	t.Parallel()
	s := startScripted(t, splitEmoji)
	for origin, want := range map[string]int{
		"app://obsidian.md": 200, "vscode-webview://1a2b": 200, "tauri://localhost": 200, "file://": 200,
		"null": 403, "https://app.test": 403, "HTTPS://app.test": 403, "chrome-extension://abc": 403, "ipfs://abc": 403, "blob:https://app.test": 403,
	} {
		equal(t, origin, s.get(t, "/v1/models", "Origin", origin).Status, want)
	}
}

func TestIdleConnectionsDoNotLockOutHealth(t *testing.T) {
	t.Parallel()
	model := writeScript(t, splitEmoji)
	s := launchProgram(t, "sh", nil, "-c", `ulimit -n 128 && exec "$@"`, "sh", serverBinary, "--model", model, "--port", "0", "--threads", "1").ready(t)
	for range 300 {
		conn, err := net.Dial("tcp", strings.TrimPrefix(s.URL, "http://"))
		must(t, err)
		defer conn.Close()
	}
	s.get(t, "/health").ok(t)
	s.chat(t, asking("Hi"))
}
