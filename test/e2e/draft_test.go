package e2e

import (
	"path/filepath"
	"testing"

	"verbatim/internal/testmodel"
)

func TestADraftModelLeavesRepliesAsTheyAre(t *testing.T) {
	t.Parallel()
	folder := t.TempDir()
	write := func(architecture string) string {
		path := filepath.Join(folder, architecture+".gguf")
		must(t, testmodel.WriteRandom(path, architecture, 1))
		return path
	}
	model := write("llama")
	request := asking("Tell me more.", object{"temperature": 0.8, "seed": 1, "max_tokens": 48})
	alone := startModel(t, model, "--speculate=false", "--cache-type-k", "f32", "--cache-type-v", "f32")
	want := alone.chat(t, request).content()
	for _, draft := range []string{model, write("gemma3"), write("mamba")} {
		s := startModel(t, model, "--model-draft", draft, "--cache-type-k", "f32", "--cache-type-v", "f32")
		equal(t, "the reply with "+filepath.Base(draft), s.chat(t, request).content(), want)
		s.stop(t)
	}

	other := filepath.Join(folder, "other.gguf")
	must(t, testmodel.WriteMiniature(other))
	for draft, cause := range map[string]string{other: "its vocabulary is not the model's", filepath.Join(folder, "absent.gguf"): "--model-draft"} {
		s := launch(t, nil, "--model", model, "--port", "0", "-md", draft)
		equal(t, "the exit code", s.exitCode(t), 1)
		mentions(t, s.log(), cause)
	}
}
