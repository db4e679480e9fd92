package testmodel

import (
	"math"
	"slices"
)

// Recent are the architectures of WriteRandom that the bundled engine lacks.
var Recent = []string{"qwen35", "qwen35moe", "gemma4"}

const experts = 4

// addExperts adds a mixture in place of the feed-forward layer. Every token uses all its experts, in shares of its
// own: a choice among them could tip with the rounding, which tests could not tell from a wrong cache.
func (m randomModel) addExperts(b block) {
	b.file.param("expert_count", experts)
	b.file.param("expert_used_count", experts)
	b.file.param("expert_feed_forward_length", b.feedForward)
	b.matrix("ffn_gate_inp", experts, b.width, 1)
	for _, name := range []string{"ffn_gate_exps", "ffn_up_exps"} {
		m.gaussian(b.file.floats(b.name(name+".weight"), experts, b.feedForward, b.width), 1/math.Sqrt(float64(b.width)))
	}
	m.gaussian(b.file.floats(b.name("ffn_down_exps.weight"), experts, b.width, b.feedForward), 1/math.Sqrt(float64(b.feedForward)))
}

func (m randomModel) addQwen3MixtureLayer(b block) {
	b.addAttention(contextGain)
	b.addHeadNorms()
	b.norms(b.width, "ffn_norm")
	m.addExperts(b)
}

// addLatentLayer caches one compressed vector for each token, from which all heads take their keys and values.
func (m randomModel) addLatentLayer(b block) {
	const rank, rotated = 48, 16
	b.file.param("leading_dense_block_count", b.layers)
	b.file.param("expert_feed_forward_length", b.feedForward)
	b.file.param("expert_shared_count", 0)
	b.file.param("expert_weights_scale", 1.0)
	b.file.param("attention.head_count_kv", 1)
	b.file.param("attention.q_lora_rank", rank)
	b.file.param("attention.kv_lora_rank", rank)
	b.file.param("attention.key_length", rank+rotated)
	b.file.param("attention.value_length", rank)
	b.file.param("attention.key_length_mla", b.head+rotated)
	b.file.param("attention.value_length_mla", b.head)
	b.file.param("rope.dimension_count", rotated)
	b.norms(b.width, "attn_norm")
	b.norms(rank, "attn_q_a_norm", "attn_kv_a_norm")
	b.matrix("attn_q_a", rank, b.width, 1)
	b.matrix("attn_q_b", b.heads*(b.head+rotated), rank, 1)
	b.matrix("attn_kv_a_mqa", rank+rotated, b.width, 1)
	m.gaussian(b.file.floats(b.name("attn_k_b.weight"), b.heads, rank, b.head), 1/math.Sqrt(rank))
	m.gaussian(b.file.floats(b.name("attn_v_b.weight"), b.heads, b.head, rank), 1/math.Sqrt(rank))
	b.matrix("attn_output", b.width, b.heads*b.head, contextGain)
	b.addFeedForward()
}

// addQwen35Layer attends in every second layer, and has a gated delta net in the others.
func (m randomModel) addQwen35Layer(b block) {
	const interval = 2
	b.file.param("full_attention_interval", interval)
	b.file.param("rope.dimension_count", b.head/2)
	b.file.param("rope.dimension_sections", []int32{3, 3, 2, 0})
	b.norms(b.width, "attn_norm", "post_attention_norm")
	if (b.index+1)%interval == 0 {
		b.matrix("attn_q", 2*b.heads*b.head, b.width, 1) // with a gate for each head
		b.matrix("attn_k", b.kvHeads*b.head, b.width, 1)
		b.matrix("attn_v", b.kvHeads*b.head, b.width, 1)
		b.matrix("attn_output", b.width, b.heads*b.head, contextGain)
		b.addHeadNorms()
	} else {
		m.addDeltaNet(b)
	}
	suffix := ""
	if b.file.arch == "qwen35moe" {
		suffix = "_shexp" // the expert that all tokens share
		b.file.param("expert_shared_feed_forward_length", b.feedForward)
		m.gaussian(b.file.floats(b.name("ffn_gate_inp_shexp.weight"), b.width), 1/math.Sqrt(float64(b.width)))
		m.addExperts(b)
	}
	b.matrix("ffn_gate"+suffix, b.feedForward, b.width, 1)
	b.matrix("ffn_up"+suffix, b.feedForward, b.width, 1)
	b.matrix("ffn_down"+suffix, b.width, b.feedForward, 1)
}

func (m randomModel) addDeltaNet(b block) {
	const kernel, state, keyHeads, valueHeads = 4, 32, 2, 4
	const mixed = (2*keyHeads + valueHeads) * state // queries, keys and values
	b.file.param("ssm.conv_kernel", kernel)
	b.file.param("ssm.inner_size", valueHeads*state)
	b.file.param("ssm.state_size", state)
	b.file.param("ssm.time_step_rank", valueHeads)
	b.file.param("ssm.group_count", keyHeads)
	b.matrix("attn_qkv", mixed, b.width, 1)
	b.matrix("attn_gate", valueHeads*state, b.width, 1)
	b.matrix("ssm_conv1d", mixed, kernel, 1)
	b.matrix("ssm_alpha", valueHeads, b.width, 1)
	b.matrix("ssm_beta", valueHeads, b.width, 1)
	// As in the Mamba layer, these give memories of twenty tokens and more.
	fill(b.file.floats(b.name("ssm_dt.bias"), valueHeads), func() float64 { return -3 })
	fill(b.file.floats(b.name("ssm_a"), valueHeads), func() float64 { return -math.Pow(1000, -m.random.Float64()) })
	b.norms(state, "ssm_norm")
	b.matrix("ssm_out", b.width, valueHeads*state, 1)
}

// gemma4Windows marks the layers that have a sliding window.
var gemma4Windows = []bool{true, true, true, false, true, false}

// addGemma4Layer has wider heads where it attends to everything, and the last two layers read the caches of the
// two before them.
func (m randomModel) addGemma4Layer(b block) {
	const sharing = 2
	b.file.param("attention.sliding_window", 32)
	b.file.param("attention.sliding_window_pattern", gemma4Windows)
	b.file.param("attention.shared_kv_layers", sharing)
	b.file.param("embedding_length_per_layer_input", 0)
	for _, name := range []string{"attention.key_length", "attention.value_length", "rope.dimension_count"} {
		b.file.param(name, 2*b.head)
		b.file.param(name+"_swa", b.head)
	}
	if !gemma4Windows[b.index] {
		b.head *= 2
	}
	if b.index == slices.Index(gemma4Windows, false) {
		b.file.ones("rope_freqs.weight", b.head/2)
	}
	b.addAttention(contextGain)
	b.addFeedForward()
	b.norms(b.width, "post_attention_norm", "post_ffw_norm")
	b.norms(b.head, "attn_k_norm")
	// The engine does not scale the scores.
	fill(b.file.floats(b.name("attn_q_norm.weight"), b.head), func() float64 { return 1 / math.Sqrt(float64(b.head)) })
}
