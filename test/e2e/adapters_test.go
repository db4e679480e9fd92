package e2e

import (
	"path/filepath"
	"strings"
	"testing"

	"verbatim/internal/testmodel"
)

func TestAnAdapterHasItsOwnCache(t *testing.T) {
	t.Parallel()
	folder, cache := t.TempDir(), t.TempDir()
	base, adapter, whole := filepath.Join(folder, "base.gguf"), filepath.Join(folder, "adapter.gguf"), filepath.Join(folder, "merged.gguf")
	must(t, testmodel.WriteRandom(base, "llama", 1))
	must(t, testmodel.WriteAdapter(adapter, whole, 1))
	ask := func(model string, flags ...string) chatReply {
		s := startModel(t, model, append(flags, "--cache-dir", cache)...)
		defer s.stop(t)
		return s.chat(t, asking(strings.Repeat("Tell me more. ", 20), object{"temperature": 0, "max_tokens": 6}))
	}
	plain := ask(base)
	adapted := ask(base, "--lora", adapter)
	equal(t, "the reply with the adapter", adapted.content(), ask(whole).content())
	equal(t, "that it differs from the plain one", adapted.content() != plain.content(), true)
	equal(t, "the tokens cached without the adapter", adapted.cached(), 0)
	equal(t, "the tokens cached at another scale", ask(base, "--lora-scaled", adapter+":0.5").cached(), 0)
	equal(t, "that the same adapter finds its cache", ask(base, "--lora-scaled", adapter+":1").cached() > 200, true)

	for flag, cause := range map[string]string{"--lora": "is not a LoRA adapter", "--mmproj": "is not a projector"} {
		s := launch(t, nil, "--model", base, "--port", "0", flag, whole)
		equal(t, "the exit code", s.exitCode(t), 1)
		mentions(t, s.log(), cause)
	}
}
