package convert

import (
	"cmp"
	"fmt"
	"math"
	"strings"

	"verbatim/internal/gguf"
)

// feedForward plans that part of a layer. Its arguments begin the layer's names in the checkpoint and in the file.
type feedForward func(from, to string)

// planLlama plans llama, qwen2 and qwen3, which differ only in biases, norms and the order of rotary rows.
func (p *Plan) planLlama(c config) error { return p.planDecoder(c, p.gatedMLP(c)) }

func (p *Plan) gatedMLP(c config) feedForward {
	return func(from, to string) {
		linear := func(name, as string, shape ...int) {
			p.need(weight{from: from + name, to: to + as, shape: shape, kind: gguf.Q8}, c.MLPBias && !c.isQwen())
		}
		linear("mlp.gate_proj", "ffn_gate", c.InnerWidth, c.Width)
		linear("mlp.up_proj", "ffn_up", c.InnerWidth, c.Width)
		linear("mlp.down_proj", "ffn_down", c.Width, c.InnerWidth)
	}
}

func (c config) isQwen() bool { return strings.HasPrefix(c.ModelType, "qwen") }

func (p *Plan) planDecoder(c config, planFeedForward feedForward) error {
	const fileTypeQ8 = 7
	switch {
	case strings.Contains(c.class(), "For") && !strings.HasSuffix(c.class(), "ForCausalLM"):
		return unsupported("the class %q", c.class())
	case cmp.Or(c.Activation, "silu") != "silu":
		return unsupported("the activation %q", c.Activation)
	case c.SlidingWindow:
		return unsupported("sliding-window attention")
	case c.ModelType == "qwen3" && c.AttentionBias:
		return unsupported("qwen3 with attention biases")
	}
	c.KeyValueHeads = cmp.Or(c.KeyValueHeads, c.Heads)
	c.HeadWidth = cmp.Or(c.HeadWidth, c.Width/c.Heads)
	if c.HeadWidth%2 != 0 || c.Heads%c.KeyValueHeads != 0 {
		return unsupported("%d heads of %d dimensions on %d key heads", c.Heads, c.HeadWidth, c.KeyValueHeads)
	}
	p.Quant = "Q8_0"
	p.prefix = "model."
	p.ignored = []string{"rotary_emb.inv_freq", "lm_head.weight"}
	p.set("general.file_type", uint32(fileTypeQ8))
	p.setOwn("attention.head_count_kv", uint32(c.KeyValueHeads))
	p.setOwn("attention.key_length", uint32(c.HeadWidth))
	p.setOwn("attention.value_length", uint32(c.HeadWidth))
	p.setOwn("attention.layer_norm_rms_epsilon", cmp.Or(c.RMSEpsilon, 1e-6))
	if err := p.planRope(c); err != nil {
		return err
	}
	pooling, err := readPooling(p.source)
	if err != nil {
		return err
	}
	p.need(weight{from: "embed_tokens", to: "token_embd", shape: []int{c.Vocabulary, c.Width}, kind: gguf.Q8}, false)
	for layer := range c.Layers {
		from := fmt.Sprintf("layers.%d.", layer)
		to := fmt.Sprintf("blk.%d.", layer)
		p.planAttention(c, from, to)
		planFeedForward(from, to)
	}
	p.need(weight{from: "norm", to: "output_norm", shape: []int{c.Width}, kind: gguf.F32}, false)
	if pooling != poolingNone {
		p.setOwn("pooling_type", pooling)
	} else if !c.Tied { // without this tensor the engine uses the embeddings
		p.need(weight{from: "lm_head", to: "output", shape: []int{c.Vocabulary, c.Width}, kind: gguf.Q8}, false)
	}
	return p.planBPE(c)
}

