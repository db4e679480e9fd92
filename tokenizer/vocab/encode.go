package vocab

import (
	"iter"
	"slices"
	"strings"
	"unicode/utf8"
)

const blanks = " \t\n\v\f\r"

// Controls yields each offset of text at which a control token is spelled.
func (v *Vocabulary) Controls(text string) iter.Seq[int] { return v.controls.starts(text) }

// ControlAt returns the control token with which text begins, or None.
func (v *Vocabulary) ControlAt(text string) Token {
	token, _ := v.controls.match(text)
	return token
}

// Encode tokenizes plain text: a control token spelled in it stays text.
func (v *Vocabulary) Encode(text string) ([]Token, error) { return v.appendPlain(nil, text) }

// EncodeMarkup tokenizes text whose control tokens count. Each stretch between them passes through reveal,
// if that is not nil, and is then plain text.
func (v *Vocabulary) EncodeMarkup(text string, reveal func(string) string) ([]Token, error) {
	return v.appendAround(nil, text, &v.controls, func(tokens []Token, stretch string) ([]Token, error) {
		if reveal != nil {
			stretch = reveal(stretch)
		}
		return v.appendPlain(tokens, stretch)
	})
}

// EncodeContinuation tokenizes markup that follows other text directly, so that no space is added before it.
func (v *Vocabulary) EncodeContinuation(text string) ([]Token, error) {
	return v.withoutAddedSpace(text, func(text string) ([]Token, error) { return v.EncodeMarkup(text, nil) })
}

// appendPlain matches user-defined tokens here, because the engine takes quadratic time over many of them.
func (v *Vocabulary) appendPlain(tokens []Token, text string) ([]Token, error) {
	return v.appendAround(tokens, strings.ToValidUTF8(text, "\uFFFD"), &v.userDefined, v.appendOrdinary)
}

// appendAround appends the special tokens in text, and what appendStretch makes of the text around them.
func (v *Vocabulary) appendAround(tokens []Token, text string, specials *index, appendStretch func([]Token, string) ([]Token, error)) ([]Token, error) {
	for text != "" {
		before, special, after := specials.cut(text)
		if special != None && v.is(special, StripsLeft) {
			before = strings.TrimRight(before, blanks)
		}
		var err error
		tokens, err = appendStretch(tokens, before)
		if err != nil || special == None {
			return tokens, err
		}
		tokens = append(tokens, special)
		text = after
		if v.is(special, StripsRight) {
			text = strings.TrimLeft(text, blanks)
		}
	}
	return tokens, nil
}

func (v *Vocabulary) appendOrdinary(tokens []Token, text string) ([]Token, error) {
	for first := true; text != ""; first = false {
		piece := text[:v.pieceLength(text)]
		text = text[len(piece):]
		var more []Token
		var err error
		if first {
			more, err = v.source.Tokenize(piece)
		} else {
			more, err = v.withoutAddedSpace(piece, v.source.Tokenize)
		}
		if err != nil {
			return nil, err
		}
		tokens = append(tokens, more...)
	}
	return tokens, nil
}

// pieceLength returns how much of text the engine may see at once. A retyped control token is cut in two,
// which is the only way to keep the engine from matching it.
func (v *Vocabulary) pieceLength(text string) int {
	for at := range v.retyped.starts(text[:min(len(text), 2*maxPiece)]) {
		_, size := utf8.DecodeRuneInString(text[at:])
		text = text[:at+size]
		break
	}
	if v.source.UsesRegex {
		return regexPieceLength(text)
	}
	return wordPieceLength(text)
}

// withoutAddedSpace tokenizes text behind a line break, which merges with little, and takes that off again.
func (v *Vocabulary) withoutAddedSpace(text string, encode func(string) ([]Token, error)) ([]Token, error) {
	if v.addsSpace {
		lead, _ := encode("\n")
		if tokens, err := encode("\n" + text); err == nil && len(tokens) >= len(lead) && slices.Equal(tokens[:len(lead)], lead) {
			return tokens[len(lead):], nil
		}
	}
	return encode(text)
}

// Exceeds reports whether texts hold clearly more than limit tokens, and if so about how many. It tokenizes
// little more than the limit, so that a huge prompt is refused quickly.
func (v *Vocabulary) Exceeds(limit int, texts ...string) (estimate int, exceeds bool) {
	const slice = 8 << 10
	total := 0
	for _, text := range texts {
		total += len(text)
	}
	if total <= 8*limit { // too little to be slow
		return 0, false
	}
	count, seen := 0, 0
	for _, text := range texts {
		for text != "" {
			size := runeBoundary(text, slice)
			tokens, _ := v.EncodeMarkup(text[:size], nil) // an error shows when the prompt is tokenized
			count += len(tokens)
			seen += size
			text = text[size:]
			if count > limit+limit/4+slice/64 { // the margin covers the tokens that the cuts add
				return int(int64(count) * int64(total) / int64(seen)), true
			}
		}
	}
	return 0, false
}
