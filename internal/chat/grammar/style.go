package grammar

type notation int

const (
	jsonValue notation = iota
	jsonArguments
	pythonArguments
	gemmaArguments
	taggedArguments
)

// Style is a way to write values. All but JSON write a call's arguments, and so demand an object.
type Style struct {
	notation notation
	tags     Tags
	quote    string
}

// The styles that need no parameter.
var (
	JSON            = Style{notation: jsonValue}
	JSONArguments   = Style{notation: jsonArguments}
	PythonArguments = Style{notation: pythonArguments} // key=literal, key=literal
)

// GemmaArguments writes {key:value,key:value}, with strings between two quotes. Only " and ' allow escapes.
func GemmaArguments(quote string) Style { return Style{notation: gemmaArguments, quote: quote} }

// TaggedArguments writes each argument between tags: a string raw, and any other value as JSON.
func TaggedArguments(tags Tags) Style { return Style{notation: taggedArguments, tags: tags} }

var (
	nothing    = Sequence()
	openBrace  = Words(map[string]Rule{"{": Space})
	closeBrace = Literal("}")
	colon      = Sequence(Space, Literal(":"), Space)

	jsonQuotes   = []quoting{{`"`, `"`, spelling{jsonEscapes, `"`}}}
	pythonQuotes = []quoting{{`"`, `"`, spelling{pythonEscapes, `"`}}, {`'`, `'`, spelling{pythonEscapes, `'`}}}
	tripleQuotes = []quoting{{`"""`, `"""`, spelling{pythonEscapes, `"""`}}, {`'''`, `'''`, spelling{pythonEscapes, `'''`}}}

	jsonKeywords   = map[string]types{"null": nullType, "true": trueType, "false": falseType}
	pythonKeywords = map[string]types{
		"None": nullType, "True": trueType, "False": falseType, "null": nullType, "true": trueType, "false": falseType,
	}

	// An undeclared key without quotes holds nothing that could end it.
	pythonKeys = builtin(`[^\x00-\x20\s=(){}\[\],"'<>\x60]+`)
	gemmaKeys  = builtin(`[^\x00-\x20\s:{}\[\],"'<]+(?: [^\x00-\x20\s:{}\[\],"'<]+)*`)
	taggedKeys = builtin(`[^\x00-\x20\s<>"']+(?: [^\x00-\x20\s<>"']+)*`)
)

// builder turns nodes into rules in one style.
type builder struct {
	*Compiler
	style      Style
	quotes     []quoting
	longQuotes []quoting // only for strings without constraints, which can always avoid a trailing quote
	keywords   map[string]types
	braces     *layout
	values     map[*node]Rule
	shapes     map[*shape][]Rule
	tagged     map[taggedValue]Rule
}

func newBuilder(c *Compiler, style Style) *builder {
	b := &builder{
		Compiler: c, style: style, quotes: jsonQuotes, keywords: jsonKeywords,
		values: map[*node]Rule{}, shapes: map[*shape][]Rule{}, tagged: map[taggedValue]Rule{},
	}
	b.braces = &layout{open: openBrace, comma: comma, close: closeBrace, value: b.memberValue}
	switch style.notation {
	case gemmaArguments:
		b.quotes = []quoting{{style.quote, style.quote, spelling{ban: style.quote}}}
		if style.quote == `"` || style.quote == "'" {
			b.quotes[0].escapes = pythonEscapes
		}
		b.braces.keys = []keyQuoting{{open: nothing, close: Words(map[string]Rule{":": Space})}}
		b.braces.bareKeys = gemmaKeys
		return b
	case pythonArguments:
		b.quotes = pythonQuotes
		b.longQuotes = tripleQuotes
		b.keywords = pythonKeywords
	}
	for _, q := range b.quotes {
		b.braces.keys = append(b.braces.keys, keyQuoting{Literal(q.open), Words(map[string]Rule{q.close: colon}), q.spelling})
	}
	return b
}

