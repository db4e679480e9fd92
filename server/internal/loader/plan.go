package loader

import (
	"slices"

	"verbatim/internal/config"
	"verbatim/internal/machine"
	"verbatim/internal/serving"
	"verbatim/models"
	"verbatim/runtime/llama"
	"verbatim/server/internal/budget"
)

// Plan is a model whose header has been checked and whose memory has been shared out, but not yet taken.
type Plan struct {
	budget.Plan
	placement
	settings  config.Model
	info      *models.Info
	addons    addons
	draftInfo *models.Info // nil without a draft model

	// What the plan was made from, so that it can be made again.
	memory       budget.Memory
	room         budget.Room
	withoutFlash bool // although it is auto
	followsCache bool // which is why
}

// NewPlan plans the model in the file that the settings name. It may fail with budget.ErrNoRoom.
func NewPlan(settings config.Model, room budget.Room) (_ *Plan, err error) {
	p := &Plan{settings: settings, room: room}
	if p.info, err = models.Inspect(settings.Path); err != nil {
		return nil, err
	}
	if err := p.inspectAddons(); err != nil {
		return nil, err
	}
	if p.placement, err = place(&settings); err != nil {
		return nil, err
	}
	if err := p.inspectDraft(); err != nil {
		return nil, err
	}
	if free, known := machine.FreeMemory(); known {
		p.memory.Free = free
	}
	p.memory.Shared = len(p.gpus) > 0
	for _, gpu := range p.gpus {
		p.memory.GPUs = append(p.memory.GPUs, gpu.Free)
		p.memory.Shared = p.memory.Shared && gpu.SharesMemory
	}
	p.followsCache = len(p.gpus) == 0 && cacheLacksFlash(p.info, &settings)
	p.withoutFlash = p.followsCache
	if err := p.share(); err != nil {
		return nil, err
	}
	return p, nil
}

func (p *Plan) share() error {
	s := &p.settings
	wishes := budget.Wishes{
		ContextSize: s.ContextSize, BatchSize: s.BatchSize, Slots: s.Parallel, KeyType: s.KeyType, ValueType: s.ValueType,
		Speculate: s.Speculate, CacheMiB: s.CacheRAM, GPULayers: s.GPULayers, Split: s.Split, CPUExpertLayers: s.CPUExpertLayers,
	}
	if s.ExpertsOnCPU {
		wishes.CPUExpertLayers = len(p.info.Layers)
	}
	wishes.CPUExpertLayers = min(wishes.CPUExpertLayers, len(p.info.Layers))
	dryRuns := &measurer{
		settings: p.settings, info: p.info, addons: p.addons, gpus: p.gpus, withoutFlash: p.withoutFlash,
		models: map[bool]*llama.Model{}, costs: map[budget.Layout]budget.Cost{},
	}
	defer dryRuns.close()
	info, memory, err := p.withoutOverridden(p.info, p.memory)
	if err != nil {
		return err
	}
	p.Plan, err = budget.ShareRoom(budget.Model{Info: info, Measure: dryRuns.measure}, wishes, memory, p.room)
	return err
}

// Usage is the memory that the plan takes.
func (p *Plan) Usage() serving.Usage {
	usage := serving.Usage{Host: p.HostBytes(), GPU: p.GPUBytes, Total: p.HostBytes()}
	if !p.memory.Shared {
		usage.Total += p.GPUBytes
	}
	return usage
}

// Remotes returns the addresses of the RPC servers that hold layers.
func (p *Plan) Remotes() (addresses []string) {
	for i, share := range p.Split {
		// The engine describes a remote device by its server's address.
		if gpu := p.gpus[i]; share > 0 && gpu.Remote && !slices.Contains(addresses, gpu.Description) {
			addresses = append(addresses, gpu.Description)
		}
	}
	return addresses
}

func (p *Plan) modelOptions() llama.ModelOptions {
	options := modelOptions(&p.settings, p.info)
	for _, adapter := range p.settings.Adapters {
		options.Adapters = append(options.Adapters, llama.Adapter(adapter))
	}
	options.Map = p.MapWeights && !p.settings.NoMap
	if p.GPULayers > 0 {
		options.GPUs = p.gpus
		options.GPULayers = p.GPULayers
		options.Split = p.Split
		options.MainGPU = p.mainGPU
		options.Overrides = p.overrides
	}
	if hasExperts(p.info) {
		options.CPUExpertLayers = p.CPUExpertLayers
	}
	return options
}

func (p *Plan) contextOptions() llama.ContextOptions {
	options := contextOptions(&p.settings, p.ContextSize, p.Snapshots)
	options.PreferFlash = options.PreferFlash && !p.withoutFlash
	return options
}
