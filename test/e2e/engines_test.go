package e2e

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"verbatim/internal/gguf"
	"verbatim/internal/testmodel"
)

// withAddedEngine returns a copy of the server, beside which a shell script stands for the added engine. The script
// finds that copy in $server.
func withAddedEngine(t *testing.T, script string) (program string) {
	t.Helper()
	folder := t.TempDir()
	program = filepath.Join(folder, "server")
	// Other processes write the files: one that this process has open for writing cannot be run while a test forks.
	source := writeFile(t, "script", "#!/bin/sh\nserver=${0%/engine/server}/server\n"+script+"\n")
	must(t, os.Mkdir(filepath.Join(folder, "engine"), 0o700))
	runTool(t, "install", serverBinary, program)
	runTool(t, "install", source, filepath.Join(folder, "engine", "server"))
	return program
}

func TestTheAddedEngineIsUsedIfItStarts(t *testing.T) {
	t.Parallel()
	const works = `echo "the added engine runs" >&2; exec "$server" "$@"`
	const broken = `echo "server: error while loading shared libraries: libllama.so.0" >&2; exit 127`
	const refuses = `echo '{"Refusal": "unknown model architecture", "TooNew": true}' >&3`
	const aborts = `echo '{"Planned": {"Host": 1}}' >&3; echo "ggml-cuda.cu:97: CUDA error" >&2; exit 2`
	model := writeScript(t, splitEmoji)
	for name, c := range map[string]struct {
		script, flags   string
		serves          bool
		logs, avoidsLog string
	}{
		"it starts":            {works, "", true, "the added engine runs", "bundled one is used"},
		"it is passed over":    {works, "--engine bundled", true, "", "the added engine runs"},
		"other back ends":      {works, "--backend-dir " + t.TempDir(), true, "", "the added engine runs"},
		"it does not start":    {broken, "", true, "libllama.so.0", "the added engine runs"},
		"it lacks the model":   {refuses, "", true, "the bundled one is used", "the added engine runs"},
		"it aborts in warm-up": {aborts, "", true, "the bundled one is used", "the added engine runs"},
		"it is asked for":      {broken, "--engine added", false, "error: its process ended (exit status 127): server: error while loading", "bundled"},
		"both fail":            {broken, "--ctx-size 99 --cache-type-v q8_0 --flash-attn off", false, "needs flash attention; the added engine does not start", "bundled"},
	} {
		t.Run(name, func(t *testing.T) {
			flags := slices.Concat([]string{"--model", model, "--port", "0", "--threads", "1"}, strings.Fields(c.flags))
			s := launchProgram(t, withAddedEngine(t, c.script), nil, flags...)
			if c.serves {
				equal(t, "the reply", s.ready(t).chat(t, asking("Hello")).content(), "Hi 😀 你!")
				mentions(t, s.banner(), "engine    ", "llama.cpp")
				s.stop(t)
			} else {
				equal(t, "the exit code", s.exitCode(t), 1)
			}
			mentions(t, s.log(), c.logs)
			if strings.Contains(s.log(), c.avoidsLog) {
				t.Errorf("the log has %q", c.avoidsLog)
			}
		})
	}
}

func TestAnAddedEngineThatIsMissingOrOutOfDateIsNamed(t *testing.T) {
	t.Parallel()
	const otherFront = `head -n 1 | sed 's/"Version":"/&old-/' | "$server" "$@"`
	program := withAddedEngine(t, otherFront)
	for _, want := range []string{"and the server of old-", "there is no"} {
		s := launchProgram(t, program, nil, "--model", writeScript(t, splitEmoji), "--port", "0", "--engine", "added")
		equal(t, "the exit code", s.exitCode(t), 1)
		mentions(t, s.log(), want, "make engine")
		must(t, os.RemoveAll(filepath.Join(filepath.Dir(program), "engine")))
	}
}

func TestAnUnknownArchitectureGivesTheCommand(t *testing.T) {
	t.Parallel()
	var file bytes.Buffer
	must(t, gguf.Write(&file, []gguf.Field{
		{Key: "general.architecture", Value: "future"}, {Key: "tokenizer.ggml.tokens", Value: []string{"a"}},
	}, nil))
	weights := append(file.Bytes(), make([]byte, 8<<20)...)
	var downloads atomic.Int32
	hub := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.URL.Path, "/api/") {
			fmt.Fprintf(w, `{"sha": "%040d", "siblings": [{"rfilename": "m-Q4_K_M.gguf"}]}`, 1)
			return
		}
		if r.Method == http.MethodGet && strings.HasSuffix(r.Header.Get("Range"), "-") {
			downloads.Add(1)
		}
		w.Header().Set("Etag", fmt.Sprintf(`"%x"`, sha256.Sum256(weights)))
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(weights))
	}))
	defer hub.Close()
	environment := []string{"HF_ENDPOINT=" + hub.URL, "HF_HUB_CACHE=" + filepath.Join(t.TempDir(), "hub"), "HF_HUB_OFFLINE=0"}
	for _, flags := range [][]string{{"--model", writeFile(t, "m.gguf", string(weights))}, {"--hf", "owner/repo"}} {
		s := launch(t, environment, append(flags, "--port", "0")...)
		equal(t, "the exit code", s.exitCode(t), 1)
		mentions(t, s.log(), "architecture", "future", "make engine")
	}
	equal(t, "the downloads", downloads.Load(), 0)
}

