package models

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"verbatim/internal/gguf"
)

type fields = map[string]any

// encodeModel returns a small valid model with the given changes; nil removes a field.
func encodeModel(t testing.TB, changes fields, tensorNames ...string) []byte {
	t.Helper()
	all := fields{
		"general.architecture": "llama", "general.name": "Tiny",
		"llama.block_count": uint32(4), "llama.context_length": uint32(2048), "llama.embedding_length": uint32(64),
		"llama.attention.head_count": uint32(4), "llama.attention.head_count_kv": uint32(2),
		"tokenizer.ggml.model": "llama", tokensKey: []string{"<unk>", "<s>", "</s>", " ", "\n", "<tool>"},
		tokenTypesKey: []int32{2, 3, 3, 1, 1, 4},
	}
	maps.Copy(all, changes)
	architecture, _ := all["general.architecture"].(string)
	var list []gguf.Field
	for _, key := range slices.Sorted(maps.Keys(all)) {
		if all[key] != nil {
			list = append(list, gguf.Field{Key: strings.Replace(key, "llama.", architecture+".", 1), Value: all[key]})
		}
	}
	var tensors []gguf.Tensor
	for _, name := range tensorNames {
		tensors = append(tensors, gguf.Tensor{Name: name, Shape: []int{16, 32}, Type: gguf.Q8,
			Data: func() ([]byte, error) { return make([]byte, 16*34), nil }})
	}
	var out bytes.Buffer
	if err := gguf.Write(&out, list, tensors); err != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

func writeFile(t testing.TB, path string, data []byte) string {
	t.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, data, 0o600)); err != nil {
		t.Fatal(err)
	}
	return path
}

func tempModel(t testing.TB, data []byte) string {
	return writeFile(t, filepath.Join(t.TempDir(), "model.gguf"), data)
}

func mustInspect(t testing.TB, path string) *Info {
	t.Helper()
	info, err := Inspect(path)
	if err != nil {
		t.Fatal(err)
	}
	return info
}

func wantError(t *testing.T, err error, words ...string) {
	t.Helper()
	for _, word := range words {
		if err == nil || !strings.Contains(err.Error(), word) || strings.Contains(err.Error(), "\n") {
			t.Errorf("got error %v, want one line with %q", err, word)
		}
	}
}

func TestInspectDescribesModel(t *testing.T) {
	path := tempModel(t, encodeModel(t, fields{
		"tokenizer.chat_template": " {{ chat }}\n", "tokenizer.chat_template.tool_use": "{{ tools }}",
		"general.sampling.temp": float32(0.5), "general.sampling.top_k": int32(20),
		"general.sampling.penalty_last_n": int32(-1), "general.sampling.top_p": float32(7),
	}, "blk.1.attn_q.weight", "blk.1.ffn_up_exps.weight", "output.weight"))
	const tensor, cache = 16 * 34, 2 * 32 * 2
	want := &Info{
		Files: []string{path}, Name: "Tiny", Architecture: "llama", ContextLength: 2048,
		ChatTemplate: " {{ chat }}\n", ToolTemplate: "{{ tools }}", ControlTokens: []int32{0, 1, 2},
		Sampling:    Sampling{Temperature: new(float32(0.5)), TopK: new(20), RepeatLastN: new(-1)},
		WeightBytes: 3 * tensor, OutputBytes: tensor, Width: 64, VocabularySize: 6,
		Layers:      []Layer{{0, 0, cache, 0}, {2 * tensor, tensor, cache, 0}, {0, 0, cache, 0}, {0, 0, cache, 0}},
		BytesByType: map[string]int64{"Q8_0": 3 * tensor}, Parameters: 1536, Quantization: "Q8_0",
	}
	if got := mustInspect(t, path); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v\nwant %+v", got, want)
	}
}

func TestSlidingWindows(t *testing.T) {
	info := mustInspect(t, tempModel(t, encodeModel(t, fields{"general.architecture": "gemma2", "llama.attention.sliding_window": uint32(99)}, "a")))
	for i, layer := range info.Layers {
		if want := []int{99, 0, 99, 0}[i]; layer.Window != want {
			t.Errorf("layer %d has a window of %d, want %d", i, layer.Window, want)
		}
	}
}

