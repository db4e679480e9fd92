package catalog

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"verbatim/internal/config"
	"verbatim/internal/gguf"
	"verbatim/internal/serving"
	"verbatim/internal/testmodel"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// write makes a model, which embeds or is a projector if its path says so.
func write(t *testing.T, path string) string {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	script := testmodel.Script{Replies: []testmodel.Reply{{Pieces: []string{"Hi"}}}}
	if name := filepath.Base(path); strings.Contains(name, "embed") {
		script.Metadata = []gguf.Field{{Key: "llama.pooling_type", Value: uint32(1)}}
	} else if strings.Contains(name, "mmproj") {
		script.Metadata = []gguf.Field{{Key: "general.architecture", Value: "clip"}}
	}
	must(t, script.Write(path))
	return path
}

func folderOf(t *testing.T, files ...string) string {
	t.Helper()
	folder := t.TempDir()
	for _, file := range files {
		write(t, filepath.Join(folder, file))
	}
	return folder
}

func open(t *testing.T, command config.Command) *Catalog {
	t.Helper()
	command.Defaults = config.DefaultModel()
	c, err := New(t.Context(), &command, nil)
	must(t, err)
	return c
}

func found(c *Catalog, name string, need serving.Need) string {
	entry, err := c.Find(name, need)
	if err != nil {
		return "404"
	}
	return entry.Settings.Name
}

func TestWhichModelTakesAName(t *testing.T) {
	folder := folderOf(t, "a-embed.gguf", "b.gguf", "pe\u0301.gguf", "maker/repo/Chat-Q4.GGUF")
	outside := write(t, filepath.Join(t.TempDir(), "outside.gguf"))
	plain, withDefault := open(t, config.Command{Folders: []string{folder}}), open(t, config.Command{Folders: []string{folder}, DefaultModel: "chat-q4"})
	for _, c := range []struct {
		name              string
		need              serving.Need
		want, withDefault string
	}{
		{"b", serving.Generator, "b", "b"},
		{" CHAT-q4:Latest", serving.Generator, "Chat-Q4", "Chat-Q4"},
		{"P\u00c9", serving.Generator, "pe\u0301", "pe\u0301"},
		{"chat-q4.gguf", serving.Generator, "Chat-Q4", "Chat-Q4"},
		{"maker/repo/Chat-Q4", serving.Generator, "Chat-Q4", "Chat-Q4"},
		{"", serving.Generator, "b", "Chat-Q4"},
		{"", serving.Embedder, "a-embed", "a-embed"},
		{"", serving.Reranker, "a-embed", "a-embed"},
		{"b:8b", serving.Generator, "404", "Chat-Q4"},
		{"text-embedding-3-small", serving.Embedder, "404", "404"},
		{outside, serving.Generator, "404", "Chat-Q4"},
		{"../" + filepath.Base(folder) + "/b", serving.Generator, "404", "Chat-Q4"},
	} {
		if got, other := found(plain, c.name, c.need), found(withDefault, c.name, c.need); got != c.want || other != c.withDefault {
			t.Errorf("%q: got %s, and with a default %s; want %s and %s", c.name, got, other, c.want, c.withDefault)
		}
	}
}

func TestWhatAFolderOffers(t *testing.T) {
	folder := folderOf(t, "x/twin.gguf", "y/Twin.gguf", "x/mmproj-f16.gguf", "own.gguf", "other.gguf", ".cache/hidden.gguf", "x/._twin.gguf", "notes.txt")
	must(t, os.Symlink(folder, filepath.Join(folder, "x", "loop")))
	must(t, os.Symlink(folderOf(t, "linked.gguf"), filepath.Join(folder, "z")))
	for _, name := range []string{"cut-00001-of-00002.gguf", "cut-00002-of-00002.gguf"} {
		must(t, os.WriteFile(filepath.Join(folder, name), []byte("GGUF"), 0o600))
	}
	named := []config.Model{{Path: filepath.Join(folder, "own.gguf")}, {Path: write(t, filepath.Join(t.TempDir(), "other.gguf"))}}
	c := open(t, config.Command{Models: named, Folders: []string{folder}})
	if got, want := namesOf(c.List()), "own, other, cut, other-2, x/twin, y/Twin, linked"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if got := found(c, "twin", serving.Generator); got != "404" {
		t.Errorf("a name that two files have gives %s", got)
	}
}

