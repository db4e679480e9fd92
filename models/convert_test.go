package models

import (
	"encoding/binary"
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	parser "github.com/gpustack/gguf-parser-go"
	"github.com/x448/float16"
)

// converted is a conversion, as a reader other than ours sees it.
type converted struct {
	*parser.GGUFFile
	path string
}

func mustConvert(t *testing.T, c *checkpoint) converted {
	t.Helper()
	m := newMockHub(t, c.files(t))
	path := m.mustFetch(t, "")
	m.mustBeCached(t, "", path)
	file, err := parser.ParseGGUFFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return converted{file, path}
}

func (c converted) wantFields(t *testing.T, want map[string]string) {
	t.Helper()
	for key, text := range want {
		field, _ := c.Header.MetadataKV.Get(key)
		if array, ok := field.Value.(parser.GGUFMetadataKVArrayValue); ok {
			field.Value = array.Array
		}
		if got := fmt.Sprint(field.Value); got != text {
			t.Errorf("%s is %s, want %s", key, got, text)
		}
	}
}

func (c converted) values(t *testing.T, name string) (values []float32) {
	tensor, ok := c.TensorInfos.Get(name)
	if !ok {
		return nil
	}
	data, err := os.ReadFile(c.path)
	if err != nil {
		t.Fatal(err)
	}
	trait, _ := tensor.Type.Trait()
	for block := range slices.Chunk(data[uint64(c.TensorDataStartOffset)+tensor.Offset:][:tensor.Bytes()], int(trait.TypeSize)) {
		switch half := float16.Frombits(binary.LittleEndian.Uint16(block)).Float32(); tensor.Type {
		case parser.GGMLTypeF32:
			values = append(values, math.Float32frombits(binary.LittleEndian.Uint32(block)))
		case parser.GGMLTypeF16:
			values = append(values, half)
		default:
			for _, step := range block[2:] {
				values = append(values, half*float32(int8(step)))
			}
		}
	}
	return values
}

// wantValues allows half a step of Q8_0, and the rounding of its scale.
func (c converted) wantValues(t *testing.T, name string, want []float32) {
	t.Helper()
	got := c.values(t, name)
	if !slices.EqualFunc(got, want, func(a, b float32) bool { return math.Abs(float64(a-b)) < 0.0045 }) {
		t.Errorf("%s starts %v, want %v", name, got[:min(8, len(got))], want[:min(8, len(want))])
	}
}

// interleave alternates the rows of the two halves of each head of 16.
func interleave(values []float32, columns int) (out []float32) {
	for head := range slices.Chunk(values, 16*columns) {
		for row := range 8 {
			out = slices.Concat(out, head[row*columns:][:columns], head[(row+8)*columns:][:columns])
		}
	}
	return out
}

func TestConvertDecoders(t *testing.T) {
	const attention = "model.layers.0.self_attn."
	for i, modelType := range []string{"llama", "qwen2", "qwen3"} {
		c := newCheckpoint(modelType)
		c.dtype, c.shards = []string{"BF16", "F16", "F32"}[i], i+1
		got := mustConvert(t, c)
		queries, keys, output := c.values(attention+"q_proj.weight"), c.values(attention+"k_proj.weight"), []float32(nil)
		switch modelType {
		case "llama":
			queries, keys = interleave(queries, 64), interleave(keys, 64)
		case "qwen2":
			output = c.values("lm_head.weight")
			got.wantValues(t, "blk.0.attn_k.bias", c.values(attention+"k_proj.bias"))
		case "qwen3":
			got.wantValues(t, "blk.0.attn_q_norm.weight", c.values(attention+"q_norm.weight"))
		}
		got.wantValues(t, "blk.0.attn_q.weight", queries)
		got.wantValues(t, "blk.0.attn_k.weight", keys)
		got.wantValues(t, "blk.0.attn_v.weight", c.values(attention+"v_proj.weight"))
		got.wantValues(t, "output.weight", output)
		got.wantFields(t, map[string]string{
			tokensKey: "[a b ab Ġ Ċ </s> <|turn|> <think> [PAD8] [PAD9]]", tokenTypesKey: "[1 1 1 1 1 3 3 4 5 5]",
			"tokenizer.ggml.pre": []string{"smollm", "qwen2", "qwen2"}[i], "tokenizer.ggml.merges": "[a b]",
			"tokenizer.ggml.add_bos_token": "false", modelType + ".attention.key_length": []string{"16", "16", "32"}[i],
		})
	}
}

