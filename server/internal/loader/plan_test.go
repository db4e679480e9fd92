package loader

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"verbatim/internal/config"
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
func TestTheCacheKeyIsThatOfTheFirstRelease(t *testing.T) {
	path := filepath.Join(t.TempDir(), "model.gguf")
	if err := errors.Join(os.WriteFile(path, []byte("GGUF"), 0o600), os.Chtimes(path, time.Unix(7, 0), time.Unix(7, 0))); err != nil {
		t.Fatal(err)
	}
	engine := "llama.cpp bundled with github.com/ollama/ollama v0.17.4"
	if testmodel.EngineIsRecent {
		engine = llama.Version()
	}
	want := fmt.Sprintf("%x %s k=f16 v=f16 flash=true", sha256.Sum256([]byte("4 7000000000\nGGUF")), engine)
	if got, err := cacheKey(&models.Info{Files: []string{path}}, new(config.DefaultModel()), true); got != want {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
}