// inLetters makes a random model write n tokens, each a letter, so that its text tokenizes back to them.
func inLetters(n int) object {
	return object{"max_tokens": n, "temperature": 0, "logit_bias": object{"97": 100, "98": 100, "99": 100, "100": 100}}
}

func TestThisYearsArchitecturesReadOnlyNewTokens(t *testing.T) {
	t.Parallel()
	for _, architecture := range testmodel.Recent {
		t.Run(architecture, func(t *testing.T) {
			path := writeRandomModel(t, architecture, 1)
			if !testmodel.EngineIsRecent {
				s := launch(t, nil, "--model", path, "--port", "0", "--engine", "bundled")
				equal(t, "the exit code", s.exitCode(t), 1)
				mentions(t, s.log(), architecture, "make engine")
				return
			}
			folder := t.TempDir()
			s := startModel(t, path, "--parallel", "1", "--cache-dir", folder)
			var messages []object
			known := 0
			for _, before := range []func(){
				func() {},
				func() {},
				func() { s.chat(t, asking(strings.Repeat("Another conversation. ", 5), inLetters(4))) },
				func() { s.stop(t); s = startModel(t, path, "--parallel", "1", "--cache-dir", folder) },
			} {
				before()
				messages = append(messages, object{"role": "user", "content": strings.Repeat("Say more. ", 8)})
				reply := s.chat(t, merged(inLetters(40), object{"messages": messages}))
				if reply.cached() < known {
					t.Errorf("turn %d found %d tokens of %d", len(messages)/2+1, reply.cached(), known)
				}
				known = reply.Usage.integer("total_tokens") - 1 // the last was never evaluated
				messages = append(messages, object{"role": "assistant", "content": reply.content()})
			}
		})
	}
}

func TestAFailedAllocationIsTriedAgainSmaller(t *testing.T) {
	t.Parallel()
	if runtime.GOOS != "linux" || underRace {
		t.Skip("limiting a process's memory needs Linux, and no race detector")
	}
	// The plan goes by free memory, and knows nothing of this limit. With so large a batch the engine's scratch
	// memory exceeds it, and is never touched.
	const limited = `ulimit -d 2000000 && exec "$0" "$@"`
	flags := []string{"-c", limited, serverBinary, "--model", writeScript(t, splitEmoji), "--port", "0", "--threads", "1", "--gpu-layers", "0", "--batch-size", "32768"}
	s := launchProgram(t, "sh", nil, flags...).ready(t)
	equal(t, "the reply", s.chat(t, asking("Hello")).content(), "Hi 😀 你!")
	if tokens := s.get(t, "/v1/models").ok(t).integer("data.0.context_length"); tokens >= 32768 || tokens < 4096 {
		t.Errorf("the context has %d tokens", tokens)
	}
	fixed := launchProgram(t, "sh", nil, append(flags, "--ctx-size", "32768")...)
	equal(t, "the exit code with a fixed context", fixed.exitCode(t), 1)
	mentions(t, fixed.log(), "32768 tokens", "not enough memory")
}

func TestAnAddedEngineRefusesALibraryThatHasChanged(t *testing.T) {
	t.Parallel()
	added := filepath.Join(filepath.Dir(serverBinary), "engine")
	if _, err := os.Stat(filepath.Join(added, "built-with")); err != nil {
		t.Skip("this needs an added engine")
	}
	program := withAddedEngine(t, "")
	runTool(t, "install", filepath.Join(added, "server"), filepath.Join(filepath.Dir(program), "engine"))
	must(t, os.WriteFile(filepath.Join(filepath.Dir(program), "engine", "built-with"), []byte("an earlier library"), 0o600))
	s := launchProgram(t, program, nil, "--model", writeScript(t, splitEmoji), "--port", "0", "--threads", "1").ready(t)
	mentions(t, s.banner(), "bundled")
	s.awaitLog(t, "has changed since it was added", 1)
}

// Release f23d08e had no kernels for an installed engine, and so saved its prompts without flash attention.
func TestAnInstalledEnginesEarlierCacheStillOpens(t *testing.T) {
	t.Parallel()
	if !testmodel.EngineIsRecent {
		t.Skip("the bundled engine has always had flash attention")
	}
	path, folder := writeRandomModel(t, "llama", 1), t.TempDir()
	question := asking(strings.Repeat("Say more. ", 20), inLetters(4))
	earlier := startModel(t, path, "--cache-dir", folder, "--own-kernels=false")
	tokens := earlier.chat(t, question).Usage.integer("prompt_tokens")
	earlier.stop(t)
	equal(t, "the cached tokens", startModel(t, path, "--cache-dir", folder).chat(t, question).cached(), tokens-1)
}
