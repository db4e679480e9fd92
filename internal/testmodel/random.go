package testmodel

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
)

const (
	// contextGain makes what a layer takes from earlier tokens large beside the current one, although it is a
	// mean over many, so that a wrong cache shows in the logits.
	contextGain = 3
	logitSpread = 2.5 // the standard deviation of the logits
	randomWidth = 64
)

// WriteRandom writes a tiny model with random weights, whose logits depend on all of its context. arch is "llama",
// "gemma3" (a sliding window of 32 in five layers of six), "mamba" (recurrent), "lfm2" (hybrid), "qwen3moe" (a
// mixture), "deepseek2" (latent attention), "qwen2vl" (M-RoPE), "gemma2" (capped scores), "gpt-oss" (sinks), or one of
// Recent. Its tokens are the bytes and ChatML's control tokens; greedy sampling never picks the latter.
func WriteRandom(path, arch string, seed uint64) error {
	m, err := newRandom(arch, seed)
	if err != nil {
		return err
	}
	return m.file.write(path)
}

// WriteProjectingEmbedder writes a random model that pools by the mean, and then projects to another width.
func WriteProjectingEmbedder(path string, width int) error {
	m, err := newRandom("lfm2", 1)
	if err != nil {
		return err
	}
	const mean = 1
	m.file.param("pooling_type", mean)
	m.file.param("embedding_length_out", width)
	m.matrix("dense_2.weight", width, randomWidth, 1)
	return m.file.write(path)
}

func newRandom(arch string, seed uint64) (randomModel, error) {
	f := newFile(arch, "random "+arch)
	m := randomModel{f, rand.New(rand.NewPCG(seed, 0))}
	s := shape{layers: 2, width: randomWidth, feedForward: 128, heads: 2, kvHeads: 1, head: 32, context: 8192}
	outputNorm := "output_norm.weight"
	var addLayer func(block)
	switch arch {
	case "llama":
		addLayer = addLlamaLayer
	case "qwen2vl":
		addLayer = m.addQwen2VLLayer
	case "gemma3":
		s.layers, addLayer = 6, addGemmaLayer
		f.param("attention.sliding_window", 32)
	case "gemma2":
		addLayer = addGemma2Layer
	case "gpt-oss":
		addLayer = m.addSinkLayer
	case "mamba":
		s.heads, s.feedForward, addLayer = 0, 0, m.addMambaLayer
	case "lfm2":
		s.layers = len(lfm2KVHeads)
		addLayer = addLFM2Layer
		outputNorm = lfm2OutputNorm
	case "qwen3moe":
		s.layers, addLayer = 4, m.addQwen3MixtureLayer
	case "deepseek2":
		addLayer = m.addLatentLayer
	case "qwen35", "qwen35moe":
		s.layers, addLayer = 4, m.addQwen35Layer
	case "gemma4":
		s.layers, addLayer = len(gemma4Windows), m.addGemma4Layer
	default:
		return m, fmt.Errorf("no random model has the architecture %q", arch)
	}
	s.describe(f)
	for i := range s.layers {
		addLayer(block{s, f, i, m.matrix})
	}

	v := newVocabulary(beginTurn, endTurn)
	v.describe(f, "gpt-2", endTurn)
	f.set("tokenizer.chat_template", ChatML)
	embeddingRMS := 1.0
	if strings.HasPrefix(arch, "gemma") {
		embeddingRMS /= math.Sqrt(float64(s.width)) // the engine multiplies it back
	}
	m.gaussian(f.floats("token_embd.weight", len(v.texts), s.width), embeddingRMS)
	f.ones(outputNorm, s.width)
	if arch == "gemma2" { // its output is always tied to its embeddings
		return m, nil
	}
	byteRows := f.floats("output.weight", len(v.texts), s.width)[:256*s.width]
	m.gaussian(byteRows, logitSpread/math.Sqrt(float64(s.width)))
	return m, nil
}

type randomModel struct {
	file   *file
	random *rand.Rand
}

func (m randomModel) gaussian(weights []float32, deviation float64) {
	fill(weights, func() float64 { return m.random.NormFloat64() * deviation })
}

