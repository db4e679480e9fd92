package convert

import (
	"cmp"
	"slices"

	"verbatim/internal/gguf"
)

// planGranite plans a llama with four scales, whose feed-forward parts may be mixtures of experts.
func (p *Plan) planGranite(c config) error {
	p.setOwn("embedding_scale", cmp.Or(c.EmbeddingScale, 1))
	p.setOwn("attention.scale", cmp.Or(c.AttentionScale, 1))
	p.setOwn("residual_scale", cmp.Or(c.ResidualScale, 1))
	p.setOwn("logit_scale", cmp.Or(c.LogitDivisor, 1))
	switch c.ModelType {
	case "granitemoe":
		return p.planGraniteMixture(c)
	case "granitemoehybrid":
		return p.planGranite4(c)
	}
	return p.planDecoder(c, p.gatedMLP(c))
}

func (p *Plan) planGraniteMixture(c config) error {
	if c.ExpertsUsed < 1 || c.ExpertsUsed > c.Experts {
		return unsupported("a mixture that uses %d of %d experts", c.ExpertsUsed, c.Experts)
	}
	p.setOwn("expert_count", uint32(c.Experts))
	p.setOwn("expert_used_count", uint32(c.ExpertsUsed))
	return p.planDecoder(c, func(from, to string) {
		from += "block_sparse_moe."
		// A rounded router would choose other experts.
		p.need(weight{from: from + "router.layer", to: to + "ffn_gate_inp", shape: []int{c.Experts, c.Width}, kind: gguf.F32}, false)
		p.planFusedMLP(c, from, to, "_exps", c.Experts)
	})
}

// planGranite4 plans those models of the hybrids' type that have only attention and a dense feed-forward part.
func (p *Plan) planGranite4(c config) error {
	isRecurrent := func(kind string) bool { return kind != "attention" && kind != "full_attention" }
	if len(c.LayerTypes) == 0 || slices.ContainsFunc(c.LayerTypes, isRecurrent) || c.Experts > 0 || c.PositionsType != "rope" {
		return unsupported("a Granite 4 model with Mamba layers, with experts or without rotary positions")
	}
	return p.planDecoder(c, func(from, to string) { p.planFusedMLP(c, from+"shared_mlp.", to, "") })
}

// planFusedMLP plans a feed-forward part that stores its gate above its up projection, for each of any experts.
func (p *Plan) planFusedMLP(c config, from, to, suffix string, experts ...int) {
	inward := slices.Concat(experts, []int{c.InnerWidth, c.Width})
	outward := slices.Concat(experts, []int{c.Width, c.InnerWidth})
	p.need(weight{from: from + "input_linear", to: to + "ffn_gate" + suffix, shape: inward, kind: gguf.Q8, half: upperHalf}, false)
	p.need(weight{from: from + "input_linear", to: to + "ffn_up" + suffix, shape: inward, kind: gguf.Q8, half: lowerHalf}, false)
	p.need(weight{from: from + "output_linear", to: to + "ffn_down" + suffix, shape: outward, kind: gguf.Q8}, false)
}
