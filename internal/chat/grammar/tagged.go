package grammar

import (
	"cmp"
	"slices"
	"strings"
)

// Tags are what stands around each argument: BeforeKey, the key, and then the value in one of Quotings.
type Tags struct {
	BeforeKey, Separator Rule
	Quotings             []Quoting
	// Item, if set, is the key of an array's items. Arrays and objects are then tags within tags.
	Item string
	// WordKeys tells that an undeclared key must be one word, since other characters could end it.
	WordKeys bool
	// Followers may follow an argument. They end a string that has no tag after it.
	Followers []string
}

// Quoting is the tags around the values of some types.
type Quoting struct {
	Types      []string // as JSON Schema names them
	AfterKey   Rule
	AfterValue string // in which {key} repeats the key
	Escaped    bool   // strings have JSON's escapes
}

func (q Quoting) types() (all types) {
	for _, name := range q.Types {
		all |= typeNames[name]
	}
	return all
}

// taggedValue is a value under a key, which is empty unless a tag repeats it.
type taggedValue struct {
	node *node
	key  string
}

func (b *builder) taggedLayout() *layout {
	tags := b.style.tags
	l := &layout{open: nothing, comma: tags.Separator, close: nothing, bareKeys: taggedKeys, value: b.taggedValue}
	l.keys = []keyQuoting{{open: tags.BeforeKey, close: nothing}}
	if tags.WordKeys {
		l.bareKeys = anyName
	}
	return l
}

// taggedValue matches all that follows a key.
func (b *builder) taggedValue(n *node, key string) Rule {
	quotings := b.style.tags.Quotings
	if !slices.ContainsFunc(quotings, func(q Quoting) bool { return strings.Contains(q.AfterValue, "{key}") }) {
		key = ""
	}
	if rule := b.tagged[taggedValue{n, key}]; rule != nil {
		return rule
	}
	ref := new(Ref)
	b.tagged[taggedValue{n, key}] = ref
	var options []Rule
	for _, q := range quotings {
		if values := b.quotedValues(n, key, q); len(values) > 0 {
			options = append(options, Sequence(q.AfterKey, Choice(values...)))
		}
	}
	ref.Rule = Choice(options...)
	return ref
}

// quotedValues returns a rule for each kind of value that a quoting is for, with the tag after it.
func (b *builder) quotedValues(n *node, key string, q Quoting) (values []Rule) {
	raw := b.rawText(key, q)
	closer := cmp.Or(raw.closer, nothing)
	for _, s := range n.shapes {
		b.budget.spend(4)
		for _, rule := range b.otherThanStrings(s, s.types&q.types()) {
			values = append(values, Sequence(rule, closer))
		}
		if s.types&q.types()&stringType == 0 {
			continue
		}
		rule := raw
		rule.language = s.strings
		if q.types() != stringType {
			rule.language = b.unmistakable(s.strings, n)
		}
		if !rule.isEmpty() {
			values = append(values, &rule)
		}
	}
	return values
}

// rawText returns the rule of a quoting's strings, without a language.
func (b *builder) rawText(key string, q Quoting) (raw text) {
	closer := q.AfterValue
	before, after, repeats := strings.Cut(closer, "{key}")
	switch {
	case closer == "":
		return text{followers: b.style.tags.Followers}
	case strings.TrimSpace(closer) == "" && !slices.ContainsFunc(b.style.tags.Followers, func(tag string) bool { return len(tag) < len("<a>") }):
		return text{followers: b.style.tags.Followers, closer: Literal(closer)}
	case repeats && key == "":
		raw.closer = Sequence(Literal(before), Name(nil), Literal(after))
	default:
		closer = strings.ReplaceAll(closer, "{key}", key)
		raw.closer = Literal(closer)
	}
	// A reader may take the tag for the end without the white space around it, and a long one with any key.
	if repeats && (key == "" || len(before) > len("</")) {
		closer = before
	}
	raw.ban = cmp.Or(strings.TrimSpace(closer), closer)
	if q.Escaped {
		raw.escapes = jsonEscapes
		if closer[0] == '"' || closer[0] == '\'' {
			raw.ban = closer[:1]
		}
	}
	return raw
}

// otherThanStrings returns the rules for a shape's values of some types.
func (b *builder) otherThanStrings(s *shape, of types) []Rule {
	// Templates write an argument with Python's str, so its constants are Python's.
	rules := keywords(of, pythonKeywords)
	nested := b.style.tags.Item != ""
	for _, rule := range b.unquoted(s) {
		switch rule := rule.(type) {
		case *text:
			if of&integerType != 0 {
				rules = append(rules, rule)
			}
		case *array:
			if of&arrayType != 0 && nested {
				rules = append(rules, b.taggedArray(s))
			} else if of&arrayType != 0 {
				rules = append(rules, rule)
			}
		case *object:
			if of&objectType != 0 && nested {
				rules = append(rules, b.object(s, b.taggedLayout()))
			} else if of&objectType != 0 {
				rules = append(rules, rule)
			}
		}
	}
	return rules
}

func (b *builder) taggedArray(s *shape) Rule {
	tags := b.style.tags
	a := &array{open: nothing, comma: tags.Separator, close: nothing, min: s.itemCount.min, max: s.mostItems()}
	for _, item := range s.items {
		a.items = append(a.items, Sequence(tags.BeforeKey, Literal(tags.Item), b.taggedValue(item, tags.Item)))
	}
	return a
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
