package testmodel

import "fmt"

// shape holds the sizes of a model.
type shape struct {
	layers, width, feedForward int
	heads, kvHeads, head       int
	context                    int
}

func (s shape) describe(f *file) {
	f.param("block_count", s.layers)
	f.param("context_length", s.context)
	f.param("embedding_length", s.width)
	f.param("feed_forward_length", s.feedForward)
	f.param("attention.head_count", s.heads)
	f.param("attention.layer_norm_rms_epsilon", 1e-6)
	if s.heads > 0 {
		f.param("attention.head_count_kv", s.kvHeads)
		f.param("attention.key_length", s.head)
		f.param("attention.value_length", s.head)
		f.param("rope.freq_base", 1e6)
	}
}

// block adds the tensors of one layer.
type block struct {
	shape
	file  *file
	index int
	// random adds a matrix that multiplies the RMS of its input by about gain.
	random func(name string, rows, cols int, gain float64)
}

func (b block) name(tensor string) string { return fmt.Sprintf("blk.%d.%s", b.index, tensor) }

func (b block) matrix(name string, rows, cols int, gain float64) {
	b.random(b.name(name+".weight"), rows, cols, gain)
}

func (b block) norms(size int, names ...string) {
	for _, name := range names {
		b.file.ones(b.name(name+".weight"), size)
	}
}

func (b block) addAttention(gain float64) {
	b.norms(b.width, "attn_norm")
	b.matrix("attn_q", b.heads*b.head, b.width, 1)
	b.matrix("attn_k", b.kvHeads*b.head, b.width, 1)
	b.matrix("attn_v", b.kvHeads*b.head, b.width, 1)
	b.matrix("attn_output", b.width, b.heads*b.head, gain)
}

func (b block) addHeadNorms() { b.norms(b.head, "attn_q_norm", "attn_k_norm") }

func (b block) addFeedForward() {
	b.norms(b.width, "ffn_norm")
	b.matrix("ffn_gate", b.feedForward, b.width, 1)
	b.matrix("ffn_up", b.feedForward, b.width, 1)
	b.matrix("ffn_down", b.width, b.feedForward, 1)
}