func (m randomModel) matrix(name string, rows, cols int, gain float64) {
	m.gaussian(m.file.floats(name, rows, cols), gain/math.Sqrt(float64(cols)))
}

func addLlamaLayer(b block) {
	b.addAttention(contextGain)
	b.addFeedForward()
}

func (m randomModel) addQwen2VLLayer(b block) {
	addLlamaLayer(b)
	b.file.param("rope.dimension_sections", []int32{2, 7, 7, 0})
	b.file.param("rope.freq_base", 100.0) // so that a few rows or columns turn the keys far enough to matter
	b.file.floats(b.name("attn_q.bias"), b.heads*b.head)
	b.file.floats(b.name("attn_k.bias"), b.kvHeads*b.head)
	b.file.floats(b.name("attn_v.bias"), b.kvHeads*b.head)
}

func addGemmaLayer(b block) {
	addLlamaLayer(b)
	b.addHeadNorms()
	b.norms(b.width, "post_attention_norm", "post_ffw_norm")
}

func addGemma2Layer(b block) {
	addLlamaLayer(b)
	b.norms(b.width, "post_attention_norm", "post_ffw_norm")
	b.file.param("attn_logit_softcapping", 1.5) // low enough to bend most scores
}

func (m randomModel) addSinkLayer(b block) {
	b.file.param("attention.sliding_window", 32)
	b.addAttention(contextGain)
	b.norms(b.width, "post_attention_norm")
	m.gaussian(b.file.floats(b.name("attn_sinks.weight"), b.heads), 2)
	m.addExperts(b)
	b.file.floats(b.name("attn_q.bias"), b.heads*b.head)
	b.file.floats(b.name("attn_k.bias"), b.kvHeads*b.head)
	b.file.floats(b.name("attn_v.bias"), b.kvHeads*b.head)
	b.file.floats(b.name("attn_output.bias"), b.width)
	b.file.floats(b.name("ffn_gate_inp.bias"), experts)
	b.file.floats(b.name("ffn_gate_exps.bias"), experts, b.feedForward)
	b.file.floats(b.name("ffn_up_exps.bias"), experts, b.feedForward)
	b.file.floats(b.name("ffn_down_exps.bias"), experts, b.width)
}

// lfm2KVHeads marks each convolution layer with a zero.
var lfm2KVHeads = []uint32{0, 1, 0, 1}

func addLFM2Layer(b block) {
	const kernel = 3
	b.file.param("attention.head_count_kv", lfm2KVHeads)
	b.file.param("shortconv.l_cache", kernel)
	if lfm2KVHeads[b.index] > 0 {
		addLlamaLayer(b)
		b.addHeadNorms()
		return
	}
	b.norms(b.width, "attn_norm")
	b.matrix("shortconv.in_proj", 3*b.width, b.width, 1)
	b.matrix("shortconv.conv", b.width, kernel, 1)
	b.matrix("shortconv.out_proj", b.width, b.width, 1)
	b.addFeedForward()
}

func (m randomModel) addMambaLayer(b block) {
	const kernel, state, rank = 4, 16, 4
	inner := 2 * b.width
	b.file.param("ssm.conv_kernel", kernel)
	b.file.param("ssm.inner_size", inner)
	b.file.param("ssm.state_size", state)
	b.file.param("ssm.time_step_rank", rank)
	b.norms(b.width, "attn_norm")
	b.matrix("ssm_in", 2*inner, b.width, 1)
	b.matrix("ssm_conv1d", inner, kernel, 1)
	b.file.floats(b.name("ssm_conv1d.bias"), inner)
	b.matrix("ssm_x", rank+2*state, inner, 1)
	b.matrix("ssm_dt", inner, rank, 1)
	// Steps of about 0.05 and these rates give memories of twenty to twenty thousand tokens.
	fill(b.file.floats(b.name("ssm_dt.bias"), inner), func() float64 { return -3 })
	fill(b.file.floats(b.name("ssm_a"), inner, state), func() float64 { return -math.Pow(1000, -m.random.Float64()) })
	b.file.ones(b.name("ssm_d"), inner)
	b.matrix("ssm_out", b.width, inner, 1)
}
