package budget

import (
	"cmp"
	"slices"

	"verbatim/models"
)

// shortestOnGPU is how far a default context is shortened to keep all layers on GPUs, since one layer on the
// CPU slows every token.
const shortestOnGPU = 8192

// offload puts as much on the GPUs as the user asked for or as fits. The context gives way first. Then a mixture's
// experts do, of which a token needs only a few, and only then whole layers.
func (p *planner) offload(plan Plan) Plan {
	plan.GPULayers = p.wantedLayers()
	plan.CPUExpertLayers = max(0, p.CPUExpertLayers)
	plan = p.shorten(plan, shortestOnGPU, p.fits)
	hasExperts := slices.ContainsFunc(p.Layers, func(layer models.Layer) bool { return layer.ExpertBytes > 0 })
	for hasExperts && p.CPUExpertLayers == Automatic && plan.CPUExpertLayers < len(p.Layers) && !p.fits(plan) {
		plan.CPUExpertLayers++
	}
	for p.GPULayers == Automatic && plan.GPULayers > 0 && !p.fits(plan) {
		plan.GPULayers--
	}
	if plan.GPULayers > 0 {
		plan.Split = p.split(plan)
	}
	return plan
}

func (p *planner) wantedLayers() int {
	all := len(p.Layers) + 1
	if p.GPULayers == Automatic {
		return all
	}
	return min(p.GPULayers, all)
}

func (p *planner) keepsToWishes(plan Plan) bool {
	return plan.GPULayers == p.wantedLayers() && plan.CPUExpertLayers == max(0, p.CPUExpertLayers)
}

// part is what a GPU holds of one layer.
type part struct{ weights, cache int64 }

func (p part) bytes() int64 { return p.weights + p.cache }

// offloaded returns the layers on GPUs, in order. They are the model's last, and then the output layer.
func (p *planner) offloaded(plan Plan) (parts []part) {
	if plan.GPULayers == 0 {
		return nil
	}
	caches := p.spreadCache(plan)
	for i := max(0, len(p.Layers)-plan.GPULayers); i < len(p.Layers); i++ {
		weights := p.Layers[i].WeightBytes
		if i < plan.CPUExpertLayers {
			weights -= p.Layers[i].ExpertBytes
		}
		parts = append(parts, part{weights, caches[i]})
	}
	if plan.GPULayers > len(p.Layers) {
		parts = append(parts, part{weights: p.OutputBytes})
	}
	return parts
}

// spreadCache divides the engine's total among the layers, as their keys and values do. Recurrent state goes along
// with those of the attending layers, which lie evenly among the recurrent ones.
func (p *planner) spreadCache(plan Plan) []int64 {
	shares := make([]float64, len(p.Layers))
	var sum float64
	for i, layer := range p.Layers {
		cells := plan.ContextSize
		if layer.Window > 0 {
			cells = min(cells, layer.Window*(p.Slots+1)+p.BatchSize)
		}
		shares[i] = max(1, float64(cells)*float64(layer.CacheBytesPerToken))
		sum += shares[i]
	}
	caches := make([]int64, len(shares))
	left := p.cost(plan).Cache
	for i, share := range shares {
		caches[i] = int64(float64(left) * min(1, share/sum))
		if i == len(shares)-1 {
			caches[i] = left
		}
		left -= caches[i]
		sum -= share
	}
	return caches
}

// gpuCompute is each GPU's scratch memory. For a long batch the engine copies the CPU's weights there, in turn.
func (p *planner) gpuCompute(plan Plan) int64 {
	var borrowed int64
	for i, layer := range p.Layers {
		if i < len(p.Layers)-plan.GPULayers {
			borrowed = max(borrowed, layer.WeightBytes)
		} else if i < plan.CPUExpertLayers {
			borrowed = max(borrowed, layer.ExpertBytes)
		}
	}
	return p.cost(plan).GPUCompute + borrowed
}

// room returns what each GPU has for layers.
func (p *planner) room(plan Plan) []int64 {
	room := make([]int64, len(p.GPUs))
	for i, free := range p.GPUs {
		room[i] = max(0, free-reserve-p.gpuCompute(plan))
	}
	return room
}

// split returns the user's shares, or else each GPU's number of layers, such that their bytes go by its room. Some
// share is above zero.
func (p *planner) split(plan Plan) []float32 {
	shares := make([]float32, len(p.GPUs))
	if copy(shares, p.Split) > 0 {
		return shares
	}
	room, parts := p.room(plan), p.offloaded(plan)
	if cmp.Or(room...) == 0 { // layers were asked for that do not seem to fit
		return slices.Repeat([]float32{1}, len(shares))
	}
	var allRoom, allBytes float64
	for _, bytes := range room {
		allRoom += float64(bytes)
	}
	for _, layer := range parts {
		allBytes += float64(layer.bytes())
	}
	gpu, roomSoFar, bytesSoFar := 0, float64(room[0]), 0.0
	for _, layer := range parts {
		middle := bytesSoFar + float64(layer.bytes())/2
		for gpu < len(room)-1 && middle*allRoom > roomSoFar*allBytes {
			gpu++
			roomSoFar += float64(room[gpu])
		}
		shares[gpu]++
		bytesSoFar += float64(layer.bytes())
	}
	return shares
}

// fits deals out layers as the engine does: in order, each GPU taking its share of their number.
func (p *planner) fits(plan Plan) bool {
	room, shares := p.room(plan), p.split(plan)
	var total float32
	for _, share := range shares {
		total += share
	}
	gpu, dealt := 0, shares[0]
	for i, layer := range p.offloaded(plan) {
		for gpu < len(shares)-1 && float32(i)/float32(plan.GPULayers) >= dealt/total {
			gpu++
			dealt += shares[gpu]
		}
		room[gpu] -= layer.bytes()
		if room[gpu] < 0 {
			return false
		}
	}
	// Newer engines offload the output layer first, so it always gets room.
	return plan.GPULayers > len(p.Layers) || room[gpu] >= p.OutputBytes
}
