package e2e

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"verbatim/internal/testmodel"
)

// needProc skips a test that looks for workers.
func needProc(t testing.TB) {
	t.Helper()
	if runtime.GOOS != "linux" {
		t.Skip("finding workers needs Linux's /proc")
	}
}

// procFile returns a file about a process, or "" if that has gone.
func procFile(pid int, name string) string {
	content, _ := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, name))
	return string(content)
}

// procStat returns a process's state and its parent.
func procStat(pid int) (state string, parent int) {
	stat := procFile(pid, "stat")
	_, _ = fmt.Sscan(stat[strings.LastIndex(stat, ")")+1:], &state, &parent) // both stay empty if it has gone
	return state, parent
}

func isAlive(pid int) bool {
	state, _ := procStat(pid)
	return state != "" && state != "Z"
}

// children returns the server's child processes, dead ones that it has not collected too.
func (s *server) children() (pids []int) {
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			if _, parent := procStat(pid); parent == s.command.Process.Pid {
				pids = append(pids, pid)
			}
		}
	}
	return pids
}

// modelOf returns the name of a worker's model, or "" if the process is not yet or no longer one.
func modelOf(pid int) string {
	_, name, _ := strings.Cut(procFile(pid, "cmdline"), "--worker\x00")
	return strings.TrimSuffix(name, "\x00")
}

// workerOf waits for a model's process.
func (s *server) workerOf(t testing.TB, model string) (worker int) {
	t.Helper()
	needProc(t)
	eventually(t, model+" has a worker", func() bool {
		for _, pid := range s.children() {
			if modelOf(pid) == model {
				worker = pid
			}
		}
		return worker != 0
	})
	return worker
}

func (s *server) signalWorker(t testing.TB, model string, signal syscall.Signal) {
	t.Helper()
	must(t, syscall.Kill(s.workerOf(t, model), signal))
}

// sockets returns the paths of the workers' sockets.
func (s *server) sockets() []string {
	paths, _ := filepath.Glob(filepath.Join(s.temporary, "verbatim-*", "*")) // the pattern is valid
	return paths
}

// onlyWorker returns a server that stands for the one worker, past the front.
func (s *server) onlyWorker(t testing.TB) *server {
	t.Helper()
	sockets := s.sockets()
	if len(sockets) != 1 {
		t.Fatalf("the sockets are %q", sockets)
	}
	dial := func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", sockets[0])
	}
	return &server{URL: "http://worker", client: &http.Client{Transport: &http.Transport{DialContext: dial, DisableKeepAlives: true}}}
}

// compass holds what each of three models says, in tokens that split a character.
var compass = map[string]string{"north": "Cold ❄️", "south": "Warm 🌴", "east": "Early 🌅"}

// writeCompass returns a folder with those models, which SING makes go on for ever.
func writeCompass(t testing.TB) string {
	t.Helper()
	folder := t.TempDir()
	for name, said := range compass {
		cut := len(said) - 2
		script := testmodel.Script{Replies: []testmodel.Reply{{Pieces: []string{said[:cut], said[cut:]}}, loadScript.Replies[1]}}
		must(t, script.Write(filepath.Join(folder, name+".gguf")))
	}
	return folder
}

// startFolder serves a folder of small models, like startModel.
func startFolder(t testing.TB, folder string, flags ...string) *server {
	t.Helper()
	return launch(t, nil, append([]string{"--models-dir", folder, "--port", "0", "--threads", "1", "--ctx-size", "4096"}, flags...)...).ready(t)
}

func askingOf(model, text string, fields ...object) object {
	return merged(asking(text, fields...), object{"model": model})
}

// expectCompass checks that a model answers as itself.
func (s *server) expectCompass(t testing.TB, model string) {
	t.Helper()
	equal(t, "the reply of "+model, s.chatBothWays(t, askingOf(model, "Hello")).content(), compass[model])
}

// statuses lists each model as NAME:STATUS.
func (s *server) statuses(t testing.TB) string {
	t.Helper()
	var listed []string
	for _, model := range s.get(t, "/v1/models").ok(t).list("data") {
		listed = append(listed, model.text("id")+":"+model.text("status.value"))
	}
	return strings.Join(listed, " ")
}