func TestConvertGranite(t *testing.T) {
	const layer = "model.layers.0."
	for modelType, want := range map[string]struct {
		architecture, fused, suffix string
		height                      int
	}{
		"granite":          {"granite", "", "", 96},
		"granitemoe":       {"granitemoe", "block_sparse_moe.", "_exps", 96},
		"granitemoehybrid": {"granite", "shared_mlp.", "", 32},
	} {
		c := newCheckpoint(modelType)
		maps.Copy(c.config, fields{"embedding_multiplier": 12, "attention_multiplier": 0.25, "logits_scaling": 4})
		got := mustConvert(t, c)
		own := want.architecture + "."
		got.wantFields(t, map[string]string{
			"general.architecture": want.architecture, own + "feed_forward_length": fmt.Sprint(want.height),
			own + "embedding_scale": "12", own + "attention.scale": "0.25", own + "residual_scale": "1", own + "logit_scale": "4",
		})
		got.wantValues(t, "blk.0.attn_q.weight", interleave(c.values(layer+"self_attn.q_proj.weight"), 64))
		if want.fused == "" {
			got.wantValues(t, "blk.0.ffn_gate.weight", c.values(layer+"mlp.gate_proj.weight"))
			continue
		}
		var gate, up []float32
		for matrix := range slices.Chunk(c.values(layer+want.fused+"input_linear.weight"), 2*want.height*64) {
			gate, up = append(gate, matrix[:want.height*64]...), append(up, matrix[want.height*64:]...)
		}
		got.wantValues(t, "blk.0.ffn_gate"+want.suffix+".weight", gate)
		got.wantValues(t, "blk.0.ffn_up"+want.suffix+".weight", up)
		got.wantValues(t, "blk.0.ffn_down"+want.suffix+".weight", c.values(layer+want.fused+"output_linear.weight"))
	}
}

func TestConvertKeepsChatSettings(t *testing.T) {
	c := newCheckpoint("llama")
	c.tokenizer["post_processor"] = fields{"type": "TemplateProcessing",
		"single": []fields{{"SpecialToken": fields{"id": "<think>"}}, {"Sequence": fields{"id": "A"}}}}
	c.other["generation_config.json"] = fields{"eos_token_id": []int{5, 6}, "temperature": 0.5, "top_k": 20}
	c.other["tokenizer_config.json"] = fields{"eos_token": fields{"content": "<|turn|>"}, "bos_token": nil,
		"chat_template": []fields{{"name": "default", "template": "old"}, {"name": "tool_use", "template": "tools"}}}
	c.other["chat_template.jinja"] = "new\n"
	got := mustConvert(t, c)
	got.wantFields(t, map[string]string{"tokenizer.ggml.eos_token_id": "6", "tokenizer.ggml.eot_token_id": "5",
		"tokenizer.ggml.bos_token_id": "7", "tokenizer.ggml.add_bos_token": "true"})
	info, want := mustInspect(t, got.path), Sampling{Temperature: new(float32(0.5)), TopK: new(20)}
	if info.ChatTemplate != "new\n" || info.ToolTemplate != "tools" || !reflect.DeepEqual(info.Sampling, want) {
		t.Errorf("got %+v", info)
	}
	c.other = fields{"tokenizer_config.json": fields{"chat_template": "only"}}
	mustConvert(t, c).wantFields(t, map[string]string{"tokenizer.chat_template": "only"})
}

func TestConvertRopeScaling(t *testing.T) {
	c := newCheckpoint("llama")
	c.config["rope_parameters"] = fields{"rope_type": "llama3", "rope_theta": 500000, "factor": 8,
		"low_freq_factor": 1, "high_freq_factor": 4, "original_max_position_embeddings": 8192}
	// The fifth frequency turns 1.844 times in the original context: 1/(0.7187/8 + 0.2813).
	mustConvert(t, c).wantValues(t, "rope_freqs.weight", []float32{1, 1, 1, 1, 2.694, 8, 8, 8})
	c = newCheckpoint("qwen2")
	c.config["rope_theta"], c.config["rope_scaling"] = 5000, fields{"type": "yarn", "factor": 4}
	mustConvert(t, c).wantFields(t, map[string]string{
		"qwen2.rope.scaling.type": "yarn", "qwen2.rope.scaling.factor": "4", "qwen2.rope.freq_base": "5000"})
}

func TestConvertBERT(t *testing.T) {
	c := newCheckpoint("bert")
	c.other["1_Pooling/config.json"] = fields{"pooling_mode_cls_token": true, "pooling_mode_mean_tokens": false}
	got := mustConvert(t, c)
	got.wantFields(t, map[string]string{"bert.pooling_type": "2", "tokenizer.ggml.bos_token_id": "1",
		tokensKey: "[[UNK] [CLS] [SEP] ▁a a [PAD5] [PAD6] [PAD7] [PAD8] [PAD9]]"})
	got.wantValues(t, "blk.0.ffn_up.weight", c.values("bert.encoder.layer.0.intermediate.dense.weight"))
	got.wantValues(t, "cls.weight", nil)

	c.config["architectures"], c.config["id2label"] = []string{"BertForSequenceClassification"}, fields{"0": "score"}
	c.add("classifier", true, 1, 64)
	got = mustConvert(t, c)
	got.wantFields(t, map[string]string{"bert.pooling_type": "4"})
	got.wantValues(t, "cls.weight", c.values("bert.pooler.dense.weight"))
	got.wantValues(t, "cls.output.bias", c.values("classifier.bias"))
}

