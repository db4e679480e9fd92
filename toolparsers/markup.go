package toolparsers

import (
	"regexp"
	"slices"
	"strings"
)

// Markup is the text that a template writes around what it is given. It is compared in whole pieces, so that
// <call> and <calls> have nothing in common.

const (
	markerShape = `<[^<>\[\]\s][^<>\[\]\n]{0,48}>|\[/?[A-Z][A-Z_ ]{1,48}\]|\[/?[a-z][a-z_]{1,48}\]|` +
		`[⟦⟪⟨«‹【〖〔《〈][/\w:. -]{1,48}[⟧⟫⟩»›】〗〕》〉]|@@[/\w:.-]{1,48}@@|%%[/\w:.-]{1,48}%%|\$\$[/\w:.-]{1,48}\$\$|§[/\w:.-]{1,48}§`
	placeholderShape = `\{(?:name|arguments|index|id|label|key|value)\}`
)

var (
	marker      = regexp.MustCompile(`^(?:` + markerShape + `)$`)
	placeholder = regexp.MustCompile(placeholderShape)
	atom        = regexp.MustCompile(`(?s)` + placeholderShape + `|` + markerShape + `|[\pL\pN_]+|.`)
	// unusualText matches what prose hardly holds.
	unusualText = regexp.MustCompile(`<\S\S|\S\S>$|\[/?[A-Z_]{2}|\[/|\[\[|[^\pL\pN\x00-\x7f]|@@|%%|\$\$`)
)

// pieces is a text, cut up.
type pieces []string

func (p pieces) String() string { return strings.Join(p, "") }

// atoms cuts text into placeholders, markers, words and single characters.
func atoms(text string) pieces { return atom.FindAllString(text, -1) }

// chunks cuts text where a model might put white space: at white space, between tags, and around the
// punctuation of JSON. White space is a chunk too.
func chunks(text string) (cut pieces) {
	all := atoms(text)
	for i, a := range all {
		if i == 0 || isBlank(a) != isBlank(all[i-1]) || !isBlank(a) && parted(all[:i], all[i:]) {
			cut = append(cut, a)
		} else {
			cut[len(cut)-1] += a
		}
	}
	return cut
}

func parted(before, after pieces) bool {
	left, right := before[len(before)-1], after[0]
	isOneOf := func(a, characters string) bool { return len(a) == 1 && strings.Contains(characters, a) }
	opensArray := right == "[" && (len(after) == 1 || isOneOf(after[1], "{"+spaces))
	opensTag := right == "<" && !isOneOf(left, `<"'|[]`) // whose end lies beyond this markup
	return opensTag || strings.HasSuffix(left, ">") && right[0] == '<' || marker.MatchString(left) && marker.MatchString(right) ||
		isOneOf(left, "{},") || isOneOf(right, "{},") || opensArray ||
		left == "]" && right == "`" || isOneOf(left, "])`") && marker.MatchString(right)
}

func isBlank(text string) bool { return strings.Trim(text, spaces) == "" }

func trim(text string) string { return strings.Trim(text, spaces) }

func leadingSpace(text string) string { return text[:len(text)-len(strings.TrimLeft(text, spaces))] }

func trailingSpace(text string) string { return text[len(strings.TrimRight(text, spaces)):] }

// isMarked tells whether prose is unlikely to hold the text.
func isMarked(text string) bool {
	text = placeholder.ReplaceAllString(text, "")
	return len(text) >= 2 && trim(text) != ">>>" && unusualText.MatchString(trim(text))
}

// sharedStart returns the pieces with which both begin.
func sharedStart(a, b pieces) string {
	n := 0
	for n < min(len(a), len(b)) && a[n] == b[n] {
		n++
	}
	return a[:n].String()
}

// sharedEnd returns the pieces with which both end.
func sharedEnd(a, b pieces) string {
	n := 0
	for n < min(len(a), len(b)) && a[len(a)-1-n] == b[len(b)-1-n] {
		n++
	}
	return a[len(a)-n:].String()
}

// solid returns the chunks of a text that are not white space.
func solid(text string) pieces { return slices.DeleteFunc(chunks(text), isBlank) }

// wordsOf returns the pattern that reads markup in any layout. Its placeholders are those of Syntax.
func wordsOf(markup string) (p pattern) {
	for _, chunk := range solid(laidOut(markup)) {
		start := len(p)
		for chunk != "" {
			at := placeholder.FindStringIndex(chunk)
			if at == nil {
				p = append(p, word{text: chunk})
				break
			}
			p = append(p, exactly(chunk[:at[0]])...)
			p = append(p, word{kind: placeholderKinds[chunk[at[0]:at[1]]]})
			chunk = chunk[at[1]:]
		}
		for i := start + 1; i < len(p); i++ { // white space in quotes is a part of the name
			p[i].glued = strings.HasSuffix(p[i-1].text, `"`) || strings.HasPrefix(p[i].text, `"`)
		}
	}
	return p
}

var placeholderKinds = map[string]wordKind{"{name}": nameWord, "{key}": keyWord, "{id}": anyWord, "{label}": anyWord, "{index}": anyWord}

// anyOf returns the pattern that reads those chunks of markup that are there.
func anyOf(markup string) (p pattern) {
	for _, chunk := range solid(laidOut(markup)) {
		p = append(p, optional(wordsOf(chunk)))
	}
	return p
}

// anyLayout returns the Syntax pattern of what wordsOf reads.
func anyLayout(markup string) string {
	cut := solid(laidOut(markup))
	for i, chunk := range cut {
		if !strings.Contains(chunk, `"`) && placeholder.MatchString(chunk) {
			cut[i] = strings.TrimSuffix(strings.TrimPrefix(placeholder.ReplaceAllString(chunk, "{_}$0{_}"), "{_}"), "{_}")
		}
	}
	return strings.Join(cut, "{_}")
}

// laidOut returns a pattern with its optional white space as the family usually writes it.
func laidOut(pattern string) string {
	return strings.ReplaceAll(usualSpace.ReplaceAllString(pattern, "$1"), "{_}", "")
}
