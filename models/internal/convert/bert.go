package convert

import (
	"cmp"
	"fmt"

	"verbatim/internal/gguf"
)

func (p *Plan) planBERT(c config) error {
	const fileTypeF16 = 1
	switch {
	case cmp.Or(c.Activation, "gelu") != "gelu" && c.Activation != "gelu_new":
		return unsupported("the activation %q", c.Activation)
	case cmp.Or(c.PositionsType, "absolute") != "absolute":
		return unsupported("the position embedding %q", c.PositionsType)
	case c.Width%c.Heads != 0:
		return unsupported("%d heads in %d dimensions", c.Heads, c.Width)
	}
	c.TokenTypes = cmp.Or(c.TokenTypes, 2)
	p.Quant, p.prefix = "F16", "bert."
	p.ignored = []string{"embeddings.position_ids", "pooler.", "cls.predictions.", "cls.seq_relationship."}
	p.set("general.file_type", uint32(fileTypeF16))
	p.set("tokenizer.ggml.token_type_count", uint32(c.TokenTypes))
	p.setOwn("attention.layer_norm_epsilon", cmp.Or(c.Epsilon, 1e-12))
	p.setOwn("attention.causal", false)

	p.need(weight{from: "embeddings.word_embeddings", to: "token_embd", shape: []int{c.Vocabulary, c.Width}, kind: gguf.F16}, false)
	p.need(weight{from: "embeddings.position_embeddings", to: "position_embd", shape: []int{c.Positions, c.Width}, kind: gguf.F32}, false)
	p.need(weight{from: "embeddings.token_type_embeddings", to: "token_types", shape: []int{c.TokenTypes, c.Width}, kind: gguf.F32}, false)
	p.need(weight{from: "embeddings.LayerNorm", to: "token_embd_norm", shape: []int{c.Width}, kind: gguf.F32}, true)
	for layer := range c.Layers {
		from := fmt.Sprintf("encoder.layer.%d.", layer)
		to := fmt.Sprintf("blk.%d.", layer)
		add := func(name, as string, kind gguf.Type, shape ...int) {
			p.need(weight{from: from + name, to: to + as, shape: shape, kind: kind}, true)
		}
		add("attention.self.query", "attn_q", gguf.F16, c.Width, c.Width)
		add("attention.self.key", "attn_k", gguf.F16, c.Width, c.Width)
		add("attention.self.value", "attn_v", gguf.F16, c.Width, c.Width)
		add("attention.output.dense", "attn_output", gguf.F16, c.Width, c.Width)
		add("attention.output.LayerNorm", "attn_output_norm", gguf.F32, c.Width)
		add("intermediate.dense", "ffn_up", gguf.F16, c.InnerWidth, c.Width)
		add("output.dense", "ffn_down", gguf.F16, c.Width, c.InnerWidth)
		add("output.LayerNorm", "layer_output_norm", gguf.F32, c.Width)
	}
	if err := p.planBERTHead(c); err != nil {
		return err
	}
	return p.planWordPiece(c)
}

func (p *Plan) planBERTHead(c config) error {
	switch c.class() {
	case "BertForSequenceClassification":
		if len(c.Labels) != 1 {
			return unsupported("a classifier with several labels, only a reranker with one")
		}
		p.setOwn("pooling_type", poolingRank)
		p.need(weight{from: "pooler.dense", to: "cls", shape: []int{c.Width, c.Width}, kind: gguf.F32}, true)
		p.need(weight{from: "classifier", to: "cls.output", shape: []int{1, c.Width}, kind: gguf.F32}, true)
		return nil
	case "", "BertModel", "BertForMaskedLM", "BertForPreTraining":
		pooling, err := readPooling(p.source)
		p.setOwn("pooling_type", cmp.Or(pooling, poolingMean)) // the default of sentence-transformers
		return err
	default:
		return unsupported("the class %q", c.class())
	}
}
