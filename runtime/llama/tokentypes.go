package llama

// #include "shim.h"
import "C"

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"unsafe"

	"verbatim/internal/gguf"
	"verbatim/runtime"
)

// tokenTypes gives a BERT reranker's document the second type, as in training. The engine adds the first type's row
// to every input, so it is fed embeddings to which the difference has been added.
type tokenTypes struct {
	embeddings *storedMatrix
	difference []float32
	separator  runtime.Token // ends the query
}

// openTokenTypes returns nil for a model without types. Only BERT's own tokenizer sets them.
func (m *Model) openTokenTypes() (*tokenTypes, error) {
	if C.llama_vocab_type(C.llama_model_get_vocab(m.handle)) != C.LLAMA_VOCAB_TYPE_WPM {
		return nil, nil
	}
	width := int(C.llama_model_n_embd(m.handle))
	types, err := openMatrix(m.path, "token_types.weight", width)
	if errors.Is(err, errNoTensor) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer types.file.Close()
	if types.Weights < int64(2*width) {
		return nil, nil
	}
	t := &tokenTypes{difference: make([]float32, width), separator: m.vocabulary.Separator}
	first := make([]float32, width)
	if err := errors.Join(types.read(0, first), types.read(1, t.difference)); err != nil {
		return nil, err
	}
	for i := range first {
		t.difference[i] -= first[i]
	}
	if t.embeddings, err = openMatrix(m.path, "token_embd.weight", width); err != nil {
		return nil, err
	}
	return t, nil
}

// rows returns the embeddings of all inputs' tokens, or nil where the engine's own will do.
func (t *tokenTypes) rows(inputs [][]runtime.Token) (rows []float32, _ error) {
	if t == nil {
		return nil, nil
	}
	row := make([]float32, len(t.difference))
	for _, input := range inputs {
		inDocument := false
		for _, token := range input {
			if err := t.embeddings.read(int64(token), row); err != nil {
				return nil, err
			}
			for i := 0; inDocument && i < len(row); i++ {
				row[i] += t.difference[i]
			}
			rows = append(rows, row...)
			inDocument = inDocument || token == t.separator
		}
	}
	return rows, nil
}

func (t *tokenTypes) close() {
	if t != nil {
		_ = t.embeddings.file.Close() // it was only read
	}
}

// storedMatrix reads rows from a model's file.
type storedMatrix struct {
	gguf.TensorInfo
	file *os.File
	row  []byte
}

var errNoTensor = errors.New("the file lacks a tensor")

func openMatrix(path, name string, width int) (*storedMatrix, error) {
	for _, part := range gguf.Parts(path) {
		header, err := gguf.Read(part)
		if err != nil {
			return nil, fmt.Errorf("%s %w", part, err)
		}
		if i := slices.IndexFunc(header.Tensors, func(t gguf.TensorInfo) bool { return t.Name == name }); i >= 0 {
			m := &storedMatrix{TensorInfo: header.Tensors[i]}
			m.row = make([]byte, m.Bytes*int64(width)/m.Weights)
			m.file, err = os.Open(part)
			return m, err
		}
	}
	return nil, errNoTensor
}

func (m *storedMatrix) read(row int64, into []float32) error {
	if _, err := m.file.ReadAt(m.row, m.Start+row*int64(len(m.row))); err != nil {
		return err
	}
	if !C.shim_to_floats(C.uint32_t(m.TypeID), unsafe.Pointer(&m.row[0]), (*C.float)(&into[0]), C.int64_t(len(into))) {
		return fmt.Errorf("the engine cannot convert %s from %s", m.Name, m.Type)
	}
	return nil
}
