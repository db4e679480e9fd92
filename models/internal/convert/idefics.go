package convert

import (
	"cmp"
	"fmt"
	"slices"

	"verbatim/internal/gguf"
)

// visionConfig describes a SigLIP encoder.
type visionConfig struct {
	Width      int     `json:"hidden_size"`
	InnerWidth int     `json:"intermediate_size"`
	Layers     int     `json:"num_hidden_layers"`
	Heads      int     `json:"num_attention_heads"`
	TileSide   int     `json:"image_size"`
	PatchSide  int     `json:"patch_size"`
	Epsilon    float32 `json:"layer_norm_eps"`
	Activation string  `json:"hidden_act"`
}

// preprocessorConfig is preprocessor_config.json.
type preprocessorConfig struct {
	Mean      []float32 `json:"image_mean"`
	Deviation []float32 `json:"image_std"`
	Size      struct {
		Longest int `json:"longest_edge"`
	} `json:"size"`
}

// textPart returns the language model's settings, with those of the whole that matter.
func (c config) textPart() config {
	text := *cmp.Or(c.Text, &config{})
	text.ModelType = cmp.Or(text.ModelType, "llama")
	text.Architectures = nil
	text.Quantization = c.Quantization
	text.Tied = c.Tied
	text.Vision = cmp.Or(c.Vision, &visionConfig{})
	text.Shuffle = cmp.Or(c.Shuffle, 2)
	text.BOS, text.EOS = nil, nil // SmolVLM's are those of the model that it was trained from
	return text
}

// planIdefics plans Idefics3 and SmolVLM: a llama, and a projector.
func (p *Plan) planIdefics(c config) error {
	if c.ModelType != "llama" {
		return unsupported("an Idefics3 model whose text part is %q", c.ModelType)
	}
	if err := p.planLlama(c); err != nil {
		return err
	}
	p.prefix = "model.text_model."
	p.ignored = append(p.ignored, "model.vision_model.", "model.connector.")
	p.Projector = &Plan{source: p.source, architecture: "clip", prefix: "model.", ignored: []string{"text_model.", "lm_head."}}
	return p.Projector.planSigLIP(c)
}

func (p *Plan) planSigLIP(c config) error {
	const colours, largest = 3, 1 << 14
	var pictures preprocessorConfig
	if err := p.source.required("preprocessor_config.json", &pictures); err != nil {
		return err
	}
	v := *c.Vision
	// The defaults are those of transformers.
	v.Width, v.InnerWidth = cmp.Or(v.Width, 1152), cmp.Or(v.InnerWidth, 3072)
	v.Layers, v.Heads = cmp.Or(v.Layers, 12), cmp.Or(v.Heads, 16)
	v.TileSide, v.PatchSide = cmp.Or(v.TileSide, 224), cmp.Or(v.PatchSide, 32)
	longest := cmp.Or(pictures.Size.Longest, v.TileSide)
	sizes := []int{v.Width, v.InnerWidth, v.Layers, v.Heads, v.TileSide, v.PatchSide, c.Shuffle, longest}
	switch {
	case slices.Min(sizes) < 1 || slices.Max(sizes) > largest || v.Width%v.Heads != 0:
		return unsupported("a vision encoder of these sizes")
	case cmp.Or(v.Activation, "gelu_pytorch_tanh") != "gelu_pytorch_tanh":
		return unsupported("the activation %q", v.Activation)
	case len(pictures.Mean) != colours || len(pictures.Deviation) != colours:
		return unsupported("pictures without a mean and deviation for each colour")
	}
	p.set("general.architecture", p.architecture)
	p.set("general.type", "mmproj")
	p.setOwn("projector_type", "idefics3")
	p.setOwn("has_vision_encoder", true)
	p.setOwn("use_gelu", true)
	p.setOwn("vision.embedding_length", uint32(v.Width))
	p.setOwn("vision.feed_forward_length", uint32(v.InnerWidth))
	p.setOwn("vision.block_count", uint32(v.Layers))
	p.setOwn("vision.attention.head_count", uint32(v.Heads))
	p.setOwn("vision.attention.layer_norm_epsilon", cmp.Or(v.Epsilon, 1e-6))
	p.setOwn("vision.projection_dim", uint32(c.Width))
	p.setOwn("vision.projector.scale_factor", uint32(c.Shuffle))
	p.setOwn("vision.image_size", uint32(v.TileSide))
	p.setOwn("vision.preproc_image_size", uint32(longest))
	p.setOwn("vision.patch_size", uint32(v.PatchSide))
	p.setOwn("vision.image_mean", pictures.Mean)
	p.setOwn("vision.image_std", pictures.Deviation)

	add := func(from, to string, kind gguf.Type, biased bool, shape ...int) {
		p.need(weight{from: from, to: to, shape: shape, kind: kind}, biased)
	}
	side := v.TileSide / v.PatchSide
	add("vision_model.embeddings.patch_embedding", "v.patch_embd", gguf.F32, true, v.Width, colours, v.PatchSide, v.PatchSide)
	add("vision_model.embeddings.position_embedding", "v.position_embd", gguf.F32, false, side*side, v.Width)
	for layer := range v.Layers {
		from, to := fmt.Sprintf("vision_model.encoder.layers.%d.", layer), fmt.Sprintf("v.blk.%d.", layer)
		add(from+"layer_norm1", to+"ln1", gguf.F32, true, v.Width)
		for _, name := range []string{"q", "k", "v", "out"} {
			add(from+"self_attn."+name+"_proj", to+"attn_"+name, gguf.Q8, true, v.Width, v.Width)
		}
		add(from+"layer_norm2", to+"ln2", gguf.F32, true, v.Width)
		add(from+"mlp.fc1", to+"ffn_up", gguf.Q8, true, v.InnerWidth, v.Width)
		add(from+"mlp.fc2", to+"ffn_down", gguf.Q8, true, v.Width, v.InnerWidth)
	}
	add("vision_model.post_layernorm", "v.post_ln", gguf.F32, true, v.Width)
	add("connector.modality_projection.proj", "mm.model.fc", gguf.Q8, false, c.Width, v.Width*c.Shuffle*c.Shuffle)
	return nil
}
