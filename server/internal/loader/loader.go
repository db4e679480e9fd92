// Package loader plans where a model goes, and loads it into this process.
package loader

import (
	"log/slog"

	"verbatim/internal/chat"
	"verbatim/internal/flash"
	"verbatim/internal/serving"
	"verbatim/internal/vision"
	"verbatim/runtime"
	"verbatim/runtime/llama"
)

// Model is a model that is ready to serve.
type Model struct {
	serving.Loaded
	Service *chat.Service

	weights   *llama.Model
	engine    engine
	projector *llama.Projector // nil unless it sees
	pictures  *vision.Reader
	scheduler *runtime.Scheduler

	draftWeights *llama.Model // nil without a draft model
	draft        *llama.Draft
}

// Load carries the plan out.
func (p *Plan) Load() (_ *Model, err error) {
	service, err := p.settings.Service(p.info)
	if err != nil {
		return nil, err
	}
	m := &Model{}
	defer func() {
		if err != nil {
			m.Stop()
			m.Free()
		}
	}()
	if err := p.allocate(m); err != nil {
		return nil, err
	}
	switch engine := m.engine.(type) {
	case *llama.Context:
		m.scheduler, err = p.newScheduler(engine, m.draft)
	case *llama.Embedder:
		service.Width = engine.Width()
		service.RerankTemplate = m.weights.RerankTemplate()
		m.scheduler, err = runtime.NewEmbeddingScheduler(engine, runtime.Config{MaxQueue: p.settings.MaxQueue})
	}
	if err != nil {
		return nil, err
	}
	service.Vocabulary = m.weights.Vocabulary()
	service.Scheduler = m.scheduler
	service.Pictures = m.pictures
	service.ContextSize = p.ContextSize
	if m.Service, err = chat.New(service); err != nil {
		return nil, err
	}
	m.ContextSize = p.ContextSize
	m.Usage = p.Usage()
	m.ToolFormat = m.Service.ToolFormat()
	m.Sees = m.Service.Sees()
	m.Engine = llama.Name()
	m.BackEnd = p.describeBackEnd(m.weights.UsesKernels())
	host, gpus := m.engine.Footprint()
	slog.Debug("memory", "planned_host", p.EngineBytes, "planned_gpus", p.GPUBytes, "host", host, "gpus", gpus)
	// Warnings come last, so that a start that fails prints only its cause.
	if doubt := m.weights.TokenizerDoubt(); doubt != "" {
		slog.Warn(doubt)
	}
	p.warn(m.weights)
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
	m.freeEngine()
	if m.weights != nil {
		m.weights.Close()
	}
	m.weights = nil
}

func (m *Model) freeEngine() {
	if m.projector != nil {
		m.pictures.Close()
		m.projector.Close()
	}
	if m.draft != nil {
		m.draft.Close()
	}
	if m.draftWeights != nil {
		m.draftWeights.Close()
	}
	if m.engine != nil {
		m.engine.Close()
	}
	m.projector = nil
	m.pictures = nil
	m.draft = nil
	m.draftWeights = nil
	m.engine = nil
}

func (p *Plan) newScheduler(engine *llama.Context, draft *llama.Draft) (_ *runtime.Scheduler, err error) {
	s := &p.settings
	cache := runtime.CacheConfig{RAMBytes: p.CacheBytes, Dir: s.CacheDir, DiskBytes: s.CacheDisk << 20, TokenBytes: p.TokenBytes}
	if s.CacheDir != "" {
		// On a GPU the key has the wish, as in files of earlier releases. The engine refuses a state of the other layout.
		flashAttention := engine.FlashAttention() || p.GPULayers > 0 && s.FlashAttention != flash.Off
		if cache.Key, cache.FormerKey, err = cacheKeys(p.info, s, p.ContextSize, flashAttention); err != nil {
			return nil, err
		}
	}
	config := runtime.Config{MaxQueue: s.MaxQueue, Speculate: s.Speculate, Cache: cache, EncodingBytes: p.addons.encodings}
	if draft != nil {
		config.Draft = draft
	}
	return runtime.NewScheduler(engine, config)
}
