package testmodel

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"

	"github.com/x448/float16"

	"verbatim/internal/gguf"
)

const (
	benchmarkTokens = 151936
	firstWord       = 259 // after the bytes and three control tokens

	// This keeps the text from repeating, which would flatter speculation: strong attention settles the hidden
	// state on one direction, and so on a few words. The feed-forward layers stay strong, or it would remain close
	// to the embedding, which is also the output matrix, and each word would predict the one before it.
	attentionGain = 0.1
)

// BenchmarkTurnTokens is the number of tokens that the benchmark model's template adds to a lone user message.
const BenchmarkTurnTokens = len("user\n") + len("\n") + len("assistant\n") + 3

// benchmarkShapes are those of Qwen3-0.6B, Llama 3.2 1B and Qwen3-8B.
var benchmarkShapes = map[string]shape{
	"0.6b": {layers: 28, width: 1024, feedForward: 3072, heads: 16, kvHeads: 8, head: 128, context: 40960},
	"1b":   {layers: 16, width: 2048, feedForward: 8192, heads: 32, kvHeads: 8, head: 64, context: 40960},
	"8b":   {layers: 36, width: 4096, feedForward: 12288, heads: 32, kvHeads: 8, head: 128, context: 40960},
}

// WriteBenchmark writes a model of the size "0.6b" (400 MB), "1b" or "8b", with random weights in the mix of Q4_K_M.
// Sampled with top_k, it writes only words, each a space and up to four letters, and never ends. Such text is
// tokenized back to the very tokens that wrote it.
func WriteBenchmark(path, size string) error {
	s, known := benchmarkShapes[size]
	if !known {
		return fmt.Errorf("no benchmark model has the size %q: use 0.6b, 1b or 8b", size)
	}
	return benchmarkFile(s).write(path)
}

// WriteMiniature writes a model of 40 MB with the benchmark model's vocabulary and habits, for counting tokens
// where speed does not matter.
func WriteMiniature(path string) error {
	return benchmarkFile(shape{
		layers: 8, width: 256, feedForward: 256, heads: 2, kvHeads: 1, head: 128, context: 40960,
	}).write(path)
}

// BenchmarkText returns random words that are exactly that many tokens to the benchmark model.
func BenchmarkText(tokens int, seed uint64) string {
	random := rand.New(rand.NewPCG(seed, 0))
	var text strings.Builder
	for range tokens {
		text.WriteString(word(random.IntN(benchmarkTokens - firstWord)))
	}
	return text.String()
}

// word returns the n-th of " a" to " z", " aa" and so on, so every prefix of a word is an earlier word.
func word(n int) string {
	if n < 0 {
		return " "
	}
	return word(n/26-1) + string(rune('a'+n%26))
}

func benchmarkVocabulary() *vocabulary {
	v := newVocabulary(beginTurn, endTurn)
	for n := range benchmarkTokens - firstWord {
		text := word(n)
		v.add(text, normal)
		// Every merge extends a word from its space, so there is only one way to tokenize it.
		v.merges = append(v.merges, spell(text[:len(text)-1])+" "+text[len(text)-1:])
	}
	return v
}

func benchmarkFile(s shape) *file {
	f := newFile("qwen3", "benchmark")
	const mostlyQ4KM = 15
	f.set("general.file_type", mostlyQ4KM)
	f.set("general.quantization_version", 2)
	s.describe(f)
	benchmarkVocabulary().describe(f, "qwen2", endTurn)
	f.set("tokenizer.chat_template", ChatML)

	// The embedding is also the output matrix. Small rows keep bytes and control tokens far from the top logits,
	// and random signs in the last norm keep a token from predicting itself.
	random := rand.New(rand.NewPCG(1, 0))
	f.quantized("token_embd.weight", gguf.Q6K, benchmarkTokens, s.width, random, func(row int) float64 {
		if row < firstWord {
			return 0.25
		}
		return 1
	})
	fill(f.floats("output_norm.weight", s.width), func() float64 {
		return math.Copysign(logitSpread/math.Sqrt(float64(s.width)), random.NormFloat64())
	})
	for i := range s.layers {
		b := block{s, f, i, func(name string, rows, cols int, gain float64) {
			f.quantized(name, mixType(name, i, s.layers), rows, cols, random, func(int) float64 {
				return gain / math.Sqrt(float64(cols))
			})
		}}
		b.addAttention(attentionGain)
		b.addHeadNorms()
		b.addFeedForward()
	}
	return f
}

// mixType is the type that Q4_K_M gives a layer's matrix: more bits for two of them, in the first and last
// eighth of the layers and every third between.
func mixType(name string, layer, layers int) gguf.Type {
	sensitive := strings.Contains(name, "attn_v") || strings.Contains(name, "ffn_down")
	if sensitive && (layer < layers/8 || layer >= 7*layers/8 || (layer-layers/8)%3 == 2) {
		return gguf.Q6K
	}
	return gguf.Q4K
}

// quantized adds a Q4_K or Q6_K matrix of random weights with mean zero and each row's given deviation.
func (f *file) quantized(name string, kind gguf.Type, rows, cols int, random *rand.Rand, deviation func(row int) float64) {
	setScales := scaleQ4K
	if kind == gguf.Q6K {
		setScales = scaleQ6K
	}
	f.randomBlocks(name, kind, rows, cols, random, func(block []byte, row int) { setScales(block, deviation(row)) })
}

// randomBlocks adds a matrix of random bytes, each block of which complete then makes valid.
func (f *file) randomBlocks(name string, kind gguf.Type, rows, cols int, random *rand.Rand, complete func(block []byte, row int)) {
	tensor := gguf.Tensor{Name: name, Shape: []int{rows, cols}, Type: kind}
	tensor.Data = func() ([]byte, error) {
		data := make([]byte, 0, tensor.Size()+8)
		for len(data) < tensor.Size() {
			data = binary.LittleEndian.AppendUint64(data, random.Uint64())
		}
		weights, size := kind.Block()
		for i := range tensor.Size() / size {
			complete(data[i*size:][:size], i*weights/cols)
		}
		return data[:tensor.Size()], nil
	}
	f.tensors = append(f.tensors, tensor)
}

// scaleQ4K completes a block of random bytes. A weight is d*scale*q - dmin*minimum, with q in 0..15.
func scaleQ4K(block []byte, deviation float64) {
	d := deviation / uniformDeviation(16)
	putHalf(block, d)
	putHalf(block[2:], 7.5*d)
	copy(block[4:], "\x01\x01\x01\x01\x01\x01\x01\x01\x11\x11\x11\x11") // every 6-bit scale and minimum is 1
}

// scaleQ6K completes a block of random bytes. A weight is d*scale*q, with q in -32..31.
func scaleQ6K(block []byte, deviation float64) {
	for i := 192; i < 208; i++ {
		block[i] = 1 - block[i]&2 // 1 or -1, which cancels the mean of q
	}
	putHalf(block[208:], deviation/uniformDeviation(64))
}

func uniformDeviation(levels float64) float64 { return math.Sqrt((levels*levels - 1) / 12) }

func putHalf(to []byte, value float64) {
	binary.LittleEndian.PutUint16(to, float16.Fromfloat32(float32(value)).Bits())
}
