package grammar

import (
	"encoding/binary"
	"errors"
	"fmt"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
	"unicode"
)

const (
	maxPatternBytes = 8 << 10
	// ecmaSpaces is what \s means in JSON Schema's dialect.
	ecmaSpaces = `\t-\r \x{a0}\x{1680}\x{2000}-\x{200a}\x{2028}\x{2029}\x{202f}\x{205f}\x{3000}\x{feff}`
)

var (
	errTooComplex   = errors.New("it is too complex")
	foldsWideRanges = regexp.MustCompile(`(?s)\(\?[a-zU]*i.*-(?:\\x\{|[^[:ascii:]])`)
	unicodeEscape   = regexp.MustCompile(`^\\u(?:([[:xdigit:]]{4})|\{([[:xdigit:]]{1,6})\})`)
)

// compilePattern returns the strings in which a regular expression finds a match. Of lookarounds it knows
// only lookaheads right after a leading ^, which is where Zod and Pydantic put them.
func compilePattern(b *budget, pattern string) (*dfa, error) {
	if len(pattern) > maxPatternBytes {
		return nil, errTooComplex
	}
	pattern, closers, branches := translate(pattern)
	allowed := anyString
	if !branches && strings.HasPrefix(pattern, "^") {
		at := 1
		for closers[at] > 0 && (strings.HasPrefix(pattern[at:], "(?=") || strings.HasPrefix(pattern[at:], "(?!")) {
			ahead, err := determinize(b, "^(?:"+pattern[at+3:closers[at]]+")")
			if err != nil {
				return nil, err
			}
			allowed = filter(b, allowed, ahead, pattern[at+2] == '=')
			if allowed == nil {
				return nil, errTooComplex
			}
			at = closers[at] + 1
		}
		if at > 1 && strings.IndexAny(pattern[at:], "?*+{") == 0 {
			return nil, errors.New("a lookahead is repeated")
		}
		pattern = "^" + pattern[at:]
	}
	matches, err := determinize(b, pattern)
	if err != nil {
		return nil, err
	}
	allowed = intersect(b, allowed, matches)
	if allowed == nil {
		return nil, errTooComplex
	}
	return allowed, nil
}

// translate rewrites an ECMAScript pattern in Go's syntax. It also returns where each group of the result
// closes, by where it opens, and whether there are alternatives outside all groups.
func translate(pattern string) (translated string, closers map[int]int, branches bool) {
	var out strings.Builder
	var open []int
	closers = map[int]int{}
	for inClass := false; pattern != ""; {
		piece := pattern[:1]
		size := 1
		switch c := pattern[0]; {
		case c == '\\':
			piece, size = translateEscape(pattern, inClass)
		case inClass:
			inClass = c != ']'
		case strings.HasPrefix(pattern, "[^]"):
			piece, size = `(?s:.)`, 3
		case c == '[':
			inClass = true
		case c == '.':
			piece = `[^\n\r\x{2028}\x{2029}]`
		case c == '(':
			open = append(open, out.Len())
		case c == ')' && len(open) > 0:
			closers[open[len(open)-1]] = out.Len()
			open = open[:len(open)-1]
		case c == '|' && len(open) == 0:
			branches = true
		}
		out.WriteString(piece)
		pattern = pattern[size:]
	}
	return out.String(), closers, branches
}

func translateEscape(pattern string, inClass bool) (piece string, size int) {
	if m := unicodeEscape.FindStringSubmatch(pattern); m != nil {
		return `\x{` + m[1] + m[2] + `}`, len(m[0])
	}
	piece = pattern[:min(2, len(pattern))]
	switch {
	case piece == `\s` && inClass:
		return ecmaSpaces + `\s`, 2 // ends in a class, so that a hyphen after it stays a hyphen
	case piece == `\s`:
		return "[" + ecmaSpaces + "]", 2
	case piece == `\S` && !inClass:
		return "[^" + ecmaSpaces + "]", 2
	}
	return piece, len(piece)
}

