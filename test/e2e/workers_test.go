package e2e

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
)

// endless asks, in each dialect that streams by server-sent events, for a reply that does not end.
var endless = map[string]object{
	chatRoute:        asking("ENDLESS"),
	completionsRoute: {"prompt": "ENDLESS<|im_start|>assistant\n", "max_tokens": -1},
	responsesRoute:   {"input": "ENDLESS"},
	messagesRoute:    asking("ENDLESS"),
}

// expectFailedStream checks that a stream ends with its dialect's error, whose message it returns.
func expectFailedStream(t *testing.T, route string, events []sseEvent) string {
	t.Helper()
	last := events[len(events)-1].json(t)
	for _, event := range events {
		if strings.Contains(event.Data, `"finish_reason":"`) || event.Name == "message_stop" || event.Name == "response.completed" {
			t.Errorf("a stream that was cut off claims to be whole: %s", event.Data)
		}
	}
	switch route {
	case responsesRoute:
		conforms(t, "ResponseStreamEvent", last)
		first := events[0].json(t)
		equal(t, "the last event", fmt.Sprint(last.at("type"), last.at("sequence_number"), last.at("response.id")),
			fmt.Sprint(document{"response.failed"}, document{len(events) - 1}, first.at("response.id")))
		return last.text("response.error.message")
	case messagesRoute:
		equal(t, "the last event", events[len(events)-1].Name+" "+last.text("type"), "error error")
	default:
		conforms(t, "ErrorResponse", last)
	}
	return last.text("error.message")
}

func TestADeadWorkerFailsItsRequestsInTheirDialects(t *testing.T) {
	t.Parallel()
	needProc(t)
	s := startScripted(t, agentScript(), "--ctx-size", "262144", "--parallel", "8")
	streams, events := map[string]*eventStream{}, map[string][]sseEvent{}
	for route, body := range endless {
		streams[route] = s.stream(t, route, merged(body, object{"stream": true}))
		for range 20 {
			events[route] = append(events[route], streams[route].next(t))
		}
	}
	answers := make(chan *response, 2)
	for route, body := range map[string]object{chatRoute: asking("ENDLESS"), "/api/chat": asking("ENDLESS")} {
		go func() {
			r, _ := s.try(t.Context(), http.MethodPost, route, body) // nil if it is cut off
			answers <- r
		}()
	}
	eventually(t, "all have reached the worker", func() bool {
		return s.metric(t, "verbatim_sequences_running")+s.metric(t, "verbatim_sequences_waiting") == len(endless)+2
	})
	evaluated := s.metric(t, "verbatim_evaluated_prompt_tokens_total")
	s.signalWorker(t, "scripted", syscall.SIGKILL)

	for route, stream := range streams {
		mentions(t, expectFailedStream(t, route, append(events[route], stream.rest(t)...)), "scripted", "killed")
	}
	for range cap(answers) {
		switch r := <-answers; {
		case r == nil:
			t.Error("a connection was cut")
		case r.Status == http.StatusOK:
			lines := r.lines(t)
			mentions(t, lines[len(lines)-1].text("error"), "killed")
		default:
			mentions(t, r.expect(t, http.StatusInternalServerError).at("error").String(), "killed")
		}
	}
	equal(t, "the next reply", s.chat(t, asking("RESULT")).content(), agentAnswer)
	s.awaitLog(t, "error=server_error", len(endless)+2)
	equal(t, "the failures", s.metric(t, `verbatim_model_failures_total{model="scripted"}`), 1)
	if now := s.metric(t, "verbatim_evaluated_prompt_tokens_total"); now <= evaluated {
		t.Errorf("a counter went from %d to %d", evaluated, now)
	}
}

func TestARequestThatMeetsADeadWorkerIsServed(t *testing.T) {
	t.Parallel()
	s := startScripted(t, splitEmoji)
	for range 10 {
		s.signalWorker(t, "scripted", syscall.SIGKILL)
		equal(t, "the reply", s.chat(t, asking("Hello")).content(), "Hi 😀 你!")
	}
	must(t, os.Remove(s.sockets()[0]))
	equal(t, "the reply once the socket is deleted", s.chat(t, asking("Hello")).content(), "Hi 😀 你!")
	must(t, os.Remove(s.sockets()[0]))
	eventually(t, "probes alone have replaced such a worker", func() bool { return s.get(t, "/health").Status == http.StatusOK })
}

