package llama

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"verbatim/internal/gguf"
	"verbatim/internal/testmodel"
	"verbatim/runtime/llama/internal/kernels"
	"verbatim/runtime/llama/internal/kernels/single"
)

var (
	typesOf32  = strings.Fields("F32 F16 BF16 Q4_0 Q4_1 Q5_0 Q5_1 Q8_0 IQ4_NL MXFP4")
	typesOf256 = strings.Fields("Q2_K Q3_K Q4_K Q5_K Q6_K IQ4_XS IQ1_S IQ1_M IQ2_XXS IQ2_XS IQ2_S IQ3_XXS IQ3_S")
)

// wholeInputs returns activations that eight bits hold exactly, when so many are quantized together. Each
// such block has its own scale, and some are all at the extreme, where sums of 16 bits would overflow.
func wholeInputs(random *rand.Rand, tokens, width, together int) (inputs []float32) {
	for range tokens {
		row := make([]float32, width)
		for block := range slices.Chunk(row, together) {
			scale, isExtreme := float32(math.Ldexp(1, random.IntN(4)-8)), random.IntN(8) == 0
			for i := range block {
				block[i] = scale * float32(random.IntN(255)-127)
				if isExtreme || i%32 == 5 {
					block[i] = -127 * scale
				}
			}
		}
		inputs = append(inputs, row...)
	}
	return inputs
}

// worstProductError compares with scalar sums of the weights as the engine unpacks them, relative to the terms' sizes.
func worstProductError(p *single.Product, matrices int, got []float32) (worst float64) {
	weights := p.Unpack(matrices * p.Height * p.Width)
	for i, result := range got {
		token, row := i/p.Height, i%p.Height
		if p.Experts != nil {
			row += int(p.Experts[token]) * p.Height
		}
		var sum, size float64
		for column, weight := range weights[row*p.Width:][:p.Width] {
			term := float64(weight) * float64(p.Inputs[token*p.Width+column])
			sum += term
			size += math.Abs(term)
		}
		worst = max(worst, math.Abs(float64(result)-sum)/size)
	}
	return worst
}

func TestEachProductEqualsTheScalarOne(t *testing.T) {
	if len(kernels.Supported()) == 0 {
		t.Skip("this CPU or build has no kernels of ours")
	}
	tested := 0
	for kind := range gguf.Type(40) {
		unit, together := 256, 256
		if slices.Contains(typesOf32, kind.String()) {
			unit, together = 64, 32
		} else if !slices.Contains(typesOf256, kind.String()) {
			continue
		}
		tested++
		t.Run(kind.String(), func(t *testing.T) {
			random := rand.New(rand.NewPCG(uint64(kind), 1))
			// No size fills its tiles; the widest has several chunks, and the longest two panels.
			for _, shape := range []struct{ height, width, tokens, matrices int }{
				{1, unit, 1, 1}, {37, 3 * unit, 7, 1}, {70, 2 * unit, 15, 1}, {45, 2304, 17, 1}, {99, unit, 271, 1},
				{35, 2 * unit, 3, 5}, {67, 3 * unit, 77, 5},
			} {
				weights, err := testmodel.RandomWeights(kind, shape.matrices*shape.height*shape.width, random)
				if err != nil {
					t.Fatal(err)
				}
				p := &single.Product{Type: kind, Weights: weights, Height: shape.height, Width: shape.width}
				p.Inputs = wholeInputs(random, shape.tokens, shape.width, together)
				for i := 0; shape.matrices > 1 && i < shape.tokens; i++ {
					p.Experts = append(p.Experts, min(random.Int32N(5), random.Int32N(5))) // some get many, and some few
				}
				checkProduct(t, fmt.Sprintf("%+v", shape), p, shape.matrices)
			}
		})
	}
	if tested != len(typesOf32)+len(typesOf256) {
		t.Errorf("only %d of the types have such names", tested)
	}
}

// Random weights never bring a sum near the limits of 16 or 32 bits.
func TestTheLargestWeightsOverflowNoSum(t *testing.T) {
	if len(kernels.Supported()) == 0 {
		t.Skip("this CPU or build has no kernels of ours")
	}
	const (
		height, width = 16, 2304
		iq4NL, iq4XS  = gguf.Type(20), gguf.Type(23)
		halfOne       = 0x3c00
	)
	random := rand.New(rand.NewPCG(1, 1))
	for _, c := range []struct {
		kind                   gguf.Type
		blockLength, blockSize int
		fills                  []byte // of all that follows a block's scale
	}{
		{gguf.Q8, 32, 34, []byte{0x7f, 0x80}},
		{iq4NL, 32, 18, []byte{0x00, 0xff}},
		{iq4XS, 256, 136, []byte{0x00, 0xff}},
	} {
		for _, fill := range c.fills {
			block := bytes.Repeat([]byte{fill}, c.blockSize)
			binary.LittleEndian.PutUint16(block, halfOne)
			p := &single.Product{Type: c.kind, Weights: bytes.Repeat(block, height*width/c.blockLength), Height: height, Width: width}
			for _, tokens := range []int{8, 17} { // by rows, and by tiles
				p.Inputs = wholeInputs(random, tokens, width, c.blockLength)
				checkProduct(t, fmt.Sprintf("%s of %#x, %d tokens", c.kind, fill, tokens), p, 1)
			}
		}
	}
}

func checkProduct(t *testing.T, shape string, p *single.Product, matrices int) {
	t.Helper()
	for _, set := range kernels.Supported() {
		got := p.Compute(set, 1)
		if worst := worstProductError(p, matrices, got); got == nil || !(worst < 2e-6) {
			t.Errorf("%s, %s: %d results, off by up to %g", set.Name, shape, len(got), worst)
		}
		for _, threads := range []int{2, 7, 32} {
			if !slices.Equal(p.Compute(set, threads), got) {
				t.Errorf("%s, %s: %d threads differ from one", set.Name, shape, threads)
			}
		}
	}
}
