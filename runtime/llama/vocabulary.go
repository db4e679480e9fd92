package llama

// #include "shim.h"
import "C"

import (
	"errors"
	"strings"
	"unicode"
	"unsafe"

	"golang.org/x/text/unicode/norm"

	"verbatim/tokenizer/vocab"
)

func (m *Model) readVocabulary(controlTokens []int32) (*vocab.Vocabulary, error) {
	handle := C.llama_model_get_vocab(m.handle)
	kind := C.llama_vocab_type(handle)
	if kind == C.LLAMA_VOCAB_TYPE_NONE {
		return nil, errors.New("the model has no tokenizer")
	}
	size := int(C.llama_vocab_n_tokens(handle))
	source := vocab.Source{
		Roles:     readRoles(handle, size),
		Pieces:    make([]string, size),
		Traits:    make([]vocab.Traits, size),
		Tokenize:  m.tokenize,
		UsesRegex: kind == C.LLAMA_VOCAB_TYPE_BPE,
	}
	buffer := make([]byte, 256)
	for token := range size {
		length := piece(handle, token, buffer)
		if length == C.SHIM_FAILED {
			return nil, failure("the model's vocabulary is corrupt")
		}
		if length < 0 {
			buffer = make([]byte, -length)
			length = piece(handle, token, buffer)
		}
		source.Pieces[token] = string(buffer[:length])
		source.Traits[token] = readTraits(handle, token)
	}
	for _, token := range controlTokens {
		if int(token) < size {
			source.Traits[token] |= vocab.Control
		}
	}
	return vocab.New(source), nil
}

// withoutAccents normalizes as uncased BERT does. The engine keeps only the first character of a decomposition,
// which loses most of each Hangul syllable, and does not drop marks that stand alone.
func withoutAccents(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.Is(unicode.Mn, r) {
			return -1
		}
		return r
	}, norm.NFD.String(text))
}

func piece(handle *C.struct_llama_vocab, token int, buffer []byte) C.int32_t {
	return C.shim_piece(handle, C.int32_t(token), (*C.char)(unsafe.Pointer(&buffer[0])), C.int32_t(len(buffer)))
}

func readTraits(handle *C.struct_llama_vocab, token int) (traits vocab.Traits) {
	attributes := C.llama_vocab_get_attr(handle, C.int32_t(token))
	set := func(trait vocab.Traits, has bool) {
		if has {
			traits |= trait
		}
	}
	set(vocab.Control, attributes&(C.LLAMA_TOKEN_ATTR_CONTROL|C.LLAMA_TOKEN_ATTR_UNKNOWN) != 0)
	set(vocab.UserDefined, traits == 0 && attributes&C.LLAMA_TOKEN_ATTR_USER_DEFINED != 0)
	set(vocab.StripsLeft, attributes&C.LLAMA_TOKEN_ATTR_LSTRIP != 0)
	set(vocab.StripsRight, attributes&C.LLAMA_TOKEN_ATTR_RSTRIP != 0)
	set(vocab.End, bool(C.llama_vocab_is_eog(handle, C.int32_t(token))))
	return traits
}

func readRoles(handle *C.struct_llama_vocab, size int) vocab.Roles {
	checked := func(token C.int32_t) vocab.Token {
		if token < 0 || int(token) >= size {
			return vocab.None
		}
		return vocab.Token(token)
	}
	roles := vocab.Roles{
		BOS:        checked(C.llama_vocab_bos(handle)),
		EOS:        checked(C.llama_vocab_eos(handle)),
		Separator:  checked(C.llama_vocab_sep(handle)),
		FillPrefix: checked(C.llama_vocab_fim_pre(handle)),
		FillSuffix: checked(C.llama_vocab_fim_suf(handle)),
		FillGap:    checked(C.llama_vocab_fim_mid(handle)),
	}
	// WordPiece inputs are always enclosed, whatever the file says.
	wordPiece := C.llama_vocab_type(handle) == C.LLAMA_VOCAB_TYPE_WPM
	roles.AddBOS = roles.BOS != vocab.None && (wordPiece || bool(C.llama_vocab_get_add_bos(handle)))
	roles.AddEOS = roles.EOS != vocab.None && bool(C.llama_vocab_get_add_eos(handle))
	roles.AddSeparator = roles.Separator != vocab.None && wordPiece
	return roles
}

func (m *Model) tokenize(text string) ([]vocab.Token, error) {
	handle := C.llama_model_get_vocab(m.handle)
	if C.llama_vocab_type(handle) == C.LLAMA_VOCAB_TYPE_WPM {
		text = withoutAccents(text)
	}
	for capacity := len(text) + 4; ; {
		tokens := make([]vocab.Token, capacity)
		count := C.shim_tokenize(handle, (*C.char)(unsafe.Pointer(unsafe.StringData(text))), C.int32_t(len(text)),
			(*C.int32_t)(&tokens[0]), C.int32_t(capacity))
		switch {
		case count == C.SHIM_FAILED:
			return nil, failure("the model's tokenizer cannot represent the text")
		case count >= 0:
			return tokens[:count], nil
		}
		capacity = int(-count)
	}
}
