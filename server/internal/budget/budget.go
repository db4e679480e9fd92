// Package budget shares out the free memory of the machine and its GPUs: how long the context can be, which
// layers go where, and what is left for cached prompts. The totals come from the engine. The model's header only
// tells how they spread over its layers.
package budget

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"sort"

	"verbatim/internal/config"
	"verbatim/models"
)

// Automatic asks for a value to be fitted.
const Automatic = config.Automatic

const (
	defaultContext = 32768
	// shortestContext holds even if the weights must then be paged: less would not hold a conversation.
	shortestContext = 4096
	// An input to embed is one batch, whose memory grows with its square.
	embeddingContext  = 8192
	shortestEmbedding = 512
	contextStep       = 256
	// draftSnapshots is the longest draft of a recurrent model. Each token of it takes a state for every slot.
	draftSnapshots = 4
	// reserve is left on the host for the server itself, and on each GPU for its driver.
	reserve       = 512 << 20
	maxCacheBytes = 8192 << 20
)

// bytesPerValue are the sizes of config.CacheTypes.
var bytesPerValue = map[string]float64{"f32": 4, "f16": 2, "bf16": 2, "q8_0": 34.0 / 32, "q4_0": 18.0 / 32}

// Wishes are the user's settings.
type Wishes struct {
	ContextSize        int // zero to fit it
	BatchSize, Slots   int
	KeyType, ValueType string
	Speculate          bool
	CacheMiB           int64 // or Automatic
	GPULayers          int   // or Automatic
	Split              []float32
	CPUExpertLayers    int // or Automatic
}

// Memory is the free bytes of the host and of each GPU to use.
type Memory struct {
	Free   int64 // zero if unknown
	GPUs   []int64
	Shared bool // the GPUs' memory is the host's
}

// Layout is a way to run a model, as far as the engine is asked about it.
type Layout struct {
	ContextSize, Snapshots int
	OnGPU                  bool // all layers, on one
}

// Cost is what the engine would allocate for a Layout, and what it would make of it.
type Cost struct {
	Weights, Cache          int64
	HostCompute, GPUCompute int64
	FlashAttention          bool
	Snapshots               int
}

// Model is one to plan for.
type Model struct {
	*models.Info
	// Measure may be asked the same again.
	Measure func(Layout) (Cost, error)
}

// Plan is how memory is shared out.
type Plan struct {
	ContextSize     int
	Shortened       bool // the default context did not fit, so ContextSize is less
	FlashAttention  bool
	Snapshots       int
	GPULayers       int       // the output layer counts as one
	CPUExpertLayers int       // the first so many layers keep their experts on the CPU
	Split           []float32 // a share for each GPU
	TokenBytes      int64     // by which the KV pool grows
	CacheBytes      int64     // for prompts in RAM
	MapWeights      bool

	// EngineBytes and GPUBytes are what the engine allocates on the host and on the GPUs. Where GPUs share the
	// host's memory, the former includes the latter.
	EngineBytes, GPUBytes int64
}

// HostBytes is all that the plan takes of the host's memory.
func (p Plan) HostBytes() int64 { return overhead + p.EngineBytes + p.CacheBytes }

// planner holds one question.
type planner struct {
	Model
	Wishes
	Memory
	err error // the first of Measure
}

// Share makes a plan, or says which wish cannot be met.
func Share(model Model, wishes Wishes, memory Memory) (Plan, error) {
	memory.Free = cmp.Or(memory.Free, math.MaxInt64/2)
	p := planner{Model: model, Wishes: wishes, Memory: memory}
	if wishes.Speculate && model.Kind == models.Generative {
		// Drafts are worth neither context nor a place on the GPU.
		if plan, err := p.plan(draftSnapshots); err == nil && (plan.Snapshots == 0 || p.isRoomy(plan)) {
			return plan, nil
		}
	}
	return p.plan(0)
}

func (p *planner) isRoomy(plan Plan) bool {
	offloaded := len(p.GPUs) == 0 || p.keepsToWishes(plan)
	return offloaded && !plan.Shortened && plan.EngineBytes <= p.Free-reserve
}

func (p *planner) plan(snapshots int) (Plan, error) {
	plan := Plan{ContextSize: Context(p.Info, p.ContextSize), Snapshots: snapshots, TokenBytes: p.tokenBytes()}
	if len(p.GPUs) > 0 {
		if offloaded := p.offload(plan); offloaded.GPULayers > 0 {
			plan = offloaded
		}
	}
	plan, err := p.fitHost(plan)
	return plan, cmp.Or(p.err, err)
}