func TestConvertRefusesBeforeTheWeights(t *testing.T) {
	for want, change := range map[string]func(*checkpoint){
		`"gpt2"`:            func(c *checkpoint) { c.config["model_type"] = "gpt2" },
		"already quantized": func(c *checkpoint) { c.config["quantization_config"] = fields{} },
		"heads is 0":        func(c *checkpoint) { c.config["num_attention_heads"] = 0 },
		"rope scaling":      func(c *checkpoint) { c.config["rope_scaling"] = fields{"type": "dynamic", "factor": 2} },
		"model of 6 tokens": func(c *checkpoint) { c.config["vocab_size"] = 6 },
		"SentencePiece":     func(c *checkpoint) { c.model["byte_fallback"] = true },
		"pre-tokenizer":     func(c *checkpoint) { c.tokenizer["pre_tokenizer"] = fields{"type": "Whitespace"} },
		"normalizer":        func(c *checkpoint) { c.tokenizer["normalizer"] = fields{"type": "NFKC"} },
		"models.Dense":      func(c *checkpoint) { c.other["modules.json"] = []fields{{"type": "models.Dense"}} },
		"pooling":           func(c *checkpoint) { c.other["1_Pooling/config.json"] = fields{"pooling_mode": "max"} },
		"uncased": func(c *checkpoint) {
			*c = *newCheckpoint("bert")
			c.tokenizer["normalizer"] = fields{"type": "BertNormalizer"}
		},
		"Mamba layers": func(c *checkpoint) {
			*c = *newCheckpoint("granitemoehybrid")
			c.config["layer_types"] = []string{"mamba"}
		},
		"4 of 3 experts": func(c *checkpoint) {
			*c = *newCheckpoint("granitemoe")
			c.config["num_experts_per_tok"] = 4
		},
		"choose from Q8_0": func(*checkpoint) {},
	} {
		c := newCheckpoint("llama")
		change(c)
		m := newMockHub(t, c.files(t))
		_, err := m.fetch(t, ":Q4_K_M")
		wantError(t, err, want)
		if m.count("storage") > 0 {
			t.Errorf("%s: the weights were downloaded", want)
		}
	}
}

func TestConvertRefusesFaultyWeights(t *testing.T) {
	sound := string(newCheckpoint("llama").files(t)["model.safetensors"])
	for want, change := range map[string]func(*checkpoint){
		"lacks the tensor norm": func(c *checkpoint) { delete(c.shapes, "model.norm.weight") },
		"implies [64]":          func(c *checkpoint) { c.add("model.norm", false, 32) },
		"extra.weight":          func(c *checkpoint) { c.add("extra", false, 1) },
		`type "I32"`:            func(c *checkpoint) { c.dtype = "I32" },
		"cut short":             func(c *checkpoint) { c.other["model.safetensors"] = sound[:len(sound)-1] },
		"not a safetensors":     func(c *checkpoint) { c.other["model.safetensors"] = "something else" },
		"not a number":          func(c *checkpoint) { c.other["model.safetensors"] = sound[:len(sound)-2] + "\xff\xff" },
		"lacks its shard": func(c *checkpoint) {
			c.shards, c.other["model.safetensors.index.json"] = 2, fields{"weight_map": fields{"a": "../up"}}
		},
	} {
		c := newCheckpoint("llama")
		change(c)
		m := newMockHub(t, c.files(t))
		_, err := m.fetch(t, "")
		wantError(t, err, want)
		if left, _ := filepath.Glob(filepath.Join(m.client.Cache, "../verbatim/*/*/*/*.gguf*")); len(left) > 0 {
			t.Errorf("%s: left %q", want, left)
		}
	}
}

func TestConvertOfflineFromAnotherProgramsCache(t *testing.T) {
	c := newCheckpoint("llama")
	c.other["chat_template.jinja"] = "template"
	m := newMockHub(t, c.files(t))
	for name, data := range m.files {
		if !strings.HasSuffix(name, ".jinja") {
			writeFile(t, m.cachePath("snapshots", m.commit, name), data)
		}
	}
	writeFile(t, m.cachePath("refs", "main"), []byte(m.commit))
	m.client.Offline = true
	mustInspect(t, m.mustFetch(t, ""))
	m.client.Offline = false
	if info := mustInspect(t, m.mustFetch(t, "")); info.ChatTemplate != "template" || m.count("storage") > 0 {
		t.Errorf("got the template %q after %q", info.ChatTemplate, m.log)
	}
}