func compileProgram(b *budget, pattern string) (*syntax.Prog, error) {
	b.spend(len(pattern) + 200*strings.Count(strings.ToLower(pattern), `\p`))
	if foldsWideRanges.MatchString(pattern) { // the parser folds a range character by character
		b.spend(20_000 * strings.Count(pattern, "-"))
	}
	re, err := syntax.Parse(pattern, syntax.Perl)
	if err != nil {
		if bad, ok := errors.AsType[*syntax.Error](err); ok {
			return nil, fmt.Errorf("%s: %.40q", bad.Code, bad.Expr)
		}
		return nil, err
	}
	size := unrolledSize(re)
	if size > maxStates {
		return nil, errTooComplex
	}
	b.spend(size)
	skip := &syntax.Regexp{Op: syntax.OpStar, Sub: []*syntax.Regexp{{Op: syntax.OpAnyChar}}}
	prog, err := syntax.Compile((&syntax.Regexp{Op: syntax.OpConcat, Sub: []*syntax.Regexp{skip, re}}).Simplify())
	if err != nil {
		return nil, err
	}
	for _, inst := range prog.Inst {
		if inst.Op == syntax.InstEmptyWidth && syntax.EmptyOp(inst.Arg)&^(syntax.EmptyBeginText|syntax.EmptyEndText) != 0 {
			return nil, errors.New("word and line boundaries are not supported")
		}
	}
	return prog, nil
}

func unrolledSize(re *syntax.Regexp) int {
	size := 1
	if re.Op == syntax.OpLiteral {
		size = len(re.Rune)
	}
	for _, sub := range re.Sub {
		size += unrolledSize(sub)
	}
	return min(size*max(1, re.Min, re.Max), maxStates+1)
}

// determinize runs the subset construction. A key lists instructions, two bytes each; two keys are special.
func determinize(b *budget, pattern string) (*dfa, error) {
	const start, matched = "^", "$"
	prog, err := compileProgram(b, pattern)
	if err != nil {
		return nil, err
	}
	d := explore(b, maxStates, start, func(key string, add func(span, string)) bool {
		var threads []uint32
		var context syntax.EmptyOp
		if key == start {
			threads = []uint32{uint32(prog.Start)}
			context = syntax.EmptyBeginText
		}
		for i := 0; i+1 < len(key); i += 2 {
			threads = append(threads, uint32(key[i])<<8|uint32(key[i+1]))
		}
		readers, found := closure(b, prog, threads, context)
		if found || key == matched {
			add(anyRune, matched)
			return true
		}
		cuts := boundaries(readers)
		b.spend(len(cuts) * (1 + len(readers)/4))
		for i, lo := range cuts[:len(cuts)-1] {
			add(span{lo, cuts[i+1] - 1}, threadsAfter(readers, lo))
		}
		_, found = closure(b, prog, threads, context|syntax.EmptyEndText)
		return found
	})
	if d == nil {
		return nil, errTooComplex
	}
	return d, nil
}

// closure returns the instructions that read a character next, and whether a match is reached first.
func closure(b *budget, prog *syntax.Prog, threads []uint32, context syntax.EmptyOp) (readers []*syntax.Inst, found bool) {
	seen := map[uint32]bool{}
	for todo := slices.Clone(threads); len(todo) > 0; {
		pc := todo[len(todo)-1]
		todo = todo[:len(todo)-1]
		if seen[pc] {
			continue
		}
		seen[pc] = true
		switch inst := &prog.Inst[pc]; inst.Op {
		case syntax.InstMatch:
			found = true
		case syntax.InstFail:
		case syntax.InstAlt, syntax.InstAltMatch:
			todo = append(todo, inst.Out, inst.Arg)
		case syntax.InstCapture, syntax.InstNop:
			todo = append(todo, inst.Out)
		case syntax.InstEmptyWidth:
			if syntax.EmptyOp(inst.Arg)&^context == 0 {
				todo = append(todo, inst.Out)
			}
		default:
			readers = append(readers, inst)
			b.spend(len(inst.Rune) / 4)
		}
	}
	b.spend(len(seen))
	return readers, found
}

// boundaries cuts the characters into spans that no reader tells apart.
func boundaries(readers []*syntax.Inst) []rune {
	cuts := []rune{0, unicode.MaxRune + 1}
	for _, inst := range readers {
		if len(inst.Rune) == 1 { // a literal, perhaps of either case
			r := inst.Rune[0]
			cuts = append(cuts, r, r+1)
			for other := unicode.SimpleFold(r); other != r; other = unicode.SimpleFold(other) {
				cuts = append(cuts, other, other+1)
			}
		}
		for i := 0; i+1 < len(inst.Rune); i += 2 {
			cuts = append(cuts, inst.Rune[i], inst.Rune[i+1]+1)
		}
	}
	slices.Sort(cuts)
	return slices.Compact(cuts)
}

func threadsAfter(readers []*syntax.Inst, r rune) string {
	var threads []uint16 // unrolledSize keeps a program below 65,536 instructions
	for _, inst := range readers {
		if inst.MatchRune(r) {
			threads = append(threads, uint16(inst.Out))
		}
	}
	slices.Sort(threads)
	var key []byte
	for _, pc := range slices.Compact(threads) {
		key = binary.BigEndian.AppendUint16(key, pc)
	}
	return string(key)
}
