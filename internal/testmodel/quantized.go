package testmodel

import (
	"math"
	"math/rand/v2"

	"verbatim/internal/gguf"
)

// WriteQuantized writes a tiny llama whose matrices are random blocks of one type, in which every bit matters.
// Its sizes suit no tile evenly: 259 tokens, and three heads of 96 for each of the cache's.
func WriteQuantized(path string, kind gguf.Type) error {
	s := shape{layers: 2, width: 256, feedForward: 768, heads: 24, kvHeads: 8, head: 96, context: 8192}
	f := newFile("llama", "quantized")
	random := rand.New(rand.NewPCG(1, 0))
	s.describe(f)
	v := newVocabulary(beginTurn, endTurn)
	v.describe(f, "gpt-2", endTurn)
	matrix := func(name string, rows, cols int, gain float64) {
		f.randomBlocks(name, kind, rows, cols, random, func(block []byte, _ int) {
			scaleAnyBlock(block, kind, gain/math.Sqrt(float64(cols))*(0.5+random.Float64()))
		})
	}
	matrix("token_embd.weight", len(v.texts), s.width, 16)
	matrix("output.weight", len(v.texts), s.width, logitSpread)
	f.ones("output_norm.weight", s.width)
	for i := range s.layers {
		addLlamaLayer(block{s, f, i, matrix})
	}
	return f.write(path)
}

// scaleAnyBlock sets only the floats of a block of random bytes, so that its weights have about a deviation.
func scaleAnyBlock(block []byte, kind gguf.Type, deviation float64) {
	switch kind {
	case gguf.Q4K, gguf.Q5K:
		middle := map[gguf.Type]float64{gguf.Q4K: 7.5, gguf.Q5K: 15.5}[kind]
		putHalf(block, deviation/(32*middle))
		putHalf(block[2:], deviation/32)
	case gguf.Q6K:
		putHalf(block[208:], deviation/(uniformDeviation(64)*uniformDeviation(256)))
	default:
		putHalf(block, deviation/uniformDeviation(256))
	}
}
