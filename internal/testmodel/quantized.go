package testmodel

import (
	"encoding/binary"
	"math"
	"math/rand/v2"
	"strings"

	"verbatim/internal/gguf"
)

// WriteQuantized writes a tiny llama whose matrices are random blocks of one type, in which every bit matters.
// Its sizes suit no tile evenly: 259 tokens, and three heads of 96 for each of the cache's.
func WriteQuantized(path string, kind gguf.Type) error { return writeQuantized(path, kind, 0) }

// WriteQuantizedMixture is WriteQuantized with five experts, of which a token uses two.
func WriteQuantizedMixture(path string, kind gguf.Type) error { return writeQuantized(path, kind, 5) }

func writeQuantized(path string, kind gguf.Type, experts int) error {
	s := shape{layers: 2, width: 256, feedForward: 768, heads: 24, kvHeads: 8, head: 96, context: 8192}
	f := newFile("llama", "quantized")
	random := rand.New(rand.NewPCG(1, 0))
	s.describe(f)
	v := newVocabulary(beginTurn, endTurn)
	v.describe(f, "gpt-2", endTurn)
	matrix := func(name string, rows, cols int, gain float64) {
		copies := 1
		if experts > 0 && strings.Contains(name, "ffn_") {
			name, copies = strings.Replace(name, ".weight", "_exps.weight", 1), experts
		}
		f.randomBlocks(name, kind, copies*rows, cols, random, func(block []byte, _ int) {
			scaleAnyBlock(block, kind, gain/math.Sqrt(float64(cols))*(0.5+random.Float64()))
		})
		if copies > 1 {
			f.tensors[len(f.tensors)-1].Shape = []int{copies, rows, cols}
		}
	}
	matrix("token_embd.weight", len(v.texts), s.width, 16)
	matrix("output.weight", len(v.texts), s.width, logitSpread)
	f.ones("output_norm.weight", s.width)
	for i := range s.layers {
		b := block{s, f, i, matrix}
		addLlamaLayer(b)
		if experts > 0 {
			f.param("expert_count", experts)
			f.param("expert_used_count", 2)
			randomModel{f, random}.matrix(b.name("ffn_gate_inp.weight"), experts, s.width, 1)
		}
	}
	return f.write(path)
}

// RandomWeights returns so many, in random blocks of one type.
func RandomWeights(kind gguf.Type, count int, random *rand.Rand) ([]byte, error) {
	f := newFile("llama", "weights")
	f.randomBlocks("weights", kind, 1, count, random, func(block []byte, _ int) {
		scaleAnyBlock(block, kind, 0.5+random.Float64())
	})
	return f.tensors[0].Data()
}

// scaleAnyBlock sets only the floats of a block of random bytes, so that its weights have about a deviation.
func scaleAnyBlock(block []byte, kind gguf.Type, deviation float64) {
	signed := math.Copysign(deviation, float64(int8(block[0])))
	switch name := kind.String(); name {
	case "F32":
		binary.LittleEndian.PutUint32(block, math.Float32bits(float32(signed)))
	case "BF16":
		binary.LittleEndian.PutUint16(block, uint16(math.Float32bits(float32(signed))>>16))
	case "F16":
		putHalf(block, signed)
	case "MXFP4":
		block[0] = byte(128 + math.Round(math.Log2(deviation/6)))
	case "Q4_K", "Q5_K":
		middle := map[string]float64{"Q4_K": 7.5, "Q5_K": 15.5}[name]
		putHalf(block, deviation/(32*middle))
		putHalf(block[2:], deviation/32)
	case "Q4_1", "Q5_1":
		middle := map[string]float64{"Q4_1": 7.5, "Q5_1": 15.5}[name]
		putHalf(block, deviation/middle)
		putHalf(block[2:], -deviation)
	case "IQ1_M": // its half is spread over the top nibbles of four words, and this one keeps it finite
		block[55] = block[55]&0x0f | 0x30
	case "Q2_K":
		putHalf(block[80:], deviation/12)
		putHalf(block[82:], deviation/8)
	case "Q3_K":
		putHalf(block[108:], signed/(uniformDeviation(8)*uniformDeviation(64)))
	case "Q6_K":
		putHalf(block[208:], deviation/(uniformDeviation(64)*uniformDeviation(256)))
	case "Q4_0", "Q5_0", "IQ4_NL", "IQ4_XS", "IQ2_XXS", "IQ3_S":
		spread := map[string]float64{"Q4_0": 5, "Q5_0": 9, "IQ4_NL": 67, "IQ4_XS": 1240, "IQ2_XXS": 56, "IQ3_S": 140}[name]
		putHalf(block, signed/spread)
	default:
		putHalf(block, deviation/uniformDeviation(256))
	}
}
