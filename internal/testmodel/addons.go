package testmodel

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
)

// WriteProjector writes a projector with random weights, for any model of WriteRandom. Kind "gemma3" makes 16 tokens
// of each picture, which attend to each other. Kind "qwen2vl_merger" makes one of each 16 by 16 pixels, for M-RoPE.
func WriteProjector(path, kind string, seed uint64) error {
	const width, inner, heads, patch, side, colours = 72, 96, 3, 8, 64, 3
	f := newFile("clip", "random projector")
	m := randomModel{f, rand.New(rand.NewPCG(seed, 0))}
	f.set("general.type", "mmproj")
	f.param("projector_type", kind)
	f.param("has_vision_encoder", true)
	f.param("use_gelu", true)
	f.param("vision.embedding_length", width)
	f.param("vision.feed_forward_length", inner)
	f.param("vision.block_count", 1)
	f.param("vision.attention.head_count", heads)
	f.param("vision.attention.layer_norm_epsilon", 1e-6)
	f.param("vision.projection_dim", randomWidth)
	f.param("vision.image_size", side)
	f.param("vision.patch_size", patch)
	f.param("vision.image_mean", []float32{0.5, 0.5, 0.5})
	f.param("vision.image_std", []float32{0.5, 0.5, 0.5})

	linear := func(name string, rows, columns int) {
		m.matrix(name+".weight", rows, columns, 1)
		f.floats(name+".bias", rows)
	}
	convolution := func(name string) {
		m.gaussian(f.floats(name, width, colours, patch, patch), 1/math.Sqrt(colours*patch*patch))
	}
	convolution("v.patch_embd.weight")
	for _, name := range []string{"v.blk.0.ln1", "v.blk.0.ln2", "v.post_ln"} {
		f.ones(name+".weight", width)
		f.floats(name+".bias", width)
	}
	for _, name := range []string{"q", "k", "v", "out"} {
		linear("v.blk.0.attn_"+name, width, width)
	}
	linear("v.blk.0.ffn_up", inner, width)
	linear("v.blk.0.ffn_down", width, inner)

	switch kind {
	case "gemma3":
		f.param("vision.projector.scale_factor", 2)
		m.gaussian(f.floats("v.position_embd.weight", side/patch*side/patch, width), 0.3)
		f.ones("mm.soft_emb_norm.weight", width)
		m.matrix("mm.input_projection.weight", width, randomWidth, 1)
	case "qwen2vl_merger":
		convolution("v.patch_embd.weight.1")
		linear("mm.0", inner, 4*width)
		linear("mm.2", randomWidth, inner)
	default:
		return fmt.Errorf("no random projector is of the kind %q", kind)
	}
	return f.write(path)
}

// WriteAdapter writes a LoRA adapter for WriteRandom's "llama" of seed 1, and that model with the adapter merged into
// its weights at a scale.
func WriteAdapter(adapterPath, mergedPath string, scale float64) error {
	const rank, alpha = 4, 8
	merged, err := newRandom("llama", 1)
	if err != nil {
		return err
	}
	adapter := randomModel{newFile("llama", "random adapter"), rand.New(rand.NewPCG(2, 0))}
	adapter.file.set("general.type", "adapter")
	adapter.file.set("adapter.type", "lora")
	adapter.file.set("adapter.lora.alpha", float64(alpha))
	for _, tensor := range merged.file.tensors {
		if len(tensor.Shape) != 2 || !strings.HasPrefix(tensor.Name, "blk.") {
			continue
		}
		rows, columns := tensor.Shape[0], tensor.Shape[1]
		down := adapter.file.floats(tensor.Name+".lora_a", rank, columns)
		up := adapter.file.floats(tensor.Name+".lora_b", rows, rank)
		adapter.gaussian(down, 1/math.Sqrt(float64(columns)))
		adapter.gaussian(up, 0.1)
		weights := merged.file.weights[tensor.Name]
		for i := range weights {
			for r := range rank {
				weights[i] += float32(scale*alpha/rank) * up[i/columns*rank+r] * down[r*columns+i%columns]
			}
		}
	}
	if err := adapter.file.write(adapterPath); err != nil {
		return err
	}
	return merged.file.write(mergedPath)
}
