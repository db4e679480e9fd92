package budget

import (
	"cmp"
	"slices"
)

// shortestOnGPU is how far a default context is shortened to keep all layers on GPUs, since one layer on the
// CPU slows every token.
const shortestOnGPU = 8192

// offload sets the plan's layers and split, and may shorten its context.
func (p *planner) offload(plan *Plan) {
	all := len(p.Layers) + 1
	wanted := all
	if p.GPULayers != Automatic {
		wanted = min(p.GPULayers, all)
	}
	for p.ContextSize == 0 && plan.ContextSize > shortestOnGPU && !p.fits(wanted, plan.ContextSize) {
		plan.ContextSize = max(shortestOnGPU, plan.ContextSize-4*contextStep)
		plan.Shortened = true
	}
	plan.GPULayers = wanted
	for p.GPULayers == Automatic && plan.GPULayers > 0 && !p.fits(plan.GPULayers, plan.ContextSize) {
		plan.GPULayers--
	}
	plan.Split = p.split(plan.ContextSize)
}

// room returns what each GPU has for layers, after the engine's scratch memory: logits and activations for a
// whole batch, and attention's.
func (p *planner) room(context int) []int64 {
	const activations = 16 // widths alive at once, in the widest part of a layer
	scratch := 4*int64(p.BatchSize)*int64(p.VocabularySize+activations*p.Width) + p.attentionBytes()*int64(context)
	room := make([]int64, len(p.GPUs))
	for i, free := range p.GPUs {
		room[i] = max(0, free-reserve-scratch)
	}
	return room
}

// split returns the user's shares, or else shares by room. Some share is above zero.
func (p *planner) split(context int) []float32 {
	shares := make([]float32, len(p.GPUs))
	if copy(shares, p.Split) > 0 {
		return shares
	}
	for i, room := range p.room(context) {
		shares[i] = float32(room)
	}
	if cmp.Or(shares...) == 0 { // layers were asked for that do not seem to fit
		return slices.Repeat([]float32{1}, len(shares))
	}
	return shares
}

// fits deals out layers as the engine does: in order, each GPU taking its share of their number.
func (p *planner) fits(layers, context int) bool {
	room := p.room(context)
	shares := p.split(context)
	var total float32
	for _, share := range shares {
		total += share
	}
	gpu, dealt := 0, shares[0]
	for i := range layers {
		for gpu < len(shares)-1 && float32(i)/float32(layers) >= dealt/total {
			gpu++
			dealt += shares[gpu]
		}
		weights, perToken := p.offloaded(i, layers)
		room[gpu] -= weights + perToken*int64(context)
		if room[gpu] < 0 {
			return false
		}
	}
	// Newer engines offload the output layer first, so it always gets room.
	return layers > len(p.Layers) || room[gpu] >= p.OutputBytes
}

// offloaded returns the sizes of the ith of so many offloaded layers. They are the model's last, and then the
// output layer.
func (p *planner) offloaded(i, layers int) (weights, cachePerToken int64) {
	if i == len(p.Layers) {
		return p.OutputBytes, 0
	}
	layer := p.Layers[max(0, len(p.Layers)-layers)+i]
	weights = layer.WeightBytes
	if p.ExpertsOnCPU {
		weights -= layer.ExpertBytes
	}
	return weights, p.cacheBytes(layer.CacheBytesPerToken)
}
