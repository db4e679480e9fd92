package models

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/x448/float16"
)

// checkpoint is a tiny one-layer model with random weights, as transformers would save it.
type checkpoint struct {
	config, tokenizer, model fields // model is part of tokenizer
	other                    fields // more files, by name
	shapes                   map[string][]int
	dtype                    string
	shards                   int
}

func newCheckpoint(modelType string) *checkpoint {
	c := &checkpoint{dtype: "BF16", shards: 1, other: fields{}, shapes: map[string][]int{}, config: fields{
		"model_type": modelType, "vocab_size": 10, "max_position_embeddings": 128, "hidden_size": 64,
		"intermediate_size": 96, "num_hidden_layers": 1, "num_attention_heads": 4,
	}}
	if modelType == "bert" {
		c.addBERT()
	} else {
		c.addDecoder(modelType)
	}
	c.tokenizer["model"] = c.model
	return c
}

func (c *checkpoint) add(name string, biased bool, shape ...int) {
	c.shapes[name+".weight"] = shape
	if biased {
		c.shapes[name+".bias"] = shape[:1]
	}
}

func (c *checkpoint) addDecoder(modelType string) {
	const layer = "model.layers.0."
	maps.Copy(c.config, fields{"num_key_value_heads": 2, "tie_word_embeddings": modelType != "qwen2", "eos_token_id": 5})
	head := 16
	if modelType == "qwen3" {
		head, c.config["head_dim"] = 32, 32
		c.add(layer+"self_attn.q_norm", false, head)
		c.add(layer+"self_attn.k_norm", false, head)
	}
	for name, heads := range map[string]int{"q": 4, "k": 2, "v": 2} {
		c.add(layer+"self_attn."+name+"_proj", modelType == "qwen2", heads*head, 64)
	}
	for name, shape := range map[string][]int{
		"model.embed_tokens": {10, 64}, "lm_head": {10, 64}, "model.norm": {64}, layer + "self_attn.o_proj": {64, 4 * head},
		layer + "input_layernorm": {64}, layer + "post_attention_layernorm": {64},
		layer + "mlp.gate_proj": {96, 64}, layer + "mlp.up_proj": {96, 64}, layer + "mlp.down_proj": {64, 96},
	} {
		c.add(name, false, shape...)
	}
	c.addGranite(modelType)
	steps := []fields{{"type": "Digits", "individual_digits": true}, {"type": "ByteLevel"}}
	if modelType != "llama" {
		pattern := `(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+`
		steps = []fields{
			{"type": "Split", "behavior": "Isolated", "pattern": fields{"Regex": pattern}}, {"type": "ByteLevel", "use_regex": false},
		}
	}
	c.model = fields{"type": "BPE", "vocab": fields{"a": 0, "b": 1, "ab": 2, "Ġ": 3, "Ċ": 4}, "merges": [][]string{{"a", "b"}}}
	c.tokenizer = fields{"pre_tokenizer": fields{"type": "Sequence", "pretokenizers": steps}, "added_tokens": []fields{
		{"id": 5, "content": "</s>", "special": true}, {"id": 6, "content": "<|turn|>"}, {"id": 7, "content": "<think>"},
	}}
}

// addGranite fuses the feed-forward part, where the model's type does that.
func (c *checkpoint) addGranite(modelType string) {
	const layer = "model.layers.0."
	switch modelType {
	case "granitemoe":
		maps.Copy(c.config, fields{"num_local_experts": 3, "num_experts_per_tok": 2})
		c.add(layer+"block_sparse_moe.router.layer", false, 3, 64)
		c.add(layer+"block_sparse_moe.input_linear", false, 3, 192, 64)
		c.add(layer+"block_sparse_moe.output_linear", false, 3, 64, 96)
	case "granitemoehybrid":
		maps.Copy(c.config, fields{"layer_types": []string{"attention"}, "position_embedding_type": "rope", "shared_intermediate_size": 32})
		c.add(layer+"shared_mlp.input_linear", false, 64, 64)
		c.add(layer+"shared_mlp.output_linear", false, 64, 32)
	default:
		return
	}
	maps.DeleteFunc(c.shapes, func(name string, _ []int) bool { return strings.Contains(name, ".mlp.") })
}

