//go:build unix

package replicas

import (
	"bufio"
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"verbatim/internal/testmodel"
)

var server = flag.String("server", "", "the built server")

const word = " again"

// cluster is HAProxy, with the committed configuration, before two servers whose model repeats word for ever.
type cluster struct {
	url, model string
	addresses  map[string]string // by HAProxy's name for the replica
	replicas   map[string]*process
}

type process struct {
	*exec.Cmd
	log string // a file
}

func newCluster(t *testing.T) *cluster {
	if *server == "" {
		t.Skip("run by make replicas, which needs HAProxy")
	}
	free := freeAddresses(t, 3)
	c := &cluster{
		url: "http://" + free[2], model: filepath.Join(t.TempDir(), "model.gguf"),
		addresses: map[string]string{"replica-0": free[0], "replica-1": free[1]}, replicas: map[string]*process{},
	}
	must(t, testmodel.Script{Replies: []testmodel.Reply{{Pieces: []string{word}, Endless: true}}}.Write(c.model))
	for name := range c.addresses {
		c.startReplica(t, name)
		waitFor(t, name, func() bool { return healthy("http://" + c.addresses[name]) })
	}
	balancer := exec.Command("haproxy", "-db", "-f", "../../build/replicas/haproxy.cfg")
	balancer.Env = append(os.Environ(), "REPLICA_0="+free[0], "REPLICA_1="+free[1], "LISTEN="+free[2])
	start(t, balancer)
	waitFor(t, "HAProxy", func() bool { return healthy(c.url) })
	return c
}

func (c *cluster) startReplica(t *testing.T, name string) {
	_, port, _ := net.SplitHostPort(c.addresses[name])
	c.replicas[name] = start(t, exec.Command(*server, "--model", c.model, "--port", port, "--threads", "1",
		"--ctx-size", "16384", "--speculate=false", "--drain-timeout", "120s"))
}

func start(t *testing.T, command *exec.Cmd) *process {
	log, err := os.CreateTemp(t.TempDir(), "log")
	must(t, err)
	defer log.Close()
	command.Stdout, command.Stderr = log, log
	must(t, command.Start())
	p := &process{command, log.Name()}
	t.Cleanup(func() {
		_ = p.Process.Signal(syscall.SIGKILL) // it may have ended
		_ = p.Wait()
		if t.Failed() {
			output := p.output()
			t.Logf("%s ended with:\n%s", command, output[max(0, len(output)-2000):])
		}
	})
	return p
}

func (p *process) output() string {
	text, _ := os.ReadFile(p.log)
	return string(text)
}

func freeAddresses(t *testing.T, count int) (addresses []string) {
	for range count {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		must(t, err)
		defer listener.Close() // held until all are chosen, so that they differ
		addresses = append(addresses, listener.Addr().String())
	}
	return addresses
}

func healthy(url string) bool {
	response, err := http.Get(url + "/health")
	return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
}

func waitFor(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("gave up waiting for", what)
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type object = map[string]any

// conversation is a client that sends its history with each turn.
type conversation struct {
	session  string
	fields   object
	messages []object
}

type reply struct {
	replica        string
	prompt, cached int
}

// say streams a turn through the balancer, and fails unless all of its tokens and its ending arrive. It
// calls begun, if there is one, at the first token.
func (c *cluster) say(talk *conversation, content any, tokens int, begun func()) (reply, error) {
	talk.messages = append(talk.messages, object{"role": "user", "content": content})
	body := object{"messages": talk.messages, "max_tokens": tokens, "stream": true, "stream_options": object{"include_usage": true}}
	for name, value := range talk.fields {
		body[name] = value
	}
	encoded, _ := json.Marshal(body)
	request, _ := http.NewRequest(http.MethodPost, c.url+"/v1/chat/completions", bytes.NewReader(encoded))
	request.Header.Set("Content-Type", "application/json")
	if talk.session != "" {
		request.Header.Set("X-Session-Id", talk.session)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return reply{}, err
	}
	defer response.Body.Close()
	got, text, last := reply{replica: response.Header.Get("X-Replica")}, "", ""
	for lines := bufio.NewScanner(response.Body); lines.Scan(); {
		if lines.Text() != "" {
			last = lines.Text()
			text += got.read(last)
		}
		if text != "" && begun != nil {
			begun()
			begun = nil
		}
	}
	if text != strings.Repeat(word, tokens) || last != "data: [DONE]" {
		return got, fmt.Errorf("%s from %q: %d of %d tokens, ending in %s", response.Status, got.replica, strings.Count(text, word), tokens, last)
	}
	talk.messages = append(talk.messages, object{"role": "assistant", "content": text})
	return got, nil
}

// read returns the text in a line of the stream, and keeps its usage.
func (r *reply) read(line string) string {
	var chunk struct {
		Choices []struct{ Delta struct{ Content string } }
		Usage   struct {
			Prompt  int `json:"prompt_tokens"`
			Details struct {
				Cached int `json:"cached_tokens"`
			} `json:"prompt_tokens_details"`
		}
	}
	if json.Unmarshal([]byte(strings.TrimPrefix(line, "data: ")), &chunk) != nil {
		return ""
	}
	if len(chunk.Choices) == 0 {
		r.prompt, r.cached = chunk.Usage.Prompt, chunk.Usage.Details.Cached
		return ""
	}
	return chunk.Choices[0].Delta.Content
}
