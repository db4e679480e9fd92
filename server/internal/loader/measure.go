package loader

import (
	"verbatim/internal/config"
	"verbatim/internal/flash"
	"verbatim/models"
	"verbatim/runtime/llama"
	"verbatim/server/internal/budget"
)

// measurer asks the engine what a model needs, by dry runs that allocate nothing. It must be closed.
type measurer struct {
	settings     config.Model
	info         *models.Info
	addons       addons
	gpus         []llama.Device
	withoutFlash bool // although it is auto

	models map[bool]*llama.Model // by whether they are on a GPU
	costs  map[budget.Layout]budget.Cost
}

func (m *measurer) measure(layout budget.Layout) (budget.Cost, error) {
	if cost, known := m.costs[layout]; known {
		return cost, nil
	}
	model, err := m.model(layout.OnGPU)
	if err != nil {
		return budget.Cost{}, err
	}
	options := contextOptions(&m.settings, layout.ContextSize, layout.Snapshots)
	options.PreferFlash = m.settings.FlashAttention == flash.Auto && !m.withoutFlash
	engine, err := newEngine(model, m.info.Kind, options)
	if err != nil {
		return budget.Cost{}, err
	}
	defer engine.Close()
	host, gpus := engine.Footprint()
	cost := budget.Cost{
		Weights: host.Weights + gpus.Weights, Cache: host.Cache + gpus.Cache,
		HostCompute: host.Compute, GPUCompute: gpus.Compute, FlashAttention: engine.FlashAttention(),
	}
	if context, generates := engine.(*llama.Context); generates {
		cost.Snapshots = context.Shape().Snapshots
	}
	m.addons.addTo(&cost, layout.OnGPU)
	m.costs[layout] = cost
	return cost, nil
}

func (m *measurer) model(onGPU bool) (_ *llama.Model, err error) {
	if m.models[onGPU] == nil {
		options := modelOptions(&m.settings, m.info)
		options.DryRun = true
		if onGPU {
			options.GPUs = m.gpus[:1]
			options.Split = []float32{1}
			options.GPULayers = len(m.info.Layers) + 1
		}
		m.models[onGPU], err = llama.Load(m.info.Files[0], options)
	}
	return m.models[onGPU], err
}

func (m *measurer) close() {
	for _, model := range m.models {
		if model != nil {
			model.Close()
		}
	}
}