func TestKindAndCacheSize(t *testing.T) {
	const arch, kv = "general.architecture", "llama.attention.head_count_kv"
	for name, c := range map[string]struct {
		changes fields
		tensor  string
		kind    Kind
		cache   int64
	}{
		"no shared heads": {fields{kv: nil}, "a", Generative, 1024},
		"hybrid":          {fields{kv: []int32{0, 2, 0, 1}}, "a", Generative, 192},
		"interval":        {fields{arch: "qwen3next"}, "a", Generative, 128},
		"recurrent":       {fields{arch: "mamba", "llama.attention.head_count": uint32(0), kv: nil}, "a", Generative, 0},
		"latent": {fields{kv: uint32(1), "llama.attention.key_length": uint32(576),
			"llama.attention.value_length": uint32(512)}, "a", Generative, 4 * 1088 * 2},
		"unspecified pooling": {fields{"llama.pooling_type": ^uint32(0)}, "a", Generative, 512},
		"pooled decoder":      {fields{"llama.pooling_type": uint32(3)}, "a", Embedding, 512},
		"not causal":          {fields{"llama.attention.causal": false}, "a", Embedding, 512},
		"encoder":             {fields{arch: "bert"}, "a", Embedding, 0},
		"rank pooling":        {fields{"llama.pooling_type": uint32(4)}, "a", Reranking, 512},
		"classifier only":     {fields{arch: "bert"}, "cls.output.weight", Reranking, 0},
	} {
		info := mustInspect(t, tempModel(t, encodeModel(t, c.changes, c.tensor)))
		if info.Kind != c.kind || info.CacheBytesPerToken() != c.cache {
			t.Errorf("%s: got %v and %d bytes, want %v and %d", name, info.Kind, info.CacheBytesPerToken(), c.kind, c.cache)
		}
	}
}

func TestInspectRefusesFaultyMetadata(t *testing.T) {
	for want, changes := range map[string]fields{
		"block_count\" is 0":      {"llama.block_count": uint32(0)},
		"block_count\" is 400000": {"llama.block_count": uint32(400000)},
		"head count is zero":      {"llama.attention.head_count": uint32(0)},
		"with 3 for keys":         {"llama.attention.head_count_kv": uint32(3)},
		"head count of 1000000":   {"llama.attention.head_count": uint32(1000000)},
		"no width":                {"llama.attention.head_count": uint32(128)},
		"each of 4 layers":        {"llama.attention.head_count": []int32{4}},
		"0 of 8 experts":          {"llama.expert_count": uint32(8)},
		"scaling type":            {"llama.rope.scaling.type": "odd"},
		"rope turns 32":           {"llama.rope.dimension_count": uint32(32)},
		"pooling_type":            {"llama.pooling_type": uint32(9)},
		"eos_token_id is 6":       {"tokenizer.ggml.eos_token_id": uint32(6)},
		"bos_token_id is 11":      {tokenizerKey: "gpt2"},
		"lacks tokenizer":         {tokenizerKey: "t5", "tokenizer.ggml.add_bos_token": true},
		"1 entries for 6":         {tokenTypesKey: []int32{1}},
		"scores is not":           {"tokenizer.ggml.scores": []string{"a"}},
		"merges is not":           {"tokenizer.ggml.merges": "a b"},
		"appears twice":           {tokensKey: []string{"a", "b", "c", "d", "e", "a"}},
		"no vocabulary":           {tokensKey: nil},
		"alignment":               {"general.alignment": uint32(0)},
		"no architecture":         {"general.architecture": nil},
		"mmproj":                  {"general.architecture": "clip"},
		"LoRA":                    {"general.type": "adapter"},
	} {
		path := tempModel(t, encodeModel(t, changes, "a"))
		_, err := Inspect(path)
		wantError(t, err, path, want)
	}
}

func TestInspectNamesOtherFiles(t *testing.T) {
	for want, content := range map[string]string{
		"is empty":    "",
		"not a GGUF":  "hello there",
		"Git LFS":     "version https://git-lfs.github.com/spec/v1\noid sha256:0\n",
		"safetensors": "\x02\x00\x00\x00\x00\x00\x00\x00{}",
		"web page":    "\n<!doctype html>",
		"version 9":   "GGUF\x09\x00\x00\x00",
		"is corrupt":  "GGUF\x03\x00\x00\x00" + strings.Repeat("\xff", 16),
	} {
		path := tempModel(t, []byte(content))
		_, err := Inspect(path)
		wantError(t, err, path, want)
	}
	_, err := Inspect(t.TempDir())
	wantError(t, err, "is a directory")
	_, err = Inspect(filepath.Join(t.TempDir(), "none.gguf"))
	wantError(t, err, "none.gguf", "does not exist")
}

func TestInspectNoticesEveryCut(t *testing.T) {
	whole, path := encodeModel(t, nil, "a"), tempModel(t, nil)
	for size := 1; size < len(whole); size++ {
		_, err := Inspect(writeFile(t, path, whole[:size]))
		wantError(t, err, path, "cut short")
	}
}

func TestInspectSurvivesDamage(t *testing.T) {
	whole := encodeModel(t, fields{"llama.attention.head_count": []int32{4, 4, 4, 4}}, "a")
	path, random := tempModel(t, nil), rand.New(rand.NewPCG(1, 2))
	for range 1500 {
		damaged := slices.Clone(whole)
		for range 1 + random.IntN(3) {
			damaged[random.IntN(len(whole)-16*34)] = byte(random.Uint32() >> (random.IntN(2) * 28))
		}
		if info, err := Inspect(writeFile(t, path, damaged)); err != nil {
			wantError(t, err, path)
		} else if info.CacheBytesPerToken() < 0 {
			t.Fatalf("accepted %+v", info)
		}
	}
}

