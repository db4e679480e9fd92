package chat

import (
	"cmp"
	"context"
	"strings"

	"verbatim/tokenizer"
)

// MaxTokenizeBytes bounds the text of Tokenize, which has no context to bound it.
const MaxTokenizeBytes = 4 << 20

// Tokenize returns the tokens of a text. If markup, control tokens spelled in it count. If enclose, the tokens
// that the model wants around an input are added.
func (s *Service) Tokenize(ctx context.Context, text string, markup, enclose bool) (tokens []Token, _ error) {
	vocabulary := s.config.Vocabulary
	if len(text) > MaxTokenizeBytes {
		return nil, Invalidf("content", "%d bytes are more than the limit of %d", len(text), MaxTokenizeBytes)
	}
	encode := vocabulary.Encode
	if markup {
		encode = func(text string) ([]Token, error) { return vocabulary.EncodeMarkup(text, nil) }
	}
	err := s.account.prepareAside(ctx, func() (err error) {
		tokens, err = s.tokensOf("content", Input{Text: text}, encode)
		return cmp.Or(err, s.account.newHolding(ctx).add(4*cap(tokens)))
	})
	if enclose {
		tokens = vocabulary.Enclose(tokens)
	}
	return tokens, err
}

// Detokenize undoes Tokenize.
func (s *Service) Detokenize(ctx context.Context, tokens []Token) (text string, _ error) {
	if err := s.checkTokens("tokens", tokens); err != nil {
		return "", err
	}
	size := 0
	for _, token := range tokens {
		size += len(s.Piece(token))
	}
	err := s.account.prepareAside(ctx, func() error {
		err := s.account.newHolding(ctx).add(2 * size)
		if err == nil {
			text = s.text(tokens)
		}
		return err
	})
	return text, err
}

// Piece returns the raw bytes of a token that Tokenize gave.
func (s *Service) Piece(token Token) string { return s.config.Vocabulary.Piece(token) }

func (s *Service) text(tokens []Token) string {
	var characters tokenizer.Stream
	return characters.Feed(strings.Join(s.config.Vocabulary.Spell(tokens), ""))
}

func (s *Service) tokensOf(field string, input Input, encode func(string) ([]Token, error)) ([]Token, error) {
	if input.Tokens != nil {
		return input.Tokens, s.checkTokens(field, input.Tokens)
	}
	tokens, err := encode(input.Text)
	if err != nil {
		return nil, Invalidf(field, "%v", err)
	}
	return tokens, nil
}

func (s *Service) checkTokens(field string, tokens []Token) error {
	for _, token := range tokens {
		if !s.config.Vocabulary.Has(token) {
			return Invalidf(field, "token %d is not in the vocabulary, which has %d", token, s.config.Vocabulary.Size())
		}
	}
	return nil
}
