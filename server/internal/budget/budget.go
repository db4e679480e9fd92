// Package budget shares out the free memory of the machine and its GPUs: how long the context can be, which
// layers go where, and what is left for cached prompts.
package budget

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"verbatim/internal/config"
	"verbatim/internal/flash"
	"verbatim/models"
)

// Automatic asks for a value to be fitted.
const Automatic = config.Automatic

const (
	defaultContext   = 32768
	embeddingContext = 8192 // an input is one batch, whose memory grows with its square
	shortestContext  = 512
	contextStep      = 256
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
	FlashAttention     flash.Setting
	CacheMiB           int64 // or Automatic
	GPULayers          int   // or Automatic
	Split              []float32
	ExpertsOnCPU       bool
}

// Memory is the free bytes of the host and of each GPU to use.
type Memory struct {
	Free   int64 // zero if unknown
	GPUs   []int64
	Shared bool // the GPUs' memory is the host's
}

// Plan is how memory is shared out.
type Plan struct {
	ContextSize    int
	Shortened      bool // the default context did not fit, so ContextSize is less
	FlashAttention bool
	GPULayers      int       // the output layer counts as one
	Split          []float32 // a share for each GPU
	TokenBytes     int64     // of the KV pool
	CacheBytes     int64     // for prompts in RAM
	MapWeights     bool

	// FixedBytes are the host's weights, KV pool and attention mask. ScoreBytes are attention's scores, which a
	// context that turns out to have flash attention does not need.
	FixedBytes, ScoreBytes int64
	GPUBytes               int64 // of weights and KV pool
}

// HostBytes is all that the plan takes of the host's memory.
func (p Plan) HostBytes() int64 { return overhead + p.FixedBytes + p.ScoreBytes + p.CacheBytes }

// planner holds one question.
type planner struct {
	*models.Info
	Wishes
	Memory
	flash bool
}

// Share makes a plan, or says which wish cannot be met.
func Share(info *models.Info, wishes Wishes, memory Memory) (Plan, error) {
	withFlash, err := flash.Decide(flash.Facts{Setting: wishes.FlashAttention, ValueType: wishes.ValueType, OnGPU: len(memory.GPUs) > 0})
	if err != nil {
		return Plan{}, err
	}
	memory.Free = cmp.Or(memory.Free, math.MaxInt64/2)
	p := planner{Info: info, Wishes: wishes, Memory: memory, flash: withFlash}
	p.fixWindows()
	plan := Plan{ContextSize: p.context(), FlashAttention: p.flash, TokenBytes: p.cacheBytes(p.CacheBytesPerToken())}
	if len(memory.GPUs) > 0 {
		p.offload(&plan)
		if plan.GPULayers == 0 {
			memory.GPUs = nil
			return Share(info, wishes, memory)
		}
	}
	err = p.fitHost(&plan)
	return plan, err
}

// fixWindows counts the cache of each sliding-window layer with its weights, since it does not grow with the context.
func (p *planner) fixWindows() {
	info := *p.Info
	info.Layers = slices.Clone(info.Layers)
	for i := range info.Layers {
		layer := &info.Layers[i]
		if cells := layer.Window*(p.Slots+1) + p.BatchSize; layer.Window > 0 && cells < p.context() {
			size := p.cacheBytes(layer.CacheBytesPerToken) * int64(cells)
			info.WeightBytes += size
			layer.WeightBytes += size
			layer.CacheBytesPerToken = 0
		}
	}
	p.Info = &info
}

func (p *planner) context() int { return Context(p.Info, p.ContextSize) }

// Context returns the context before any fitting, given the one that was asked for or zero.
func Context(info *models.Info, asked int) int {
	trained := cmp.Or(info.ContextLength, math.MaxInt)
	if info.Kind != models.Generative { // positions beyond the trained ones abort the engine
		return min(cmp.Or(asked, embeddingContext), trained)
	}
	return cmp.Or(asked, min(trained, defaultContext))
}

func (p *planner) cacheBytes(atF16 int64) int64 {
	return int64(float64(atF16) * (bytesPerValue[p.KeyType] + bytesPerValue[p.ValueType]) / 4)
}

// attentionBytes is the engine's scratch memory per token of context: the mask, and without flash attention
// the scores too, of a head for every 64 units of width.
func (p *planner) attentionBytes() int64 {
	if p.CacheBytesPerToken() == 0 {
		return 0
	}
	if p.flash {
		return p.maskBytes()
	}
	return p.maskBytes() + 4*int64(p.Width/64)*int64(p.BatchSize)
}

func (p *planner) maskBytes() int64 { return 8 * int64(p.BatchSize) }

func (p *planner) fitHost(plan *Plan) error {
	weights, perToken := p.WeightBytes, plan.TokenBytes
	var gpuWeights, gpuPerToken int64
	for i := range plan.GPULayers {
		layerWeights, layerCache := p.offloaded(i, plan.GPULayers)
		gpuWeights += layerWeights
		gpuPerToken += layerCache
	}
	if !p.Shared {
		weights -= gpuWeights
		perToken = max(0, perToken-gpuPerToken)
	}
	spare := p.Free - weights - reserve
	if pool := int64(p.ContextSize) * perToken; pool > p.Free {
		return fmt.Errorf("--ctx-size %d needs %d MiB, and only %d MiB are free", p.ContextSize, pool>>20, p.Free>>20)
	}
	if p.ContextSize == 0 && perToken > 0 {
		fits := max(spare/(perToken+p.attentionBytes())/contextStep*contextStep, shortestContext)
		if fits < int64(plan.ContextSize) {
			plan.ContextSize = int(fits)
			plan.Shortened = true
		}
	}
	tokens := int64(plan.ContextSize)
	spare -= tokens * perToken
	plan.GPUBytes = gpuWeights + tokens*gpuPerToken
	plan.FixedBytes = weights + tokens*perToken
	if perToken > 0 {
		plan.FixedBytes += tokens * p.maskBytes()
		plan.ScoreBytes = tokens * (p.attentionBytes() - p.maskBytes())
	}
	// The CPU rearranges weights as it loads them, so mapping the file as well would hold many twice. It maps
	// only a model that does not fit, so that this can be paged.
	plan.MapWeights = spare < 0 || plan.GPULayers > 0
	switch {
	case p.Kind != models.Generative: // it caches no prompts
	case p.CacheMiB == Automatic:
		plan.CacheBytes = min(max(spare/4, 0), maxCacheBytes)
	default:
		plan.CacheBytes = p.CacheMiB << 20
	}
	return nil
}
