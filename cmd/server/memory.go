package main

import (
	"errors"
	"fmt"
	"math"
	"strings"

	"verbatim/models"
)

const (
	defaultContext   = 32768
	embeddingContext = 8192 // an input is one batch, whose memory grows with its square
	shortestContext  = 512
	contextStep      = 256
	// reserve is the memory left for the server itself and the engine's small buffers.
	reserve = 512 << 20
	// attentionBytes is what reading a prompt without flash attention needs per token of batch and of context:
	// a float for each of about 32 heads.
	attentionBytes = 32 * 4
	maxCacheRAM    = 8192 << 20
)

// bytesPerValue are the sizes of the cache types.
var bytesPerValue = map[string]float64{"f32": 4, "f16": 2, "bf16": 2, "q8_0": 34.0 / 32, "q4_0": 18.0 / 32}

// memoryPlan is how the free memory is shared out.
type memoryPlan struct {
	contextSize    int
	shortened      bool // than the default, to fit
	tokenBytes     int64
	cacheBytes     int64
	mapWeights     bool
	flashAttention bool
}

func planMemory(s *settings, info *models.Info, free int64, freeIsKnown bool) (memoryPlan, error) {
	quantized := strings.HasPrefix(s.valueType, "q")
	if quantized && s.flashAttention == "off" {
		return memoryPlan{}, errors.New("a quantized --cache-type-v needs flash attention")
	}
	plan := memoryPlan{
		contextSize:    s.contextSize,
		tokenBytes:     int64(float64(info.CacheBytesPerToken()) * (bytesPerValue[s.keyType] + bytesPerValue[s.valueType]) / 4),
		flashAttention: s.flashAttention == "on" || quantized,
	}
	if !freeIsKnown {
		free = math.MaxInt64
	}
	spare := free - info.WeightBytes - reserve
	perToken := plan.tokenBytes
	if !plan.flashAttention && perToken > 0 {
		perToken += attentionBytes * int64(s.batchSize)
	}
	if plan.contextSize == 0 {
		plan.contextSize = ownContext(info)
		if fits := max(spare/max(perToken, 1)/contextStep*contextStep, shortestContext); fits < int64(plan.contextSize) {
			plan.contextSize, plan.shortened = int(fits), true
		}
	} else if pool := int64(plan.contextSize) * plan.tokenBytes; pool > free {
		return plan, fmt.Errorf("--ctx-size %d needs %d MiB, and only %d MiB are free", plan.contextSize, pool>>20, free>>20)
	}
	if info.Kind != models.Generative { // positions beyond the trained ones abort the engine
		plan.contextSize = min(plan.contextSize, max(info.ContextLength, 1))
	}
	spare -= int64(plan.contextSize) * plan.tokenBytes
	// The CPU rearranges weights as it loads them, so mapping the file as well would hold many twice. Only a
	// model that does not fit is mapped, so that it can be paged.
	plan.mapWeights = spare < 0 && !s.noMap
	if plan.cacheBytes = s.cacheRAM << 20; s.cacheRAM == automatic {
		plan.cacheBytes = min(max(spare/4, 0), maxCacheRAM)
	}
	return plan, nil
}

func ownContext(info *models.Info) int {
	limit := defaultContext
	if info.Kind != models.Generative {
		limit = embeddingContext
	}
	if info.ContextLength <= 0 {
		return limit
	}
	return min(info.ContextLength, limit)
}
