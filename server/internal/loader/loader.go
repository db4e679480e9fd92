// Package loader plans where a model goes, and loads it into this process.
package loader

import (
	"cmp"
	"log/slog"
	"slices"

	"verbatim/internal/chat"
	"verbatim/internal/config"
	"verbatim/internal/flash"
	"verbatim/internal/machine"
	"verbatim/internal/serving"
	"verbatim/models"
	"verbatim/runtime"
	"verbatim/runtime/llama"
	"verbatim/server/internal/budget"
)

// embeddingSlots is the most inputs in one batch of embeddings.
const embeddingSlots = 32

// Plan is a model whose header has been checked and whose memory has been shared out, but not yet taken.
type Plan struct {
	placement
	settings config.Model
	info     *models.Info
}

// NewPlan plans the model in the file that the settings name. It may fail with budget.ErrNoRoom.
func NewPlan(settings config.Model, room budget.Room) (*Plan, error) {
	info, err := models.Inspect(settings.Path)
	if err != nil {
		return nil, err
	}
	placed, err := place(&settings, info, room)
	if err != nil {
		return nil, err
	}
	return &Plan{placement: placed, settings: settings, info: info}, nil
}

// Usage is the memory that the plan takes.
func (p *Plan) Usage() serving.Usage {
	usage := serving.Usage{Host: p.HostBytes(), GPU: p.GPUBytes, Total: p.HostBytes()}
	if len(p.gpus) > 0 && !p.gpus[0].SharesMemory {
		usage.Total += p.GPUBytes
	}
	return usage
}

// Model is a model that is ready to serve.
type Model struct {
	serving.Loaded
	Service *chat.Service

	weights   *llama.Model
	engine    interface{ Close() }
	scheduler *runtime.Scheduler
}

// Load carries the plan out.
func (p *Plan) Load() (_ *Model, err error) {
	service, err := p.settings.Service(p.info)
	if err != nil {
		return nil, err
	}
	m := &Model{}
	if m.weights, err = llama.Load(p.info.Files[0], p.modelOptions()); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			m.Stop()
			m.Free()
		}
	}()
	if p.info.Kind == models.Generative {
		err = p.startGenerating(m)
	} else {
		service.Width, err = p.startEmbedding(m)
		service.RerankTemplate = m.weights.RerankTemplate()
	}
	if err != nil {
		return nil, err
	}
	service.Vocabulary = m.weights.Vocabulary()
	service.Scheduler = m.scheduler
	service.ContextSize = p.ContextSize
	if m.Service, err = chat.New(service); err != nil {
		return nil, err
	}
	m.ContextSize = p.ContextSize
	m.Usage = p.Usage()
	m.ToolFormat = m.Service.ToolFormat()
	// Warnings come last, so that a start that fails prints only its cause.
	m.BackEnd = describeBackEnd(p.placement, p.info, p.contextOptions().Threads)
	if m.weights.UsesKernels() {
		m.BackEnd += " with Verbatim's kernels"
	}
	if doubt := m.weights.TokenizerDoubt(); doubt != "" {
		slog.Warn(doubt)
	}
	warnAbout(&p.settings, p.info, p.placement)
	return m, nil
}

// LimitThreads sets the model's share of the cores. Zero lifts the limit.
func (m *Model) LimitThreads(threads int) { m.weights.LimitThreads(threads) }

// Stop fails the replies that are unfinished, and saves the cache.
func (m *Model) Stop() {
	if m.scheduler != nil {
		m.scheduler.Close()
	}
}

// Free returns the model's memory, after Stop. No handler may still be running, since it could be tokenizing.
func (m *Model) Free() {
	if m.engine != nil {
		m.engine.Close()
	}
	m.weights.Close()
}

func (p *Plan) modelOptions() llama.ModelOptions {
	return llama.ModelOptions{
		ControlTokens: p.info.ControlTokens, Map: p.MapWeights && !p.settings.NoMap,
		Kernels: p.settings.OwnKernels, Rearrange: gainsFromRearranging(p.info),
		GPUs: p.gpus, GPULayers: p.GPULayers, Split: p.Split, MainGPU: p.mainGPU, ExpertsOnCPU: p.settings.ExpertsOnCPU,
	}
}

// gainsFromRearranging reports whether the engine's rearranged kernels cover more of a model than ours would:
// they also take three more types, and a mixture's experts.
func gainsFromRearranging(info *models.Info) bool {
	sizes := info.BytesByType
	hasExperts := slices.ContainsFunc(info.Layers, func(layer models.Layer) bool { return layer.ExpertBytes > 0 })
	return hasExperts || sizes["Q4_0"]+sizes["Q2_K"]+sizes["IQ4_NL"] > sizes["Q4_K"]
}

func (p *Plan) contextOptions() llama.ContextOptions {
	s := &p.settings
	return llama.ContextOptions{
		Cells: p.ContextSize, Slots: s.Parallel, BatchSize: s.BatchSize, Threads: cmp.Or(max(0, s.Threads), machine.Cores()),
		KeyType: s.KeyType, ValueType: s.ValueType,
		FlashAttention: s.FlashAttention == flash.On, PreferFlash: s.FlashAttention == flash.Auto,
	}
}

func (p *Plan) startGenerating(m *Model) error {
	s, options := &p.settings, p.contextOptions()
	engine, err := m.weights.NewContext(options)
	if err != nil {
		return err
	}
	m.engine = engine
	if engine.FlashAttention() {
		p.ScoreBytes = 0
	}
	cache := runtime.CacheConfig{RAMBytes: p.CacheBytes, Dir: s.CacheDir, DiskBytes: s.CacheDisk << 20, TokenBytes: p.TokenBytes}
	if s.CacheDir != "" {
		options.FlashAttention = engine.FlashAttention()
		if cache.Key, err = cacheKey(p.info, options); err != nil {
			return err
		}
	}
	m.scheduler, err = runtime.NewScheduler(engine, runtime.Config{MaxQueue: s.MaxQueue, Speculate: s.Speculate, Cache: cache})
	return err
}

func (p *Plan) startEmbedding(m *Model) (width int, err error) {
	options := p.contextOptions()
	options.Slots = embeddingSlots
	engine, err := m.weights.NewEmbedder(options, p.info.Kind == models.Reranking)
	if err != nil {
		return 0, err
	}
	m.engine = engine
	m.scheduler, err = runtime.NewEmbeddingScheduler(engine, runtime.Config{MaxQueue: p.settings.MaxQueue})
	return engine.Width(), err
}
