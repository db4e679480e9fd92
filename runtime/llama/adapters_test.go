package llama

import (
	"path/filepath"
	"strings"
	"testing"

	"verbatim/internal/testmodel"
)

func TestAnAdapterEqualsTheMergedWeights(t *testing.T) {
	base := writeRandom(t, "llama")
	adapter, merged := filepath.Join(t.TempDir(), "adapter.gguf"), filepath.Join(t.TempDir(), "merged.gguf")
	logits := func(path string, adapters ...Adapter) [][]float32 {
		model, err := Load(path, ModelOptions{Kernels: true, Adapters: adapters})
		if err != nil {
			t.Fatal(err)
		}
		defer model.Close()
		all, _ := decodeBatches(t, model, ContextOptions{Threads: 1, KeyType: "f32", ValueType: "f32"})
		return all
	}
	for scale, adapters := range map[float64][]Adapter{
		1:    {{adapter, 1}},
		-0.5: {{adapter, -0.5}},
		0.75: {{adapter, 0.25}, {adapter, 0.5}},
	} {
		if err := testmodel.WriteAdapter(adapter, merged, scale); err != nil {
			t.Fatal(err)
		}
		want := logits(merged)
		if with, without := worstError(logits(base, adapters...), want), worstError(logits(base), want); !(with < 1e-3 && without > 0.1) {
			t.Errorf("at %v the logits are off by %g with the adapter, and by %g without", scale, with, without)
		}
	}
	if _, err := Load(writeRandom(t, "gemma3"), ModelOptions{Adapters: []Adapter{{adapter, 1}}}); err == nil || !strings.Contains(err.Error(), adapter) {
		t.Errorf("an adapter for another model gives %v", err)
	}
}
