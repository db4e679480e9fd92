package loader

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"verbatim/internal/config"
	"verbatim/internal/gguf"
	"verbatim/internal/testmodel"
	"verbatim/models"
	"verbatim/runtime/llama"
	"verbatim/server/internal/budget"
)

func TestThePlanIsWithinATenthOfWhatIsAllocated(t *testing.T) {
	architectures := []string{"llama", "gemma3", "mamba", "lfm2", "deepseek2", "qwen3moe"}
	if testmodel.EngineIsRecent {
		architectures = slices.Concat(architectures, testmodel.Recent, []string{"an embedder"})
	}
	for _, architecture := range architectures {
		path := filepath.Join(t.TempDir(), "model.gguf")
		err := testmodel.WriteProjectingEmbedder(path, 24)
		if architecture != "an embedder" {
			err = testmodel.WriteRandom(path, architecture, 1)
		}
		if err != nil {
			t.Fatal(err)
		}
		for name, change := range map[string]func(*config.Model){
			"defaults":           func(*config.Model) {},
			"many slots":         func(s *config.Model) { s.Parallel, s.ContextSize, s.PassSize = 32, 2048, 64 },
			"without our kernel": func(s *config.Model) { s.KeyType, s.ValueType = "bf16", "bf16" },
		} {
			t.Run(architecture+", "+name, func(t *testing.T) {
				settings := config.DefaultModel()
				settings.Path, settings.Threads = path, 1
				change(&settings)
				plan, err := NewPlan(settings, budget.Room{})
				if err != nil {
					t.Fatal(err)
				}
				model, err := plan.Load()
				if err != nil {
					t.Fatal(err)
				}
				defer model.Free()
				defer model.Stop()
				host, gpus := model.engine.Footprint()
				allocated := host.Weights + host.Cache + host.Compute
				if plan.memory.Shared {
					allocated += gpus.Weights + gpus.Cache + gpus.Compute
				}
				if math.Abs(float64(plan.EngineBytes)/float64(allocated)-1) > 0.1 || plan.FlashAttention != model.engine.FlashAttention() {
					t.Errorf("the plan is %+v, and the engine has allocated %+v", plan.Plan, host)
				}
			})
		}
	}
}

// A changed key would strand the files that users have.
func TestTheCacheKeysAreThoseOfEarlierReleases(t *testing.T) {
	keys := func(content string, modified int64) (key, former string) {
		path := filepath.Join(t.TempDir(), "model.gguf")
		if err := errors.Join(os.WriteFile(path, []byte(content), 0o600), os.Chtimes(path, time.Time{}, time.Unix(modified, 0))); err != nil {
			t.Fatal(err)
		}
		key, former, err := cacheKeys(&models.Info{Files: []string{path}}, new(config.DefaultModel()), 4096, true)
		if err != nil {
			t.Fatal(err)
		}
		return key, former
	}
	engine := "llama.cpp bundled with github.com/ollama/ollama v0.17.4"
	if testmodel.EngineIsRecent {
		engine = llama.Version()
	}
	want := fmt.Sprintf("%x %s k=f16 v=f16 flash=true", sha256.Sum256([]byte("4 1750000000000000000\nGGUF")), engine)
	if key, former := keys("GGUF", 1750000000); former != want || key != fmt.Sprintf("%s samples=%x", want, sha256.Sum256([]byte("GGUF"))) {
		t.Errorf("got %q and %q; want %q", key, former, want)
	}
	start := strings.Repeat("GGUF", 1<<19)
	one, former := keys(start+"one", 1)
	if two, _ := keys(start+"two", 1); one == two || former != "" {
		t.Errorf("files with a fixed time have the keys %q, %q and %q", one, two, former)
	}
}

func TestALongRoPEModelsKeyHasItsFactors(t *testing.T) {
	var file bytes.Buffer
	factors := gguf.Tensor{Name: "rope_factors_long.weight", Shape: []int{8}, Type: gguf.F32, Data: func() ([]byte, error) { return make([]byte, 32), nil }}
	err := gguf.Write(&file, []gguf.Field{{Key: "phi3.rope.scaling.original_context_length", Value: uint32(4096)}}, []gguf.Tensor{factors})
	info := &models.Info{Architecture: "phi3", Files: []string{filepath.Join(t.TempDir(), "model.gguf")}}
	if err := errors.Join(err, os.WriteFile(info.Files[0], file.Bytes(), 0o600)); err != nil {
		t.Fatal(err)
	}
	keys := func(contextSize int) [2]string {
		key, former, _ := cacheKeys(info, new(config.DefaultModel()), contextSize, true)
		return [2]string{key, former}
	}
	if keys(2048) != keys(4096) || keys(4096) == keys(4097) || keys(4097) != keys(32768) || keys(4096)[1] != "" {
		t.Errorf("the keys are %q and %q", keys(4096), keys(4097))
	}
}