// Context returns the context before any fitting, given the one that was asked for or zero.
func Context(info *models.Info, asked int) int {
	trained := cmp.Or(info.ContextLength, math.MaxInt)
	if info.Kind != models.Generative { // positions beyond the trained ones abort the engine
		return min(cmp.Or(asked, embeddingContext), trained)
	}
	return cmp.Or(asked, min(trained, defaultContext))
}

func (p *planner) cost(plan Plan) Cost {
	cost, err := p.Measure(Layout{ContextSize: plan.ContextSize, Snapshots: plan.Snapshots, OnGPU: plan.GPULayers > 0})
	p.err = cmp.Or(p.err, err)
	return cost
}

// tokenBytes leaves out sliding windows, which stop growing.
func (p *planner) tokenBytes() int64 {
	var atF16 int64
	for _, layer := range p.Layers {
		if layer.Window == 0 {
			atF16 += layer.CacheBytesPerToken
		}
	}
	return int64(float64(atF16) * (bytesPerValue[p.KeyType] + bytesPerValue[p.ValueType]) / 4)
}

// shorten returns the plan with the longest context that fits, down to a floor. It never changes the user's.
func (p *planner) shorten(plan Plan, floor int, fits func(Plan) bool) Plan {
	if p.Kind != models.Generative {
		floor = shortestEmbedding
	}
	if p.ContextSize > 0 || plan.ContextSize <= floor || fits(plan) {
		return plan
	}
	with := func(steps int) Plan {
		shorter := plan
		shorter.ContextSize = floor + steps*contextStep
		shorter.Shortened = true
		return shorter
	}
	tooLong := sort.Search((plan.ContextSize-floor)/contextStep, func(steps int) bool { return !fits(with(steps)) })
	return with(max(0, tooLong-1))
}

// count fills in what the engine allocates, and also returns the host's part of the cache.
func (p *planner) count(plan Plan) (_ Plan, hostCache int64) {
	cost := p.cost(plan)
	plan.FlashAttention = cost.FlashAttention
	plan.Snapshots = cost.Snapshots
	var onGPUs part
	for _, layer := range p.offloaded(plan) {
		onGPUs.weights += layer.weights
		onGPUs.cache += layer.cache
	}
	plan.GPUBytes = onGPUs.bytes()
	for _, share := range plan.Split {
		if share > 0 {
			plan.GPUBytes += p.gpuCompute(plan)
		}
	}
	hostCache = cost.Cache - onGPUs.cache
	plan.EngineBytes = max(0, cost.Weights-onGPUs.weights) + hostCache + cost.HostCompute
	if p.Shared {
		plan.EngineBytes += plan.GPUBytes
		hostCache = cost.Cache
	}
	return plan, hostCache
}

func (p *planner) fitHost(plan Plan) (Plan, error) {
	_, hostCache := p.count(plan)
	if p.ContextSize > 0 && hostCache > p.Free {
		return plan, fmt.Errorf("--ctx-size %d needs %d MiB, and only %d MiB are free", p.ContextSize, hostCache>>20, p.Free>>20)
	}
	if hostCache > 0 || plan.GPULayers == 0 {
		plan = p.shorten(plan, shortestContext, func(plan Plan) bool {
			counted, _ := p.count(plan)
			return counted.EngineBytes <= p.Free-reserve
		})
	}
	plan, _ = p.count(plan)
	spare := p.Free - reserve - plan.EngineBytes
	// Without our kernels the engine rearranges weights as it loads them, so mapping the file as well would hold many
	// twice. The CPU maps only a model that does not fit, so that this can be paged.
	plan.MapWeights = spare < 0 || plan.GPULayers > 0
	switch {
	case p.Kind != models.Generative: // it caches no prompts
	case p.CacheMiB == Automatic:
		plan.CacheBytes = min(max(spare/4, 0), maxCacheBytes)
	default:
		plan.CacheBytes = p.CacheMiB << 20
	}
	return plan, nil
}

// Less returns the memory to plan with once the engine has failed to allocate a plan: an eighth less than that took.
func (m Memory) Less(failed Plan) Memory {
	if failed.GPULayers == 0 {
		m.Free = min(cmp.Or(m.Free, math.MaxInt64), failed.EngineBytes/8*7+reserve)
		return m
	}
	var room float64
	for _, free := range m.GPUs {
		room += float64(max(0, free-reserve))
	}
	factor := min(1, float64(failed.GPUBytes)/max(1, room)) * 7 / 8
	m.GPUs = slices.Clone(m.GPUs)
	for i, free := range m.GPUs {
		m.GPUs[i] = reserve + int64(factor*float64(free-reserve))
	}
	return m
}
