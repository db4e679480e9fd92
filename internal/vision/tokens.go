package vision

import (
	"crypto/sha256"
	"encoding/binary"
	"math/rand/v2"
)

// A tile stands in a prompt as one negative token for each of its embeddings. Together they spell a hash of the
// picture, so every tier of the prefix cache tells pictures apart without knowing of them. Cache files hold these
// tokens, so their meaning must not change.
const (
	isTile    = -1 << 31
	continues = 1 << 29 // it is not its tile's first
	lags      = 1 << 28 // it takes a cell but no position: under M-RoPE a tile spans only its longer side
	hashBits  = 1<<28 - 1
	// minTokens spell 128 bits.
	minTokens = 5
)

// AppendTokens appends those of a picture's tile of some index.
func AppendTokens(tokens []int32, key Key, index int, tile *Tile) []int32 {
	hash := rand.NewChaCha8(sha256.Sum256(binary.LittleEndian.AppendUint32(key[:], uint32(index))))
	for i := range tile.Count {
		token := isTile | int32(hash.Uint64()&hashBits)
		if i > 0 {
			token |= continues
		}
		if i >= tile.Span {
			token |= lags
		}
		tokens = append(tokens, token)
	}
	return tokens
}

// IsTile tells a tile's token from one of the vocabulary.
func IsTile(token int32) bool { return token < 0 }

// IsInside reports whether a cut of tokens at a length would part a tile.
func IsInside(tokens []int32, length int) bool {
	return length < len(tokens) && IsTile(tokens[length]) && tokens[length]&continues != 0
}

// WholeTiles rounds the length of a prefix that two sequences share down, until it parts no tile of either.
func WholeTiles(a, b []int32, length int) int {
	for length > 0 && (IsInside(a, length) || IsInside(b, length)) {
		length--
	}
	return length
}

// Lag returns how many fewer positions than cells some tokens take.
func Lag(tokens []int32) (lag int) {
	for _, token := range tokens {
		if IsTile(token) && token&lags != 0 {
			lag++
		}
	}
	return lag
}
