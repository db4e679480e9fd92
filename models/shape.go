package models

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"verbatim/internal/gguf"
)

// The engine's own limit on layers, and bounds far above any real model for the rest.
const (
	maxLayers  = 512
	maxExperts = 1 << 16
	maxHeads   = 1 << 12
	maxWidth   = 1 << 20
)

// llama.cpp's pooling types run from none (0) through mean, first and last token, to rank.
const (
	poolingUnspecified = -1
	poolingNone        = 0
	poolingRank        = 4
)

var (
	recurrentArchitectures = []string{"mamba", "mamba2", "rwkv6", "rwkv6qwen2", "rwkv7", "arwkv7"}
	// Older files give the size of a sliding window, but not which layers have one.
	fullAttentionEvery   = map[string]int{"gemma2": 2, "gemma3": 6, "gemma3n": 5, "cohere2": 4, "olmo2": 4, "gpt-oss": 2}
	encoderArchitectures = []string{
		"bert", "jina-bert-v2", "jina-bert-v3", "nomic-bert", "nomic-bert-moe", "neo-bert", "modern-bert",
		"eurobert", "gemma-embedding", "t5encoder",
	}
)

// shape reads the metadata that stands under an architecture's name.
type shape struct {
	meta         gguf.Metadata
	architecture string
}

func (s shape) key(name string) string { return s.architecture + "." + name }

func (s shape) number(name string, fallback int64) int64 {
	if n, ok := s.meta.Int(s.key(name)); ok {
		return n
	}
	return fallback
}

// perLayer spreads a value, given once or for each layer, over the layers.
func (s shape) perLayer(name string, fallback []int64) []int64 {
	if value := s.meta[s.key(name)]; value.IsArray {
		return value.Ints()
	}
	if n, ok := s.meta.Int(s.key(name)); ok {
		return slices.Repeat([]int64{n}, len(fallback))
	}
	return fallback
}

// heads returns each layer's number of query heads and of key and value heads.
func (s shape) heads() (query, keyValue []int64) {
	query = s.perLayer("attention.head_count", make([]int64, s.number("block_count", 0)))
	return query, s.perLayer("attention.head_count_kv", query)
}

// recurrent reports whether the model has a state and no attention.
func (s shape) recurrent() bool {
	query, _ := s.heads()
	return slices.Contains(recurrentArchitectures, s.architecture) || s.number("ssm.state_size", 0) > 0 && cmp.Or(query...) == 0
}

func (s shape) encoder() bool { return slices.Contains(encoderArchitectures, s.architecture) }

// pooling is signed, although llama.cpp writes it unsigned.
func (s shape) pooling() int64 { return int64(int32(s.number("pooling_type", poolingNone))) }

func (s shape) kind(tensors map[string]int64) Kind {
	pooling := max(s.pooling(), poolingNone)
	switch {
	case pooling == poolingRank, tensors["cls.output.weight"] > 0, pooling == poolingNone && tensors["cls.weight"] > 0:
		return Reranking
	case pooling > poolingNone, s.number("attention.causal", 1) == 0, s.encoder():
		return Embedding
	default:
		return Generative
	}
}

// layers needs no case for latent attention, which files describe as one wide head.
func (s shape) layers(tensors map[string]int64) []Layer {
	const bytesPerValue = 2
	layers := make([]Layer, s.number("block_count", 0))
	for name, size := range tensors {
		if i, isExpert := gguf.LayerOf(name); i >= 0 && i < len(layers) {
			layers[i].WeightBytes += size
			if isExpert {
				layers[i].ExpertBytes += size
			}
		}
	}
	if len(layers) == 0 || s.recurrent() || s.encoder() {
		return layers
	}
	// The last layers may read the caches of earlier ones, or serve only to predict further tokens.
	caching := int64(len(layers)) - s.number("attention.shared_kv_layers", 0) - s.number("nextn_predict_layers", 0)
	_, keyValue := s.heads()
	for layer, heads := range keyValue {
		key, value := s.headWidth("key"), s.headWidth("value")
		if s.hasWindow(layer) {
			layers[layer].Window = int(min(max(s.number("attention.sliding_window", 0), 0), math.MaxInt32))
			key = s.number("attention.key_length_swa", key)
			value = s.number("attention.value_length_swa", value)
		}
		if s.attends(layer) && int64(layer) < caching {
			layers[layer].CacheBytesPerToken = heads * (key + value) * bytesPerValue
		}
	}
	return layers
}

// attends is for the hybrids that give their recurrent layers heads too.
func (s shape) attends(layer int) bool {
	if recurrent := s.meta[s.key("attention.recurrent_layers")].Ints(); layer < len(recurrent) {
		return recurrent[layer] == 0
	}
	interval := int64(1)
	if s.architecture == "qwen3next" {
		interval = 4
	}
	return int64(layer+1)%s.number("full_attention_interval", interval) == 0
}

