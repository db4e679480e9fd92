package e2e

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/gofrs/flock"

	"verbatim/internal/testmodel"
)

// The replies that the scenarios in testdata/page expect, by their triggers.
var pageReplies = []string{
	"", "Hello 👋 世界",
	"[markdown]", "## Plan 🧭\n\nUse **bold**, *italics* and `a<b`; see [the manual](https://example.com/docs).\n\n" +
		"1. First\n   - nested\n2. Second\n\n> Quoted words\n\n| Name | Size |\n|---|--:|\n| tea | 12 |\n\n" +
		"```python\nif a < b:\n\tprint(\"héllo 🌍\")\n```\n\nThat is all.",
	"[hostile]", "<script>window.ran=1</script> <img src=x onerror=\"window.ran=2\">\n\n" +
		"[click](javascript:window.ran=3) [data](data:text/html,x) [near](/health) ![picture](http://127.0.0.1/p.png)\n\n" +
		"```<svg onload=ran()>\n</code><iframe src=y>\n```",
	"[code]", "Edit pkg/__init__.py, src/*.c and lib/*.c in C:\\_work:\n\n1. Build\n   ```make\nall:\n\tcc *.c\n   ```\n\n" +
		"Then:\n\n    def __init__(self):\n        pass",
	"[think]", "<think>Weigh **both** sides.</think>It depends.",
	"[call]", "<tool_call>\n{\"name\": \"get_weather\", \"arguments\": {\"city\": \"<b>Zürich</b> 🌧\"}}\n</tool_call>",
	"[result]", "Take an umbrella.",
}

func pageScript(t *testing.T) testmodel.Script {
	script := saying(t, testmodel.Script{Markers: []string{"<think>", "</think>"}}, pageReplies...)
	script.Replies = append(script.Replies, testmodel.Reply{Trigger: "[endless]", Pieces: []string{"Counting:\n\n", "- **once** more\n"}, Endless: true})
	return script
}

func TestPage(t *testing.T) {
	browse := pageBrowser(t)
	model := writeScript(t, pageScript(t))
	roomy := []string{"--ctx-size", "131072", "--drain-timeout", "1ms"} // an endless reply outlasts the test
	for _, test := range []struct {
		scenario string
		flags    []string
	}{
		{"conversation", nil},
		{"markup", nil},
		{"code", nil},
		{"plainHTTP", []string{"--allow-host", "chat.test"}},
		{"reasoning", nil},
		{"reasoning", []string{"--reasoning-field", "reasoning"}},
		{"tools", nil},
		{"key", []string{"--api-key", "open-sesame"}},
		{"prefix", nil},
		{"phone", nil},
		{"overflow", []string{"--ctx-size", "512"}},
		{"stop", []string{"--ctx-size", "16384"}},
		{"following", roomy},
		{"shutdown", roomy},
		{"crash", roomy},
		{"midReply", roomy},
		{"reloading", nil},
		{"refused", nil},
		{"stoppedEarly", nil},
		{"regenerating", nil},
		{"longResult", nil},
		{"misplacedResult", nil},
		{"editing", nil},
		{"list", nil},
		{"settingsInTabs", nil},
		{"storedSettings", nil},
		{"chatsInTabs", nil},
		{"blockedStorage", nil},
		{"fullStorage", nil},
	} {
		t.Run(test.scenario, func(t *testing.T) { browse(t, test.scenario, startModel(t, model, test.flags...)) })
	}
	other := filepath.Join(t.TempDir(), "other.gguf")
	must(t, saying(t, testmodel.Script{}, "", "Another voice.").Write(other))
	t.Run("pictures", func(t *testing.T) { browse(t, "pictures", startModel(t, model, "--model", other)) })
	t.Run("picking", func(t *testing.T) {
		embedder := filepath.Join(t.TempDir(), "embedder.gguf")
		must(t, os.Symlink(fetchReal(t, "sentence-transformers/all-MiniLM-L6-v2"), embedder))
		browse(t, "picking", startModel(t, embedder, "--model", model, "--model", other))
	})
	t.Run("embedder", func(t *testing.T) { browse(t, "embedder", startReal(t, "sentence-transformers/all-MiniLM-L6-v2")) })
	t.Run("reranker", func(t *testing.T) { browse(t, "reranker", startReal(t, "cross-encoder/ms-marco-MiniLM-L6-v2")) })
}

func TestPageMarkdown(t *testing.T) {
	runTool(t, pageProgram(t, "node"), pageFile(t, "markdown.test.mjs"))
}

// pageBrowser returns a function that runs one of the scenarios against a server, which the scenario may end.
func pageBrowser(t *testing.T) func(t *testing.T, scenario string, s *server) {
	node, chromium := pageProgram(t, "node"), pageProgram(t, "chromium", "chromium-browser", "google-chrome")
	packages := installPlaywright(t)
	return func(t *testing.T, scenario string, s *server) {
		t.Helper()
		runTool(t, node, pageFile(t, "run.mjs"), packages, chromium, scenario, s.URL, strconv.Itoa(s.command.Process.Pid))
	}
}

// pageProgram returns the first of the programs that is on PATH. Only outside CI may all be missing.
func pageProgram(t *testing.T, names ...string) string {
	t.Helper()
	skipIfShort(t, "the chat page")
	for _, name := range names {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	if os.Getenv("CI") == "true" {
		t.Fatalf("CI needs %s on PATH", strings.Join(names, " or "))
	}
	t.Skipf("%s is not on PATH", names[0])
	return ""
}

// pageFile returns the path of a script, once go test's cache knows what the result depends on.
func pageFile(t *testing.T, name string) string {
	t.Helper()
	must(t, dependOnServer())
	return filepath.Join("testdata", "page", name)
}

// installPlaywright returns a folder in .cache/ that holds the page's test dependencies.
func installPlaywright(t *testing.T) string {
	wanted, err := os.ReadFile(filepath.Join(repoRoot, "api", "internal", "page", "package.json"))
	must(t, err)
	folder := filepath.Join(repoRoot, ".cache", "page-test")
	must(t, os.MkdirAll(folder, 0o755))
	lock := flock.New(folder + ".lock")
	must(t, lock.Lock())
	defer lock.Close()

	manifest, stamp := filepath.Join(folder, "package.json"), filepath.Join(folder, "installed.json")
	if installed, _ := os.ReadFile(stamp); !bytes.Equal(installed, wanted) { // absent unless an installation has finished
		must(t, os.WriteFile(manifest, wanted, 0o644))
		runTool(t, pageProgram(t, "npm"), "install", "--prefix", folder, "--omit=dev", "--ignore-scripts", "--no-audit", "--no-fund")
		must(t, os.Rename(manifest, stamp))
	}
	return folder
}
