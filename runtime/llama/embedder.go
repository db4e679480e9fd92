package llama

// #include <stdlib.h>
// #include "shim.h"
import "C"

import (
	"fmt"
	"slices"
	"unsafe"

	"verbatim/internal/vision"
	"verbatim/runtime"
)

// Embedder turns inputs into pooled vectors, or into one score each for a reranking model. Only one
// goroutine may use it at a time.
type Embedder struct {
	session
	width int
	types *tokenTypes // nil unless the model tells a document from its query by type
}

var poolings = map[string]C.enum_llama_pooling_type{
	"mean": C.LLAMA_POOLING_TYPE_MEAN, "cls": C.LLAMA_POOLING_TYPE_CLS, "last": C.LLAMA_POOLING_TYPE_LAST, "rank": C.LLAMA_POOLING_TYPE_RANK,
}

// NewEmbedder makes a context whose batches hold options.Cells tokens: a model that attends both ways must
// see an input whole. Rank asks for scores from a model whose file names no pooling.
func (m *Model) NewEmbedder(options ContextOptions, rank bool) (*Embedder, error) {
	options.BatchSize = options.Cells
	options.PassSize = 0
	options.Slots = min(options.Slots, options.Cells)
	var err error
	if options.FlashAttention, err = m.decideFlash(options, nil); err != nil {
		return nil, err
	}
	m.tryKernels(options, true)
	params, err := m.contextParams(options)
	if err != nil {
		return nil, err
	}
	params.embeddings = true
	if pooling, chosen := poolings[options.Pooling]; chosen {
		params.pooling_type = pooling
	}
	session, err := m.newSession(params)
	if err == nil && C.llama_pooling_type(session.handle) == C.LLAMA_POOLING_TYPE_NONE {
		session.Close()
		params.pooling_type = C.LLAMA_POOLING_TYPE_MEAN
		if rank {
			params.pooling_type = C.LLAMA_POOLING_TYPE_RANK
		}
		session, err = m.newSession(params)
	}
	if err != nil {
		return nil, err
	}
	e := &Embedder{session: session, width: int(C.compat_embedding_width(m.handle))}
	ranks := C.llama_pooling_type(session.handle) == C.LLAMA_POOLING_TYPE_RANK
	if ranks {
		e.width = 1
	}
	if m.options.DryRun {
		return e, nil
	}
	if ranks {
		e.types, err = m.openTokenTypes()
	}
	if err == nil {
		_, err = e.Embed([][]runtime.Token{{0}}) // as in NewContext
	}
	if err != nil {
		e.Close()
		return nil, fmt.Errorf("the model loads, but does not run: %w", err)
	}
	return e, nil
}

// Close frees the context.
func (e *Embedder) Close() {
	e.types.close()
	e.session.Close()
}

// Width is the length of each vector.
func (e *Embedder) Width() int { return e.width }

// Embed returns the vectors of the first inputs: as many as fit one batch. No input may be empty.
func (e *Embedder) Embed(inputs [][]runtime.Token) ([][]float32, error) {
	// Attention is quadratic in the whole batch, so short inputs are joined only up to this many tokens.
	const joined = 256
	var batch []runtime.Input
	count := 0
	for ; count < min(len(inputs), e.slots) && (count == 0 || len(batch)+len(inputs[count]) <= min(joined, len(e.batch))); count++ {
		for position, token := range inputs[count] {
			batch = append(batch, runtime.Input{Token: token, Slot: count, Position: position, Logits: true})
		}
	}
	if memory := C.llama_get_memory(e.handle); memory != nil {
		for slot := range e.slots {
			C.llama_memory_seq_rm(memory, C.int32_t(slot), 0, -1)
		}
	}
	rows, err := e.types.rows(inputs[:count])
	if err == nil {
		err = e.decode(batch, vision.Rows{Values: rows})
	}
	if err != nil {
		return nil, err
	}
	vectors := make([][]float32, count)
	for slot := range vectors {
		vector := C.llama_get_embeddings_seq(e.handle, C.int32_t(slot))
		if vector == nil {
			return nil, failure("the model gave no embedding")
		}
		vectors[slot] = slices.Clone(unsafe.Slice((*float32)(vector), e.width))
	}
	return vectors, nil
}

// RerankTemplate returns the text in which a reranking model wants {query} and {document}, if it has one.
func (m *Model) RerankTemplate() string {
	name := C.CString("rerank")
	defer C.free(unsafe.Pointer(name))
	return C.GoString(C.llama_model_chat_template(m.handle, name))
}
