// Package tokenizer turns a model's tokens into text without losing or breaking a character.
package tokenizer

// Token is an index into a vocabulary.
type Token = int32

// Vocabulary is a model's tokenizer. It is safe for concurrent use.
type Vocabulary interface {
	// Size is the number of tokens.
	Size() int
	// Piece returns a token's raw bytes, which need not be whole characters. Control tokens are spelled out.
	Piece(Token) string
	// IsControl reports whether the model's file types the token as a control token.
	IsControl(Token) bool
	// IsEnd reports whether the token ends generation.
	IsEnd(Token) bool
	// Encode tokenizes plain text: a control token spelled in it stays text, and no token is added.
	Encode(text string) ([]Token, error)
}