func (c *checkpoint) addBERT() {
	const layer = "bert.encoder.layer.0."
	for name, rows := range map[string]int{"word": 10, "position": 128, "token_type": 2} {
		c.add("bert.embeddings."+name+"_embeddings", false, rows, 64)
	}
	for name, shape := range map[string][]int{
		"bert.embeddings.LayerNorm": {64}, "bert.pooler.dense": {64, 64}, layer + "attention.self.query": {64, 64},
		layer + "attention.self.key": {64, 64}, layer + "attention.self.value": {64, 64},
		layer + "attention.output.dense": {64, 64}, layer + "attention.output.LayerNorm": {64},
		layer + "intermediate.dense": {96, 64}, layer + "output.dense": {64, 96}, layer + "output.LayerNorm": {64},
	} {
		c.add(name, true, shape...)
	}
	c.model = fields{"type": "WordPiece", "unk_token": "[UNK]", "vocab": fields{"a": 3, "##a": 4}}
	c.tokenizer = fields{
		"normalizer": fields{"type": "BertNormalizer", "lowercase": true}, "pre_tokenizer": fields{"type": "BertPreTokenizer"},
		"added_tokens": []fields{
			{"id": 0, "content": "[UNK]", "special": true}, {"id": 1, "content": "[CLS]", "special": true},
			{"id": 2, "content": "[SEP]", "special": true},
		},
	}
}

// values returns a tensor's weights, which lie within ±1 and are exact in every type.
func (c *checkpoint) values(name string) []float32 {
	var seed [32]byte
	for i := range len(name) {
		seed[i%len(seed)] += name[i]
	}
	random, count := rand.New(rand.NewChaCha8(seed)), 1
	for _, n := range c.shapes[name] {
		count *= n
	}
	values := make([]float32, count)
	for i := range values {
		values[i] = float32(random.IntN(257)-128) / 128
	}
	return values
}

func (c *checkpoint) appendValue(data []byte, value float32) []byte {
	switch c.dtype {
	case "BF16":
		return binary.LittleEndian.AppendUint16(data, uint16(math.Float32bits(value)>>16))
	case "F16":
		return binary.LittleEndian.AppendUint16(data, float16.Fromfloat32(value).Bits())
	default:
		return binary.LittleEndian.AppendUint32(data, math.Float32bits(value))
	}
}

func (c *checkpoint) files(t *testing.T) files {
	marshal := func(value any) []byte {
		if text, ok := value.(string); ok {
			return []byte(text)
		}
		data, err := json.Marshal(value)
		if err != nil {
			t.Fatal(err)
		}
		return data
	}
	all := files{"config.json": marshal(c.config), "tokenizer.json": marshal(c.tokenizer)}
	index := fields{}
	for names := range slices.Chunk(slices.Sorted(maps.Keys(c.shapes)), len(c.shapes)/c.shards+1) {
		file := "model.safetensors"
		if c.shards > 1 {
			file = fmt.Sprintf("model-%d.safetensors", len(all))
		}
		var data []byte
		entries := fields{"__metadata__": fields{"format": "pt"}}
		for _, name := range names {
			start := len(data)
			for _, value := range c.values(name) {
				data = c.appendValue(data, value)
			}
			entries[name], index[name] = fields{"dtype": c.dtype, "shape": c.shapes[name], "data_offsets": []int{start, len(data)}}, file
		}
		head := marshal(entries)
		all[file] = slices.Concat(binary.LittleEndian.AppendUint64(nil, uint64(len(head))), head, data)
	}
	if c.shards > 1 {
		all["model.safetensors.index.json"] = marshal(fields{"weight_map": index})
	}
	for name, content := range c.other {
		all[name] = marshal(content)
	}
	return all
}
