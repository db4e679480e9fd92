package e2e

import (
	"errors"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"verbatim/internal/testmodel"
	"verbatim/models"
)

const defaultModel = "ibm-granite/granite-4.0-350m"

var childAttributes *syscall.SysProcAttr

// server is a process that ends with the test that started it.
type server struct {
	URL            string // without a slash at its end
	command        *exec.Cmd
	stdout, stderr transcript
	exited         chan struct{}
	temporary      string // its TMPDIR
	client         *http.Client
}

// saying returns a script with more replies, given as pairs of trigger and text, and cut into tokens at random.
// A script's first reply has the trigger "".
func saying(t testing.TB, script testmodel.Script, pairs ...string) testmodel.Script {
	t.Helper()
	for pair := range slices.Chunk(pairs, 2) {
		var err error
		script, err = script.Saying(pair[0], pair[1], 1)
		must(t, err)
	}
	return script
}

// writeScript returns the path of a scripted model, whose name is "scripted".
func writeScript(t testing.TB, script testmodel.Script) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "scripted.gguf")
	must(t, script.Write(path))
	return path
}

// startScripted serves a scripted model.
func startScripted(t testing.TB, script testmodel.Script, flags ...string) *server {
	t.Helper()
	return startModel(t, writeScript(t, script), flags...)
}

// startModel serves a small model's file, with one thread and a context of 4,096 unless the flags say otherwise.
func startModel(t testing.TB, path string, flags ...string) *server {
	t.Helper()
	return launch(t, nil, append([]string{"--model", path, "--port", "0", "--threads", "1", "--ctx-size", "4096"}, flags...)...).ready(t)
}

// startReal serves a model of the hub. It skips the test only with -short, or if the hub does not give the model.
func startReal(t testing.TB, reference string, flags ...string) *server {
	t.Helper()
	fetchReal(t, reference)
	// More threads would spin while other tests hold the cores.
	return launch(t, nil, append([]string{"--hf", reference, "--port", "0", "--threads", "1"}, flags...)...).ready(t)
}

// fetchReal returns the path of a model of the hub, or skips the test.
func fetchReal(t testing.TB, reference string) string {
	t.Helper()
	skipIfShort(t, "real models")
	path, err := models.Fetch(t.Context(), reference, io.Discard)
	if errors.Is(err, models.ErrUnavailable) {
		t.Skipf("the hub does not give the model: %v", err)
	}
	must(t, err)
	return path
}

// launch starts the server with exactly these arguments and extra NAME=value variables, and does not wait.
func launch(t testing.TB, environment []string, args ...string) *server {
	t.Helper()
	return launchProgram(t, serverBinary, environment, args...)
}

func launchProgram(t testing.TB, program string, environment []string, args ...string) *server {
	t.Helper()
	must(t, dependOnServer())
	s := &server{command: exec.Command(program, args...), exited: make(chan struct{}), client: httpClient}
	var err error
	s.temporary, err = os.MkdirTemp("", "e2e") // the test's own folder has too long a name for a socket
	must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(s.temporary) })
	inherited := slices.DeleteFunc(os.Environ(), func(entry string) bool {
		return strings.HasPrefix(entry, "VERBATIM_") || strings.HasPrefix(entry, "LLAMA_A")
	})
	s.command.Env = slices.Concat(inherited, []string{"TMPDIR=" + s.temporary, "GORACE=atexit_sleep_ms=0"}, environment)
	s.command.Stdout, s.command.Stderr, s.command.SysProcAttr = &s.stdout, &s.stderr, childAttributes
	must(t, s.command.Start())
	go func() {
		_ = s.command.Wait() // the status stays in ProcessState
		close(s.exited)
	}()
	t.Cleanup(func() {
		s.kill()
		if fault := crashReport.FindString(s.log()); fault != "" {
			t.Errorf("the server's log reports a fault:\n%.8000s", fault)
		} else if log := s.log(); t.Failed() {
			t.Logf("the server's log ends with:\n%s", log[max(0, len(log)-2000):])
		}
	})
	return s
}

var (
	crashReport = regexp.MustCompile(`(?ms)(WARNING: DATA RACE|panicked|^panic: |^fatal error: |^SIG[A-Z]+: |GGML_ASSERT).*`)
	bannerURL   = regexp.MustCompile(`(?s)serving at (http://\S+)\n.*curl .*\n`)
)

// ready waits for the banner, and takes the URL from it.
func (s *server) ready(t testing.TB) *server {
	t.Helper()
	eventually(t, "the server is ready", func() bool { return bannerURL.MatchString(s.banner()) || s.hasExited() })
	match := bannerURL.FindStringSubmatch(s.banner())
	if match == nil {
		t.Fatalf("the server did not start: %s", s.log())
	}
	s.URL = match[1]
	return s
}

// banner is the standard output so far.
func (s *server) banner() string { return s.stdout.String() }

// log is the standard error so far. A request's line may come after its reply; see awaitLog.
func (s *server) log() string { return s.stderr.String() }

// awaitLog waits until the log holds a text so many times.
func (s *server) awaitLog(t testing.TB, text string, times int) {
	t.Helper()
	eventually(t, "the log has "+text, func() bool { return strings.Count(s.log(), text) >= times })
}

func (s *server) hasExited() bool {
	select {
	case <-s.exited:
		return true
	default:
		return false
	}
}

// exitCode waits for the process to end.
func (s *server) exitCode(t testing.TB) int {
	t.Helper()
	eventually(t, "the server has exited", s.hasExited)
	return s.command.ProcessState.ExitCode()
}

func (s *server) signal(t testing.TB, signal os.Signal) {
	t.Helper()
	must(t, s.command.Process.Signal(signal))
}

// stop sends SIGTERM and expects a clean exit.
func (s *server) stop(t testing.TB) {
	t.Helper()
	s.signal(t, syscall.SIGTERM)
	if code := s.exitCode(t); code != 0 {
		t.Fatalf("the server exited with %d after SIGTERM", code)
	}
}

// kill is kill -9, and waits for the end.
func (s *server) kill() {
	_ = s.command.Process.Kill() // it may have ended
	<-s.exited
}

// transcript is a buffer that may be read while it is written.
type transcript struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *transcript) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *transcript) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}
