//go:build system_engine

package llama

import (
	"path/filepath"
	"slices"
	"testing"

	"verbatim/internal/gguf"
	"verbatim/internal/testmodel"
	"verbatim/runtime/llama/internal/kernels"
)

func TestStandInsAgreeWithTheEngine(t *testing.T) {
	if len(kernels.Supported()) == 0 {
		t.Skip("this CPU or build has no kernels of ours")
	}
	names := slices.Concat(standInTypes, []string{"IQ2_XXS", "IQ3_S"})
	for kind := range gguf.Type(40) {
		if slices.Contains(names, kind.String()) {
			t.Run(kind.String(), func(t *testing.T) { compareStandIns(t, kind) })
			names = slices.DeleteFunc(names, func(name string) bool { return name == kind.String() })
		}
	}
	if len(names) > 0 {
		t.Errorf("there are no types named %v", names)
	}
}

func compareStandIns(t *testing.T, kind gguf.Type) {
	path := filepath.Join(t.TempDir(), "model.gguf")
	if err := testmodel.WriteQuantizedMixture(path, kind); err != nil {
		t.Fatal(err)
	}
	// Without flash attention, attention is a batch of matrices.
	run := func(ours bool, threads int) ([][]float32, kernels.Report) {
		model, err := Load(path, ModelOptions{Kernels: true}) // which keeps the weights in their own order
		if err != nil {
			t.Fatal(err)
		}
		defer model.Close()
		model.standIn = true
		if !ours {
			model.kernels = nil
		}
		logits, _ := decodeBatches(t, model, ContextOptions{Threads: threads})
		return logits, model.trials[cacheFormat{}]
	}
	want, _ := run(false, 2)
	got, report := run(true, 1)
	if errors := report.Errors; errors[kernels.Product] == 0 || errors[kernels.Experts] == 0 || slices.Max(errors[:]) > 0.02 {
		t.Errorf("single products differ by %v; want above zero and below 0.02", errors)
	}
	// A near tie may give a token other experts, so a few rows may be far off.
	far := 0
	for row := range want {
		if near := worstError(got[row:row+1], want[row:row+1]) < 0.06; !near {
			far++
		}
	}
	if far > len(want)/10 {
		t.Errorf("%d of %d rows of logits are far from the engine's", far, len(want))
	}
	if shared, _ := run(true, 2); worstError(shared, got) != 0 {
		t.Errorf("two threads differ from one by %v", worstError(shared, got))
	}
}