func TestAFolderIsReadAgain(t *testing.T) {
	folder := folderOf(t, "old.gguf")
	c := open(t, config.Command{Folders: []string{folder}})
	before := c.Known()[0]
	if got := found(c, "new", serving.Generator); got != "old" {
		t.Errorf("the only model does not take any name: got %s", got)
	}
	write(t, filepath.Join(folder, "new.gguf"))
	c.nextScan = time.Time{}
	if got := found(c, "new", serving.Generator); got != "new" || c.Known()[1] != before {
		t.Errorf("got %s, among %s", got, namesOf(c.Known()))
	}
}

func TestSlipsFailTheStart(t *testing.T) {
	folder := folderOf(t, "a/m.gguf", "b/M.gguf")
	a, b := config.Model{Path: filepath.Join(folder, "a/m.gguf")}, config.Model{Path: filepath.Join(folder, "b/M.gguf")}
	for words, command := range map[string]config.Command{
		"both named":      {Models: []config.Model{a, b}},
		"does not exist":  {Models: []config.Model{a, {Path: "absent.gguf"}}},
		"no GGUF model":   {Folders: []string{t.TempDir()}},
		"no such file":    {Folders: []string{filepath.Join(folder, "absent")}},
		"--default-model": {Models: []config.Model{a}, DefaultModel: "n"},
		"[n] has no":      {Models: []config.Model{a}, Presets: []config.Preset{{Name: "n"}}},
	} {
		if _, err := New(t.Context(), &command, nil); err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("got %v, want %q", err, words)
		}
	}
}

// addToStore writes a manifest whose layers are given as pairs of kind and content.
func addToStore(t *testing.T, store, name string, layers ...string) {
	t.Helper()
	var listed []map[string]string
	for i := 0; i < len(layers); i += 2 {
		digest := fmt.Sprintf("%x", sha256.Sum256([]byte(layers[i+1])))
		blob := filepath.Join(store, "blobs", "sha256-"+digest)
		write(t, blob)
		if layers[i] != "model" {
			must(t, os.WriteFile(blob, []byte(layers[i+1]), 0o600))
		}
		listed = append(listed, map[string]string{"mediaType": "application/vnd.ollama.image." + layers[i], "digest": "sha256:" + digest})
	}
	text, _ := json.Marshal(map[string]any{"layers": listed})
	path := filepath.Join(store, "manifests", name)
	must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(t, os.WriteFile(path, text, 0o600))
}

func TestOllamasStore(t *testing.T) {
	home := t.TempDir()
	store := filepath.Join(home, "models")
	addToStore(t, store, "registry.ollama.ai/library/llama3.2/latest", "model", "w", "template", "{{ .Prompt }}")
	addToStore(t, store, "registry.ollama.ai/library/llama3.2/1b", "model", "small")
	addToStore(t, store, "registry.ollama.ai/ann/pirate/latest", "model", "w", "system", "Arr.", "params", `{"temperature": 0.25, "stop": ["X"], "num_ctx": 9}`)
	addToStore(t, store, "registry.ollama.ai/library/tuned/latest", "model", "w", "adapter", "a", "projector", "p")
	addToStore(t, store, "registry.ollama.ai/library/big/cloud")
	addToStore(t, store, "hf.co/maker/repo-GGUF/Q8_0", "model", "q")
	c := open(t, config.Command{Folders: []string{home}, Presets: []config.Preset{
		{Name: "ann/pirate", Settings: config.Model{Parallel: 9}},
		{Name: "tuned", Settings: config.Model{Adapters: []config.Adapter{{Path: "own", Scale: 2}}}},
	}})
	if got, want := namesOf(c.List()), "hf.co/maker/repo-GGUF:Q8_0, ann/pirate, llama3.2:1b, llama3.2, tuned"; got != want {
		t.Fatalf("got %s, want %s", got, want)
	}
	pirate := byName(c.Known(), "ann/pirate:latest").Settings
	if got := fmt.Sprint(pirate.System, *pirate.Sampling.Temperature, pirate.Stop, pirate.Parallel); got != "Arr.0.25 [X] 9" {
		t.Errorf("the settings are %s", got)
	}
	blob := func(content string) string {
		return filepath.Join(store, "blobs", fmt.Sprintf("sha256-%x", sha256.Sum256([]byte(content))))
	}
	tuned := byName(c.Known(), "tuned").Settings
	if !slices.Equal(tuned.Adapters, []config.Adapter{{Path: blob("a"), Scale: 1}, {Path: "own", Scale: 2}}) || tuned.Projector.Found != blob("p") {
		t.Errorf("got the adapters %v and the projector %+v", tuned.Adapters, tuned.Projector)
	}
}