// planAttention plans a layer up to the norm before its feed-forward part.
func (p *Plan) planAttention(c config, from, to string) {
	norm := func(name, as string, width int) {
		p.need(weight{from: from + name, to: to + as, shape: []int{width}, kind: gguf.F32}, false)
	}
	linear := func(name, as string, rows, columns, rotary int, biased bool) {
		p.need(weight{from: from + name, to: to + as, shape: []int{rows, columns}, kind: gguf.Q8, rotary: rotary}, biased)
	}
	queries := c.Heads * c.HeadWidth
	keys := c.KeyValueHeads * c.HeadWidth
	rotary, biased := 0, c.AttentionBias
	switch c.ModelType {
	case "qwen2":
		biased = true
	case "qwen3":
		norm("self_attn.q_norm", "attn_q_norm", c.HeadWidth)
		norm("self_attn.k_norm", "attn_k_norm", c.HeadWidth)
	default:
		rotary = c.HeadWidth
	}
	norm("input_layernorm", "attn_norm", c.Width)
	linear("self_attn.q_proj", "attn_q", queries, c.Width, rotary, biased)
	linear("self_attn.k_proj", "attn_k", keys, c.Width, rotary, biased)
	linear("self_attn.v_proj", "attn_v", keys, c.Width, 0, biased)
	linear("self_attn.o_proj", "attn_output", c.Width, queries, 0, biased && !c.isQwen())
	norm("post_attention_layernorm", "ffn_norm", c.Width)
}

// rope describes the rotary position embedding.
type rope struct {
	Type      string  `json:"rope_type"`
	OldType   string  `json:"type"`
	Theta     float64 `json:"rope_theta"`
	Factor    float64 `json:"factor"`
	Original  float64 `json:"original_max_position_embeddings"`
	Low       float64 `json:"low_freq_factor"`
	High      float64 `json:"high_freq_factor"`
	Attention float64 `json:"attention_factor"`
	Scale     float64 `json:"mscale"`
	BetaFast  float64 `json:"beta_fast"`
	BetaSlow  float64 `json:"beta_slow"`
}

func (r rope) plainYarn() bool {
	return r.Attention == 0 && r.Scale == 0 && cmp.Or(r.BetaFast, 32) == 32 && cmp.Or(r.BetaSlow, 1) == 1
}

func (p *Plan) planRope(c config) error {
	r := *cmp.Or(c.RopeScaling, c.RopeParameters, &rope{})
	r.Theta = cmp.Or(r.Theta, c.RopeTheta, cmp.Or(c.RopeParameters, &r).Theta, 10000)
	r.Original = cmp.Or(r.Original, float64(c.Positions))
	p.setOwn("rope.dimension_count", uint32(c.HeadWidth))
	p.setOwn("rope.freq_base", float32(r.Theta))
	switch kind := cmp.Or(r.Type, r.OldType, "default"); {
	case kind == "default":
	case r.Factor >= 1 && (kind == "linear" || kind == "yarn" && r.plainYarn()):
		p.setOwn("rope.scaling.type", kind)
		p.setOwn("rope.scaling.factor", float32(r.Factor))
		p.setOwn("rope.scaling.original_context_length", uint32(r.Original))
	case r.Factor >= 1 && kind == "llama3" && c.ModelType == "llama" && r.High > r.Low:
		divisors := r.llama3Divisors(c.HeadWidth)
		p.computed = append(p.computed, gguf.Tensor{Name: "rope_freqs.weight", Shape: []int{len(divisors)}, Type: gguf.F32,
			Data: func() ([]byte, error) { return appendRow(nil, divisors, gguf.F32) }})
	default:
		return unsupported("this %q rope scaling", kind)
	}
	return nil
}

// llama3Divisors returns what each frequency is divided by: slow ones by the factor, fast ones not at
// all, and those between by a blend.
func (r rope) llama3Divisors(headWidth int) []float32 {
	divisors := make([]float32, headWidth/2)
	for i := range divisors {
		turns := r.Original / (2 * math.Pi * math.Pow(r.Theta, float64(2*i)/float64(headWidth)))
		fast := min(1, max(0, (turns-r.Low)/(r.High-r.Low)))
		divisors[i] = float32(1 / ((1-fast)/r.Factor + fast))
	}
	return divisors
}
