package convert

import (
	"fmt"
	"path"
	"strings"
)

// config is config.json.
type config struct {
	ModelType     string   `json:"model_type"`
	Architectures []string `json:"architectures"`
	Vocabulary    int      `json:"vocab_size"`
	Positions     int      `json:"max_position_embeddings"`
	Width         int      `json:"hidden_size"`
	InnerWidth    int      `json:"intermediate_size"`
	Layers        int      `json:"num_hidden_layers"`
	Heads         int      `json:"num_attention_heads"`
	Activation    string   `json:"hidden_act"`
	Quantization  any      `json:"quantization_config"`

	KeyValueHeads  int     `json:"num_key_value_heads"`
	HeadWidth      int     `json:"head_dim"`
	RMSEpsilon     float32 `json:"rms_norm_eps"`
	Tied           bool    `json:"tie_word_embeddings"`
	AttentionBias  bool    `json:"attention_bias"`
	MLPBias        bool    `json:"mlp_bias"`
	SlidingWindow  bool    `json:"use_sliding_window"`
	RopeTheta      float64 `json:"rope_theta"`
	RopeScaling    *rope   `json:"rope_scaling"`
	RopeParameters *rope   `json:"rope_parameters"` // replaces the two above in transformers 5
	BOS            ids     `json:"bos_token_id"`
	EOS            ids     `json:"eos_token_id"`

	EmbeddingScale float32  `json:"embedding_multiplier"`
	AttentionScale float32  `json:"attention_multiplier"`
	ResidualScale  float32  `json:"residual_multiplier"`
	LogitDivisor   float32  `json:"logits_scaling"`
	Experts        int      `json:"num_local_experts"`
	ExpertsUsed    int      `json:"num_experts_per_tok"`
	SharedWidth    int      `json:"shared_intermediate_size"`
	LayerTypes     []string `json:"layer_types"`

	Text    *config       `json:"text_config"`
	Vision  *visionConfig `json:"vision_config"`
	Shuffle int           `json:"scale_factor"`

	Epsilon       float32           `json:"layer_norm_eps"`
	TokenTypes    int               `json:"type_vocab_size"`
	PositionsType string            `json:"position_embedding_type"`
	Labels        map[string]string `json:"id2label"`
}

func (c config) check() error {
	if c.Quantization != nil {
		return unsupported("a checkpoint that is already quantized")
	}
	for _, size := range []struct {
		name             string
		value, low, high int
	}{
		{"vocab_size", c.Vocabulary, 1, 1 << 22},
		{"max_position_embeddings", c.Positions, 1, 1 << 30},
		{"hidden_size", c.Width, 1, 1 << 20},
		{"intermediate_size", c.InnerWidth, 1, 1 << 20},
		{"num_hidden_layers", c.Layers, 1, 512},
		{"num_attention_heads", c.Heads, 1, min(c.Width, 1<<12)},
		{"num_key_value_heads", c.KeyValueHeads, 0, c.Heads},
		{"head_dim", c.HeadWidth, 0, 1 << 12},
		{"num_local_experts", c.Experts, 0, 1 << 10},
		{"type_vocab_size", c.TokenTypes, 0, 1 << 12},
	} {
		if size.value < size.low || size.value > size.high {
			return fmt.Errorf("config.json: %s is %d, outside %d to %d", size.name, size.value, size.low, size.high)
		}
	}
	return nil
}

// architecture returns the engine's name for the model's type.
func (c config) architecture() string {
	if c.ModelType == "granitemoehybrid" { // of which only those convert that are neither a mixture nor a hybrid
		return "granite"
	}
	return c.ModelType
}

// class returns the transformers class that the checkpoint was saved from.
func (c config) class() string { return strings.Join(c.Architectures, ",") }

// llama.cpp's pooling types.
const (
	poolingNone uint32 = iota
	poolingMean
	poolingFirst
	poolingLast
	poolingRank
)

// readPooling returns how sentence-transformers makes one vector of a text, if the checkpoint says.
func readPooling(source Source) (uint32, error) {
	var modules []struct{ Type, Path string }
	if err := source.optional("modules.json", &modules); err != nil {
		return 0, err
	}
	file := "1_Pooling/config.json"
	for _, module := range modules {
		switch path.Ext(module.Type) {
		case ".Pooling":
			file = module.Path + "/config.json"
		case ".Transformer", ".Normalize":
		default:
			return 0, unsupported("the sentence-transformers module %q", module.Type)
		}
	}
	var settings map[string]any
	if err := source.optional(file, &settings); err != nil || settings == nil {
		return poolingNone, err
	}
	var modes []string
	for key, value := range settings {
		if mode, ok := strings.CutPrefix(key, "pooling_mode_"); ok && value == true {
			modes = append(modes, mode)
		} else if key == "pooling_mode" && value != nil {
			modes = append(modes, fmt.Sprint(value))
		}
	}
	switch strings.Join(modes, "+") {
	case "mean_tokens", "mean":
		return poolingMean, nil
	case "cls_token", "cls":
		return poolingFirst, nil
	case "lasttoken":
		return poolingLast, nil
	}
	return 0, unsupported("the pooling %q", modes)
}
