package grammar

import (
	"slices"
	"strings"
)

// taggedValue matches an argument's value and the tag after it.
func (b *builder) taggedValue(n *node) Rule {
	// A reader may take the tag for the end without the white space around it.
	raw := quoting{close: b.style.afterValue, spelling: spelling{ban: strings.TrimSpace(b.style.afterValue)}}
	var options []Rule
	for _, s := range n.shapes {
		// Templates write an argument with Python's str, so its constants are Python's.
		for _, rule := range append(keywords(s, pythonKeywords), b.unquoted(s)...) {
			options = append(options, Sequence(rule, Literal(raw.close)))
		}
		if s.types&stringType == 0 {
			continue
		}
		if texts := b.unmistakable(s.strings, n); !texts.isEmpty() {
			options = append(options, &text{texts, raw.spelling, Literal(raw.close)})
		}
	}
	return Choice(options...)
}

// lookalikes lists, for each type, the raw strings that a reader may take for a value of it.
var lookalikes = []struct {
	types   types
	strings func() *dfa
	all     func(*shape) bool // whether a shape allows every value of the type
}{
	{trueType | falseType, builtin(`\s*(?:true|True|false|False)\s*`), func(s *shape) bool { return s.types&trueType != 0 && s.types&falseType != 0 }},
	{integerType, builtin(`\s*-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?\s*`), func(s *shape) bool { return s.numbers.dfa == anyNumber() }},
	{arrayType, builtin(`\s*\[[^]*\]\s*`), func(s *shape) bool {
		return len(s.items) == 1 && len(s.items[0].schemas) == 0 && s.itemCount == limits{}
	}},
	{objectType, builtin(`\s*\{[^]*\}\s*`), func(s *shape) bool {
		return s.extra != nil && len(s.members)+len(s.extra.schemas)+len(s.names.schemas) == 0 && s.memberCount == limits{}
	}},
}

// unmistakable leaves out the strings that would be read back as a value that n does not allow: a raw
// value has no type of its own, so where an integer may stand too, the string 1.5 becomes a number.
func (b *builder) unmistakable(l language, n *node) language {
	for _, kind := range lookalikes {
		b.budget.spend(len(n.shapes))
		mayBe := slices.ContainsFunc(n.shapes, func(s *shape) bool { return s.types&kind.types != 0 })
		if !mayBe || slices.ContainsFunc(n.shapes, kind.all) {
			continue
		}
		if set := filter(&b.budget, l.dfa, kind.strings(), false); set != nil {
			if narrowed, whole := newLanguage(&b.budget, set, l.min, l.max); whole {
				l = narrowed
			}
		}
	}
	return l
}