func TestInspectSplitModel(t *testing.T) {
	dir := t.TempDir()
	var files []string
	for i := range 3 {
		data := encodeModel(t, fields{"split.count": uint32(3), "split.no": uint32(i)}, fmt.Sprint("tensor", i))
		files = append(files, writeFile(t, filepath.Join(dir, fmt.Sprintf("m-%05d-of-00003.gguf", i+1)), data))
	}
	if info := mustInspect(t, files[1]); !slices.Equal(info.Files, files) || info.WeightBytes != 3*16*34 {
		t.Errorf("got %+v", info)
	}
	first, _ := os.ReadFile(files[0])
	_, err := Inspect(tempModel(t, first))
	wantError(t, err, "one of 3 parts")
	for want, data := range map[string][]byte{"cut short": first[:len(first)-1], "is not part 3": first} {
		writeFile(t, files[2], data)
		_, err = Inspect(files[0])
		wantError(t, err, files[2], want)
	}
	os.Remove(files[2])
	_, err = Inspect(files[0])
	wantError(t, err, files[2], "part 3 of 3", "does not exist")
}

func TestInspectVocabularyFiles(t *testing.T) {
	paths, _ := filepath.Glob("../../shared/vocab/*.gguf")
	if len(paths) == 0 {
		t.Skip("../shared/vocab is absent")
	}
	for _, path := range paths {
		if info := mustInspect(t, path); info.WeightBytes != 0 || len(info.ControlTokens) == 0 {
			t.Errorf("%s: got %+v", path, info)
		}
	}
}

func BenchmarkInspect(b *testing.B) {
	tokens := make([]string, 150_000)
	for i := range tokens {
		tokens[i] = fmt.Sprint("t", i)
	}
	path := tempModel(b, encodeModel(b, fields{
		tokensKey: tokens, "tokenizer.ggml.merges": tokens, tokenTypesKey: make([]int32, len(tokens)),
	}, "a"))
	for b.Loop() {
		mustInspect(b, path)
	}
}

// The sizes are those of Gemma 4 26B-A4B, whose cache grows by 20 KiB a token.
func TestLayersDifferInTheirCaches(t *testing.T) {
	windows := slices.Repeat([]bool{true, true, true, true, true, false}, 5)
	gemma := fields{
		"general.architecture": "gemma4", "llama.block_count": uint32(30), "llama.attention.head_count": uint32(16),
		"llama.attention.head_count_kv":  slices.Repeat([]int32{8, 8, 8, 8, 8, 2}, 5),
		"llama.attention.sliding_window": uint32(1024), "llama.attention.sliding_window_pattern": windows,
		"llama.attention.key_length": uint32(512), "llama.attention.key_length_swa": uint32(256),
		"llama.attention.value_length": uint32(512), "llama.attention.value_length_swa": uint32(256),
	}
	for sharing, want := range map[uint32][2]int64{0: {20 << 10, 200 << 10}, 12: {12 << 10, 120 << 10}} {
		gemma["llama.attention.shared_kv_layers"] = sharing
		var got [2]int64 // of the layers without a window, and with one
		for _, layer := range mustInspect(t, tempModel(t, encodeModel(t, gemma, "a"))).Layers {
			got[layer.Window/1024] += layer.CacheBytesPerToken
		}
		if got != want {
			t.Errorf("with %d sharing layers a token takes %v bytes, want %v", sharing, got, want)
		}
	}
}

func TestWhatNewerEnginesLoadIsNotCorrupt(t *testing.T) {
	for name, changes := range map[string]fields{
		"many experts":           {"llama.expert_count": uint32(896), "llama.expert_used_count": uint32(16)},
		"experts for each layer": {"llama.expert_count": uint32(8), "llama.expert_used_count": []int32{0, 2, 4, 2}},
		"a new recurrent model": {
			"general.architecture": "mamba9", "llama.ssm.state_size": uint32(16),
			"llama.attention.head_count": uint32(0), "llama.attention.head_count_kv": nil,
		},
	} {
		if _, err := Inspect(tempModel(t, encodeModel(t, changes, "a"))); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
	for _, name := range []string{"first", "last"} {
		data := encodeModel(t, nil, "first", "last")
		const rankAndShape, f8 = 4 + 2*8, 43
		data[bytes.Index(data, []byte(name))+len(name)+rankAndShape] = f8
		if sizes := mustInspect(t, tempModel(t, data)).BytesByType; sizes["F8_E4M3"] != 16*34 {
			t.Errorf("with the %s tensor of a new type: got %v", name, sizes)
		}
	}
}
