package grammar

import (
	"slices"
	"strings"
	"unicode/utf8"
)

// TokenKind tells how a token is matched.
type TokenKind uint8

// The kinds of token.
const (
	TextToken    TokenKind = iota // matched by its bytes
	ControlToken                  // allowed in free text, and as a marker
	EndToken                      // allowed where the text is complete
)

// reach is the length, in characters, up to which tokens count as plain and masks heed a limit exactly.
const reach = 32

// Vocabulary is a model's tokens, indexed for masks. It is immutable.
//
// Most tokens are plain: they neither end a string nor start an escape in any style. Inside a string they
// are allowed as a block, and only the others are tried.
type Vocabulary struct {
	pieces []string
	kinds  []TokenKind

	plain, special, controls trie
	plainUpTo                [reach + 1]bitset // by their number of characters
	ends, empty              []int32
	longest                  int
}

// NewVocabulary indexes tokens, and keeps both slices. A token with an empty piece counts as a control token.
func NewVocabulary(pieces []string, kinds []TokenKind) *Vocabulary {
	v := &Vocabulary{pieces: pieces, kinds: kinds}
	for n := range v.plainUpTo {
		v.plainUpTo[n] = newBitset(len(pieces))
	}
	var plain, special, controls []int32
	for i, piece := range pieces {
		token := int32(i)
		v.longest = max(v.longest, len(piece))
		switch n := plainLength(piece); {
		case kinds[i] == EndToken:
			v.ends = append(v.ends, token)
		case piece == "":
			kinds[i] = ControlToken
			v.empty = append(v.empty, token)
		case kinds[i] == ControlToken:
			controls = append(controls, token)
		case n <= reach:
			plain = append(plain, token)
			v.plainUpTo[n].add(token)
		default:
			special = append(special, token)
		}
	}
	for n := range reach {
		v.plainUpTo[n+1].addAll(v.plainUpTo[n])
	}
	v.plain = newTrie(pieces, plain)
	v.special = newTrie(pieces, special)
	v.controls = newTrie(pieces, controls)
	return v
}

func (v *Vocabulary) has(token int32) bool { return token >= 0 && int(token) < len(v.pieces) }

func isPlain(b byte) bool { return b >= ' ' && b != '"' && b != '\'' && b != '\\' && b != '<' }

// plainLength counts the characters of a plain piece, whose last may be unfinished. For any other piece
// it returns more than reach.
func plainLength(piece string) int {
	n := 0
	for ; piece != ""; n++ {
		if !utf8.FullRuneInString(piece) {
			return n + 1
		}
		r, size := utf8.DecodeRuneInString(piece)
		if !isPlain(piece[0]) || r == utf8.RuneError && size == 1 {
			return reach + 1
		}
		piece = piece[size:]
	}
	return n
}

// trie lists its nodes parents first, so that a walk reads memory in order.
type trie []trieNode

type trieNode struct {
	token int32 // that ends here, or -1
	skip  int32 // the first node that is not below this one
	depth int32 // the number of bytes before this one
	b     byte
}

func newTrie(pieces []string, tokens []int32) trie {
	slices.SortFunc(tokens, func(a, b int32) int { return strings.Compare(pieces[a], pieces[b]) })
	var nodes trie
	var path []int32
	leave := func(depth int) {
		for _, i := range path[depth:] {
			nodes[i].skip = int32(len(nodes))
		}
		path = path[:depth]
	}
	for _, token := range tokens {
		// The last byte is never shared, so tokens with the same piece get a node each.
		piece, shared := pieces[token], 0
		for shared < min(len(path), len(piece)-1) && nodes[path[shared]].b == piece[shared] {
			shared++
		}
		leave(shared)
		for depth := shared; depth < len(piece); depth++ {
			path = append(path, int32(len(nodes)))
			nodes = append(nodes, trieNode{token: -1, depth: int32(depth), b: piece[depth]})
		}
		nodes[len(nodes)-1].token = token
	}
	leave(0)
	return nodes
}

type bitset []uint64

func newBitset(size int) bitset { return make(bitset, (size+63)/64) }

func (s bitset) add(i int32) { s[i>>6] |= 1 << (i & 63) }

func (s bitset) addAll(other bitset) {
	for i, word := range other {
		s[i] |= word
	}
}

func (s bitset) isEmpty() bool {
	return !slices.ContainsFunc(s, func(word uint64) bool { return word != 0 })
}

// ControlPieces returns a new list of the control tokens' texts.
func (v *Vocabulary) ControlPieces() []string {
	var pieces []string
	for _, node := range v.controls {
		if node.token >= 0 {
			pieces = append(pieces, v.pieces[node.token])
		}
	}
	return pieces
}