func (b *builder) root(n *node) Rule {
	var top *layout
	switch b.style.notation {
	case pythonArguments:
		top = &layout{open: Space, comma: comma, close: nothing, bareKeys: pythonKeys, value: b.memberValue}
		top.keys = []keyQuoting{{open: nothing, close: Sequence(Space, Literal("="), Space)}}
	case taggedArguments:
		top = b.taggedLayout()
	default:
		return b.value(n)
	}
	var options []Rule
	for _, s := range n.shapes {
		if s.hasObjects() {
			options = append(options, b.object(s, top))
		}
	}
	return Choice(options...)
}

func (b *builder) value(n *node) Rule {
	if rule := b.values[n]; rule != nil {
		return rule
	}
	ref := new(Ref)
	b.values[n] = ref
	var options []Rule
	for _, s := range n.shapes {
		options = append(options, b.unquoted(s)...)
		if s.types&stringType == 0 {
			continue
		}
		for _, q := range b.quotes {
			options = append(options, q.rule(s.strings))
		}
		if s.strings == anyText {
			for _, q := range b.longQuotes {
				options = append(options, q.rule(s.strings))
			}
		}
	}
	ref.Rule = Choice(options...)
	b.values[n] = ref.Rule
	return ref.Rule
}

func (b *builder) spacedValue(n *node) Rule { return Sequence(b.value(n), Space) }

func (b *builder) memberValue(n *node, _ string) Rule { return b.spacedValue(n) }

func keywords(of types, spellings map[string]types) []Rule {
	allowed := map[string]Rule{}
	for word, kind := range spellings {
		if of&kind != 0 {
			allowed[word] = nil
		}
	}
	if len(allowed) == 0 {
		return nil
	}
	return []Rule{Words(allowed)}
}

// unquoted returns the rules for a shape's values other than strings.
func (b *builder) unquoted(s *shape) []Rule {
	b.budget.spend(8)
	rules, known := b.shapes[s]
	if known {
		return rules
	}
	rules = keywords(s.types, b.keywords)
	if s.types&integerType != 0 {
		rules = append(rules, &text{language: s.numbers})
	}
	if s.hasArrays() {
		a := &array{open: openBracket, comma: comma, close: closeBracket, min: s.itemCount.min, max: s.mostItems()}
		for _, item := range s.items {
			a.items = append(a.items, b.spacedValue(item))
		}
		rules = append(rules, a)
	}
	if s.hasObjects() {
		rules = append(rules, b.object(s, b.braces))
	}
	b.shapes[s] = rules
	return rules
}

func (b *builder) object(s *shape, l *layout) *object {
	o := &object{layout: l, min: s.memberCount.min, max: s.memberCount.max(), extraKeys: s.extraKeys, unlisted: s.unlisted}
	if keys := s.extraKeys; l.bareKeys != nil && s.hasExtras() {
		set := b.intersect(keys.dfa, l.bareKeys())
		if set == nil {
			fail(s.namesPath, "the names of properties are too complex to enforce")
		}
		o.extraKeys, _ = newLanguage(&b.budget, set, keys.min, min(keys.max, max(maxBareKeyLength, keys.min, set.shortest[0])))
	}
	closed := b.DeclaredKeysOnly && s.unlisted
	if s.hasExtras() && !o.extraKeys.isEmpty() && !closed {
		o.extra = l.value(s.extra, "")
	}
	b.budget.spend(len(s.members) * (4 + len(s.members)/256))
	o.values = make([]Rule, len(s.members))
	for i, p := range s.members {
		o.names = append(o.names, p.name)
		if p.isPossible() {
			o.values[i] = l.value(p.value, p.name)
		}
		if o.extraKeys.has(p.name) {
			o.reserved = append(o.reserved, p.name)
		}
		if p.required {
			o.required = withBit(o.required, i)
			o.min--
			if o.max != unbounded {
				o.max--
			}
		}
	}
	return o
}
