package llama

// #include <stdlib.h>
// #include "shim.h"
import "C"

import (
	"errors"
	"unsafe"

	"verbatim/internal/vocab"
)

// ModelOptions say how a model is loaded.
type ModelOptions struct {
	// ControlTokens are the tokens that the file types as control. The engine retypes some.
	ControlTokens  []int32
	VocabularyOnly bool
	// Map leaves the weights in the page cache instead of reading them into memory of the process.
	Map bool
}

// Model is a loaded model. It is safe for concurrent use.
type Model struct {
	handle     *C.struct_llama_model
	vocabulary *vocab.Vocabulary
}

// Load loads a GGUF file, or the parts of which it is the first.
func Load(path string, options ModelOptions) (*Model, error) {
	initialize()
	params := C.llama_model_default_params()
	params.vocab_only = C.bool(options.VocabularyOnly)
	params.use_mmap = C.bool(options.Map)
	cPath := C.CString(path)
	defer C.free(unsafe.Pointer(cPath))
	m := &Model{handle: C.shim_load_model(cPath, params)}
	if m.handle == nil {
		return nil, failure("the engine cannot load " + path)
	}
	var err error
	if m.vocabulary, err = readVocabulary(C.llama_model_get_vocab(m.handle), options.ControlTokens); err != nil {
		m.Close()
		return nil, err
	}
	return m, nil
}

// Vocabulary returns the model's tokenizer, which works until Close.
func (m *Model) Vocabulary() *vocab.Vocabulary { return m.vocabulary }

// Close frees the model. Its contexts must be closed first.
func (m *Model) Close() { C.llama_model_free(m.handle) }

func (m *Model) checkGenerative() error {
	if C.llama_model_has_encoder(m.handle) || C.llama_model_is_diffusion(m.handle) {
		return errors.New("encoder-decoder and diffusion models are not supported")
	}
	return nil
}
