package loader

import (
	"cmp"
	"slices"

	"verbatim/internal/config"
	"verbatim/internal/flash"
	"verbatim/internal/machine"
	"verbatim/models"
	"verbatim/runtime/llama"
)

// embeddingSlots is the most inputs in one batch of embeddings.
const embeddingSlots = 32

// modelOptions returns those that do not depend on the plan.
func modelOptions(s *config.Model, info *models.Info) llama.ModelOptions {
	return llama.ModelOptions{
		ControlTokens: info.ControlTokens, SuppressedTokens: info.SuppressedTokens, Experts: info.Experts,
		Kernels: s.OwnKernels, Yield: true,
	}
}

func hasExperts(info *models.Info) bool {
	return slices.ContainsFunc(info.Layers, func(layer models.Layer) bool { return layer.ExpertBytes > 0 })
}

func threads(s *config.Model) int { return cmp.Or(max(0, s.Threads), machine.Cores()) }

func contextOptions(s *config.Model, cells, snapshots int) llama.ContextOptions {
	return llama.ContextOptions{
		Cells: cells, Slots: s.Parallel, BatchSize: max(s.BatchSize, s.PassSize), PassSize: s.PassSize, Threads: threads(s),
		KeyType: s.KeyType, ValueType: s.ValueType, Snapshots: snapshots, Pooling: s.Pooling,
		FlashAttention: s.FlashAttention == flash.On, PreferFlash: s.FlashAttention == flash.Auto,
	}
}

// engine is a *llama.Context or a *llama.Embedder.
type engine interface {
	Footprint() (host, gpus llama.Footprint)
	FlashAttention() bool
	Close()
}

func newEngine(model *llama.Model, kind models.Kind, options llama.ContextOptions) (made engine, err error) {
	if kind == models.Generative {
		made, err = model.NewContext(options)
	} else {
		options.Slots = embeddingSlots
		made, err = model.NewEmbedder(options, kind == models.Reranking)
	}
	if err != nil {
		return nil, err
	}
	return made, nil
}
