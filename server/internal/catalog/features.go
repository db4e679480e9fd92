package catalog

import (
	"errors"
	"slices"

	"verbatim/internal/chat"
	"verbatim/internal/gguf"
	"verbatim/models"
	"verbatim/tokenizer/vocab"
)

// Features asks the model's template and vocabulary, and needs no engine: clients ask this of every model in a list.
func (e *Entry) Features() (chat.Features, error) {
	header := e.Header()
	if header.Fault != nil {
		return chat.Features{}, header.Fault
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.features == nil {
		service, err := e.WithoutEngine(header.Info)
		if err != nil {
			return chat.Features{}, err
		}
		e.features = new(service.Features())
	}
	return *e.features, nil
}

// WithoutEngine returns a service that knows the model's template and special tokens, but cannot run it.
func (e *Entry) WithoutEngine(info *models.Info) (*chat.Service, error) {
	settings, err := e.Settings.Service(info)
	if err != nil {
		return nil, err
	}
	file, err := gguf.Read(info.Files[0])
	if err != nil {
		return nil, err
	}
	settings.Vocabulary = specialTokens(file.Metadata)
	return chat.New(settings)
}

// fillPrefixes are the spellings by which the engine finds a model's first fill-in-the-middle token.
var fillPrefixes = []string{"<|fim_prefix|>", "<fim-prefix>", "<fim_prefix>", "<｜fim▁begin｜>", "<PRE>", "▁<PRE>", "<|code_prefix|>"}

// specialTokens returns a vocabulary that knows a file's special tokens, but cannot tokenize.
func specialTokens(meta gguf.Metadata) *vocab.Vocabulary {
	pieces := meta["tokenizer.ggml.tokens"].Strings()
	role := func(name string) vocab.Token {
		if id, set := meta.Int("tokenizer.ggml." + name + "_token_id"); set && id >= 0 && id < int64(len(pieces)) {
			return vocab.Token(id)
		}
		return vocab.None
	}
	spelled := slices.IndexFunc(pieces, func(piece string) bool { return slices.Contains(fillPrefixes, piece) })
	source := vocab.Source{
		Roles:    vocab.Roles{BOS: role("bos"), EOS: role("eos"), FillPrefix: max(role("fim_pre"), role("prefix"), vocab.Token(spelled))},
		Pieces:   pieces,
		Traits:   make([]vocab.Traits, len(pieces)),
		Tokenize: func(string) ([]vocab.Token, error) { return nil, errors.ErrUnsupported },
	}
	for token, kind := range meta["tokenizer.ggml.token_type"].EachInt {
		if token < len(pieces) && (kind == gguf.TokenControl || kind == gguf.TokenUserDefined) {
			source.Traits[token] = vocab.Control
		}
	}
	for _, end := range []vocab.Token{role("eos"), role("eot"), role("eom")} {
		if end != vocab.None {
			source.Traits[end] |= vocab.End
		}
	}
	return vocab.New(source)
}