// hasWindow reads a pattern that is a mark for each layer, or a period whose last layer attends to everything.
func (s shape) hasWindow(layer int) bool {
	if pattern := s.meta[s.key("attention.sliding_window_pattern")]; pattern.IsArray {
		marks := pattern.Ints()
		return layer < len(marks) && marks[layer] != 0
	}
	period := s.number("attention.sliding_window_pattern", int64(fullAttentionEvery[s.architecture]))
	return period > 0 && int64(layer+1)%period != 0
}

// check refuses values on which the engine would abort. What it reports itself, such as an unknown
// architecture or a missing key, is left to it.
func (s shape) check() error {
	for _, bound := range []struct {
		name      string
		low, high int64
	}{
		{"block_count", 1, maxLayers},
		{"context_length", 1, math.MaxInt32},
		{"embedding_length", 1, maxWidth},
		{"attention.key_length", 0, maxWidth},
		{"attention.value_length", 0, maxWidth},
		{"attention.key_length_swa", 0, maxWidth},
		{"attention.value_length_swa", 0, maxWidth},
		{"expert_count", 0, maxExperts},
		{"full_attention_interval", 1, maxLayers},
	} {
		if n := s.number(bound.name, bound.low); n < bound.low || n > bound.high {
			return fmt.Errorf("%.80q is %d, outside %d to %d", s.key(bound.name), n, bound.low, bound.high)
		}
	}
	if n := s.pooling(); n < poolingUnspecified || n > poolingRank {
		return fmt.Errorf("%.80q is %d, outside %d to %d", s.key("pooling_type"), n, poolingUnspecified, poolingRank)
	}
	if s.number("block_count", 0) == 0 {
		return nil
	}
	if err := s.checkPerLayer(); err != nil {
		return err
	}
	return cmp.Or(s.checkHeads(), s.checkExperts(), s.checkRope())
}

func (s shape) checkPerLayer() error {
	layers := s.number("block_count", 0)
	for _, name := range []string{"attention.head_count", "attention.head_count_kv", "feed_forward_length"} {
		value := s.meta[s.key(name)]
		if value.IsArray && (int64(value.Len) != layers || value.Type != gguf.Int32 && value.Type != gguf.Uint32) {
			return fmt.Errorf("%.80q is not one integer for each of %d layers", s.key(name), layers)
		}
	}
	return nil
}

func (s shape) checkHeads() error {
	query, keyValue := s.heads()
	if s.recurrent() {
		return nil
	}
	if cmp.Or(query...) == 0 || cmp.Or(keyValue...) == 0 {
		return errors.New("its attention head count is zero")
	}
	for layer, heads := range query {
		shared := keyValue[layer]
		if min(heads, shared) < 0 || max(heads, shared) > maxHeads || shared > 0 && heads%shared != 0 {
			return fmt.Errorf("layer %d has a head count of %d, with %d for keys and values", layer, heads, shared)
		}
	}
	if key, value := s.headWidth("key"), s.headWidth("value"); key == 0 || value == 0 {
		return errors.New("its attention heads have no width")
	}
	return nil
}

// headWidth returns the length of one head's "key" or "value".
func (s shape) headWidth(of string) int64 {
	query, _ := s.heads()
	return s.number("attention."+of+"_length", s.number("embedding_length", maxWidth)/max(1, cmp.Or(query...)))
}

func (s shape) checkExperts() error {
	experts := s.number("expert_count", 0)
	var used int64 // the most of any layer
	for _, n := range s.meta[s.key("expert_used_count")].EachInt {
		if n < 0 || used >= 0 && n > used {
			used = n
		}
	}
	if used < 0 || used > experts || experts > 0 && used == 0 {
		return fmt.Errorf("it uses %d of %d experts", used, experts)
	}
	groups := s.number("expert_group_count", 0)
	usedGroups := s.number("expert_group_used_count", 0)
	if groups > 0 && groups >= experts || groups > 1 && (experts%groups != 0 || usedGroups < 1 || usedGroups >= groups) {
		return fmt.Errorf("it uses %d of %d groups of %d experts", usedGroups, groups, experts)
	}
	return nil
}

func (s shape) checkRope() error {
	key := s.key("rope.scaling.type")
	if _, given := s.meta[key]; given && !slices.Contains([]string{"none", "linear", "yarn", "longrope"}, s.meta.Text(key)) {
		return fmt.Errorf("its rope scaling type %.80q is unknown", s.meta.Text(key))
	}
	if n := s.number("rope.dimension_count", 0); n < 0 || !s.recurrent() && n > s.headWidth("key") {
		return fmt.Errorf("its rope turns %d dimensions of a head that has %d", n, s.headWidth("key"))
	}
	return nil
}
