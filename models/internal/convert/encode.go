package convert

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"os"

	"github.com/x448/float16"

	"verbatim/internal/gguf"
)

// encode reads a stored tensor row by row, and returns it in the weight's type and order.
func (w weight) encode(ctx context.Context, stored storedTensor) ([]byte, error) {
	file, err := os.Open(stored.path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	in := bufio.NewReaderSize(io.NewSectionReader(file, stored.base+stored.Offsets[0], stored.size()), 1<<18)

	rows, columns := w.shape[0], 1
	height := rows // of one matrix; a tensor of experts has several
	if last := len(w.shape) - 1; last > 0 {
		height, columns = w.shape[last-1], w.shape[last]
	}
	for i := 1; i < len(w.shape)-1; i++ {
		rows *= w.shape[i]
	}
	out := make([]byte, gguf.Tensor{Shape: w.shape, Type: w.kind}.Size())
	raw := make([]byte, columns*valueBytes[stored.Type])
	values := make([]float32, columns)
	for row := range rows {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		if row%height == 0 && (w.half == lowerHalf || w.half == upperHalf && row > 0) {
			if _, err := in.Discard(height * len(raw)); err != nil {
				return nil, err
			}
		}
		if _, err := io.ReadFull(in, raw); err != nil {
			return nil, err
		}
		decodeRow(values, raw, stored.Type)
		start := w.place(row) * (len(out) / rows)
		if _, err := appendRow(out[start:start], values, w.kind); err != nil {
			return nil, err
		}
	}
	return out, nil
}

// place returns where a row goes. Transformers rotates each dimension of a head's first half with its
// partner in the second; the engine's llama rotates neighbours.
func (w weight) place(row int) int {
	if w.rotary == 0 {
		return row
	}
	within := row % w.rotary
	pairs := w.rotary / 2
	return row - within + 2*(within%pairs) + within/pairs
}

func decodeRow(values []float32, raw []byte, kind string) {
	switch kind {
	case "BF16":
		for i := range values {
			values[i] = math.Float32frombits(uint32(binary.LittleEndian.Uint16(raw[2*i:])) << 16)
		}
	case "F16":
		for i := range values {
			values[i] = float16.Frombits(binary.LittleEndian.Uint16(raw[2*i:])).Float32()
		}
	default:
		for i := range values {
			values[i] = math.Float32frombits(binary.LittleEndian.Uint32(raw[4*i:]))
		}
	}
}

var errRange = errors.New("it holds a weight that is too large or not a number")

func appendRow(out []byte, values []float32, kind gguf.Type) ([]byte, error) {
	if kind == gguf.Q8 {
		return appendQ8(out, values)
	}
	for _, value := range values {
		if kind == gguf.F32 && math.Abs(float64(value)) <= math.MaxFloat32 {
			out = binary.LittleEndian.AppendUint32(out, math.Float32bits(value))
		} else if half := float16.Fromfloat32(value); half.IsFinite() {
			out = binary.LittleEndian.AppendUint16(out, half.Bits())
		} else {
			return nil, errRange
		}
	}
	return out, nil
}

// appendQ8 stores each block of weights as one f16 scale and a signed byte for each.
func appendQ8(out []byte, values []float32) ([]byte, error) {
	const signBit = 1 << 31
	length, _ := gguf.Q8.Block()
	for ; len(values) > 0; values = values[length:] {
		var largest uint32 // magnitudes sort as their bits do, with NaN above all
		for _, value := range values[:length] {
			largest = max(largest, math.Float32bits(value)&^signBit)
		}
		scale := math.Float32frombits(largest) / math.MaxInt8
		half := float16.Fromfloat32(scale)
		if !half.IsFinite() {
			return nil, errRange
		}
		var inverse float32
		if half != 0 {
			inverse = 1 / scale
		}
		out = binary.LittleEndian.AppendUint16(out, half.Bits())
		for _, value := range values[:length] {
			scaled := float64(value * inverse)
			out = append(out, byte(int8(scaled+math.Copysign(0.5, scaled))))
		}
	}
	return out, nil
}