func TestHealthTellsTheTruth(t *testing.T) {
	t.Parallel()
	path := writeScript(t, splitEmoji)
	s := startModel(t, path)
	healthIs := func(status int) func() bool { return func() bool { return s.get(t, "/health").Status == status } }

	s.signalWorker(t, "scripted", syscall.SIGSTOP)
	eventually(t, "a worker that hangs shows", healthIs(http.StatusServiceUnavailable))
	s.signalWorker(t, "scripted", syscall.SIGCONT)
	eventually(t, "it has recovered", healthIs(http.StatusOK))

	must(t, os.Rename(path, path+".away"))
	equal(t, "the reply while the file is away", s.chat(t, asking("Hello")).content(), "Hi 😀 你!")
	s.get(t, "/health").ok(t)
	s.signalWorker(t, "scripted", syscall.SIGKILL)
	mentions(t, s.post(t, chatRoute, asking("Hello")).refusal(t, http.StatusInternalServerError).text("message"), "does not exist")
	s.get(t, "/health").refusal(t, http.StatusServiceUnavailable)

	must(t, os.Rename(path+".away", path))
	eventually(t, "probes alone have brought it back", healthIs(http.StatusOK))
}

func TestNoWorkerOutlivesTheFront(t *testing.T) {
	t.Parallel()
	needProc(t)
	s := startFolder(t, writeCompass(t), "--ctx-size", "131072")
	for model := range compass {
		s.expectCompass(t, model)
	}
	workers := s.children()
	equal(t, "the number of workers", len(workers), len(compass))
	s.stream(t, chatRoute, askingOf("north", "SING", streamedWithUsage)).next(t)
	s.signalWorker(t, "south", syscall.SIGSTOP)
	s.kill()
	eventually(t, "the workers have ended", func() bool { return !slices.ContainsFunc(workers, isAlive) })
	left, err := os.ReadDir(s.temporary)
	must(t, err)
	equal(t, "the files left behind", len(left), 0)
}

func TestAWorkerIsPrivateAndKnowsNoKey(t *testing.T) {
	t.Parallel()
	environment := []string{"VERBATIM_API_KEY=secret-variable", "HF_TOKEN=secret-token"}
	s := launch(t, environment, "-m", writeScript(t, splitEmoji), "--port", "0", "-t", "1", "--api-key", "secret-flag").ready(t)
	worker := s.workerOf(t, "scripted")
	equal(t, "a secret in the worker", strings.Contains(procFile(worker, "cmdline")+procFile(worker, "environ"), "secret-"), false)
	folder, err := os.Stat(filepath.Dir(s.sockets()[0]))
	must(t, err)
	equal(t, "the mode of the socket's folder", folder.Mode().Perm(), 0o700)
}

// Ctrl-C and systemd signal every process of the server at once.
func TestASignalToAllProcessesStillDrains(t *testing.T) {
	t.Parallel()
	s := startOneSlot(t, "--drain-timeout", "1h")
	unread := s.stream(t, chatRoute, asking("FLOOD", streamedWithUsage, object{"max_tokens": floodTokens}))
	s.signalWorker(t, "scripted", syscall.SIGINT)
	s.signalWorker(t, "scripted", syscall.SIGTERM)
	s.signal(t, syscall.SIGTERM)
	expectFlood(t, unread)
	equal(t, "the exit code", s.exitCode(t), 0)
}

func TestALargeWholeReplyArrivesWhole(t *testing.T) {
	t.Parallel()
	const tokens = 700
	reply := startOneSlot(t).chat(t, asking("FLOOD", object{"max_tokens": tokens}))
	equal(t, "that it is whole", reply.content() == strings.Repeat(floodPiece, tokens), true)
}

func TestHalfAWholeReplyDoesNotEndCleanly(t *testing.T) {
	t.Parallel()
	s := startOneSlot(t)
	request, err := s.newRequest(t.Context(), http.MethodPost, chatRoute, asking("FLOOD", object{"max_tokens": floodTokens}))
	must(t, err)
	answer, err := httpClient.Do(request)
	must(t, err)
	defer answer.Body.Close()
	s.signalWorker(t, "scripted", syscall.SIGKILL)
	if size, err := io.Copy(io.Discard, answer.Body); err == nil {
		t.Errorf("the body ended cleanly after %d bytes", size)
	}
}
