package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func parseWithPreset(t *testing.T, flags, content string) (s *settings, folder string, err error) {
	t.Helper()
	folder = t.TempDir()
	path := filepath.Join(folder, "models.ini")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	s, err = parse(flags+" --models-preset "+path, nil)
	return s, folder, err
}

func TestPresetAsPeopleWriteIt(t *testing.T) {
	const clean = `version = 1
[*]
parallel = 2
threads = 9

[qwen3.5:4b]
model = files/q.gguf
ctx-size = 99
no-mmap = true
chat-template-kwargs = {"a": "#1;2"}

[a]
threads = 3
`
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	for name, content := range map[string]string{
		"clean":          clean,
		"from Notepad":   "\uFEFF" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"UTF-16":         utf16,
		"commented":      "; all\n" + strings.NewReplacer("= 99", "= 99  # tokens", "[a]", "# one more\n[ a ]").Replace(clean),
		"other spelling": strings.NewReplacer("ctx-size = ", "-c=", "parallel", "np", "no-mmap = true", "--NO_MMAP", "files/q.gguf", `"files/q.gguf"`).Replace(clean),
		"yes":            strings.Replace(clean, "true", "yes", 1),
	} {
		s, folder, err := parseWithPreset(t, "-m a.gguf --threads 5", content)
		if err != nil || len(s.Models) != 2 || len(s.Presets) != 1 {
			t.Errorf("%s: got %+v, %v", name, s, err)
			continue
		}
		a, own, q := s.Models[0], s.Presets[0], s.Models[1]
		got := fmt.Sprintln(a.Parallel, a.Threads, a.ContextSize, own.Name, own.Settings.Threads,
			q.Name, strings.TrimPrefix(q.Path, folder), q.Parallel, q.Threads, q.ContextSize, q.NoMap, string(q.TemplateVariables["a"]))
		if want := "2 5 0 a 3 qwen3.5:4b /files/q.gguf 2 5 99 true \"#1;2\"\n"; got != want {
			t.Errorf("%s: got %s, want %s", name, got, want)
		}
	}
}

func TestWrongPresetsAreNamed(t *testing.T) {
	for content, words := range map[string]string{
		"[a]\nport = 1":             `[a]: "port" is not a flag`,
		"[a]\nctx-size 99":          "NAME = VALUE",
		"[a]\nctx-size = many":      "--ctx-size",
		"[a]\nparallel = 0":         "[a]: --parallel",
		"[a]\nmodel = m\nhf = o/r":  "both",
		"[a\nctx-size = 1":          "unclosed",
		"model = m.gguf":            `"model" is not a flag`,
		`{"a": {"ctx-size": 4096}}`: "is not a flag",
	} {
		if _, _, err := parseWithPreset(t, "-m a.gguf", content); err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("%q: got %v, want %q", content, err, words)
		}
	}
}

func TestAPresetGivesOneModelItsAddons(t *testing.T) {
	s, folder, err := parseWithPreset(t, "-m a.gguf", "[b]\nmodel = b.gguf\nmmproj = eyes.gguf\nlora-scaled = tuned.gguf:2\n")
	if err != nil {
		t.Fatal(err)
	}
	got := strings.ReplaceAll(fmt.Sprintln(s.Models[0].Adapters, s.Models[1].Adapters, s.Models[1].Projector.Named), folder, "")
	if want := "[] [{/tuned.gguf 2}] /eyes.gguf\n"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
