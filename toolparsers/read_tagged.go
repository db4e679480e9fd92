package toolparsers

import (
	"cmp"
	"html"
	"slices"
	"strings"
)

// tagging describes arguments that stand between tags, with raw values whose type only the schema or a tag knows.
type tagging struct {
	Tags
	quotings []quoting // the longest opening first
	// looseKey reads a declared key, as NAME, whose tags are not all there. It is nil where prose could match.
	looseKey pattern
	firstKey pattern   // shows that an argument follows
	nextKey  pattern   // the same, after another
	callEnds []pattern // show that none does
	// spaced is what follows an argument after white space, which is layout where a value has no closing tag.
	spaced []spacedPattern
	// lastWords show that a call has ended although its value has not.
	lastWords []pattern
}

type spacedPattern struct {
	layout string
	words  pattern
}

// quoting is a Quoting, as it is read.
type quoting struct {
	Quoting
	key    pattern // from the tag that begins an argument to its value
	layout string  // white space after that, which is not a part of the value
	types  types
}

// newTagging makes the reader of a spelling's arguments. After them comes tail, and then the spelling's Close,
// or its Separator and head.
func newTagging(s Spelling, head, tail string) *tagging {
	t := &tagging{Tags: s.Tags}
	for _, q := range s.quotings() {
		afterKey := laidOut(q.AfterKey)
		read := quoting{Quoting: q, key: keyPattern(t.BeforeKey, afterKey), layout: trailingSpace(afterKey)}
		for _, name := range q.Types {
			read.types |= typeNames[name]
		}
		t.quotings = append(t.quotings, read)
	}
	slices.SortStableFunc(t.quotings, func(a, b quoting) int { return len(b.AfterKey) - len(a.AfterKey) })
	plainest := t.quotings[len(t.quotings)-1]
	t.firstKey = wordsOf(t.BeforeKey)
	if isMarked(t.BeforeKey) {
		t.looseKey = wordsOf(t.BeforeKey + "{name}")
		for _, a := range slices.DeleteFunc(atoms(laidOut(plainest.AfterKey)), isBlank) {
			t.looseKey = append(t.looseKey, optional(exactly(a)))
		}
	} else {
		afterKey := atoms(trim(laidOut(plainest.AfterKey)))
		t.firstKey = keyPattern(t.BeforeKey, afterKey[:min(1, len(afterKey))].String())
	}
	t.nextKey = wordsOf(t.Separator).then(t.firstKey)
	t.spaced = []spacedPattern{{leadingSpace(laidOut(t.Separator + t.BeforeKey)), t.nextKey}}
	for _, following := range []string{tail + s.Close, tail + s.Separator + head} {
		if first := solid(laidOut(following)); len(first) > 0 {
			t.spaced = append(t.spaced, spacedPattern{leadingSpace(laidOut(following)), wordsOf(first[0])})
		}
		for i, chunk := range solid(laidOut(following)) {
			if end := wordsOf(chunk); end.lead() != "" && (i == 0 || isMarked(chunk) && strings.Contains(tail+s.Close, chunk)) {
				t.callEnds = append(t.callEnds, end)
			}
		}
	}
	if isMarked(tail + s.Close) {
		t.lastWords = []pattern{wordsOf(tail + s.Close).then(words("$")), wordsOf(tail + s.Separator + head)}
	}
	return t
}

func keyPattern(beforeKey, afterKey string) pattern {
	if isBlank(laidOut(beforeKey)) || isBlank(afterKey) { // only one word can be a key then
		return wordsOf(beforeKey).then(words("WORD"), wordsOf(afterKey))
	}
	return wordsOf(beforeKey).then(words("KEY"), wordsOf(afterKey))
}

// taggedCall reads the arguments of one call.
type taggedCall struct {
	*scanner
	tags *tagging
	open []*container // the arguments, and the arrays and objects that are open within them

	// The value that is being read.
	key      string
	declared bool
	quoting  quoting
	schema   schema
	value    *taggedValue
	ends     []pattern // each looks ahead to what must follow, so that a value can mention its closing tag
	slips    []pattern // end it without that tag; NAME is a key that is still to come
	stops    [256]bool
}

// container is an array or object whose members are tags.
type container struct {
	schema  schema
	isArray bool
	count   int
	unseen  []string // declared keys
	closer  pattern  // nil for the arguments
}

func (t *tagging) read(s *scanner, _ bool) state {
	arguments := newSchema(s.tool.Parameters)
	c := &taggedCall{scanner: s, tags: t, open: []*container{{schema: arguments, unseen: arguments.keys()}}}
	return c.atKey
}

func (c *taggedCall) top() *container { return c.open[len(c.open)-1] }

func (c *taggedCall) atKey() bool {
	if !c.skipSpace() && !c.last {
		return false
	}
	if closer := c.top().closer; closer != nil {
		if m, v := c.match(closer, nil); v != no {
			return v == yes && c.closeContainer(m.length)
		}
	}
	_, v := c.matchAny(c.tags.callEnds)
	if v == yes || c.in == "" && c.ended {
		return c.closeContainer(0)
	}
	if v == no {
		v = c.beginValue()
	}
	if v != no {
		return v == yes
	}
	return !c.cutInTag() && c.abandon()
}

// cutInTag tells whether the reply stops inside one of the call's own tags, which is then not text.
func (c *taggedCall) cutInTag() bool {
	tags := slices.Concat(c.tags.callEnds, []pattern{c.tags.nextKey})
	for _, q := range c.tags.quotings {
		tags = append(tags, q.key, wordsOf(c.tags.Separator).then(q.key))
	}
	return slices.ContainsFunc(tags, func(tag pattern) bool {
		_, v := window{in: c.in}.match(tag, nil)
		return v == maybe
	})
}

func (c *taggedCall) closeContainer(length int) bool {
	c.take(length)
	brackets := "{}"
	if c.top().isArray {
		brackets = "[]"
	}
	c.writeArguments(brackets[min(1, c.top().count):])
	c.open = c.open[:len(c.open)-1]
	if len(c.open) > 0 {
		return true
	}
	c.endCall()
	return c.then(c.afterCall)
}

// findKey matches the tags before a value, in a window that does not take a tag that was cut off for another.
func (c *taggedCall) findKey() (quoting, match, verdict) {
	w := c.window
	w.last = c.ended
	separator := anyOf(c.tags.Separator)
	for _, q := range c.tags.quotings {
		if m, v := w.match(separator.then(q.key), nil); v != no {
			return q, m, v
		}
	}
	if c.tags.looseKey == nil {
		return quoting{}, match{}, no
	}
	q := c.tags.quotings[len(c.tags.quotings)-1]
	q.types = anyType
	m, v := w.match(separator.then(c.tags.looseKey), c.top().unseen)
	m.word = m.name
	return q, m, v
}

func (c *taggedCall) beginValue() verdict {
	q, m, v := c.findKey()
	if v != yes {
		return v
	}
	c.take(m.length)
	c.key, c.quoting = m.word, q
	parent := c.top()
	switch {
	case parent.count > 0:
		c.writeArguments(", ")
	case parent.isArray:
		c.writeArguments("[")
	default:
		c.writeArguments("{")
	}
	if parent.isArray {
		c.schema = parent.schema.item(parent.count)
	} else {
		c.schema = parent.schema.member(c.key)
		c.writeArguments(quote(c.key) + ": ")
	}
	parent.count++
	c.declared = parent.isArray || slices.Contains(parent.unseen, c.key)
	parent.unseen = slices.DeleteFunc(parent.unseen, func(key string) bool { return key == c.key })
	allowed := c.schema.types()
	c.value = &taggedValue{write: c.writeArguments, types: cmp.Or(allowed&q.types, allowed)}
	c.findEnds()
	c.state = c.atValue
	return yes
}

// closers returns the patterns of a tag that ends the present value, with and without the white space before it.
func (c *taggedCall) closers(afterValue string) []pattern {
	// A constraint cannot tie a closing tag to a key that the schema does not declare.
	anyKey := c.tool.Strict && !c.declared
	if before, _, repeats := strings.Cut(afterValue, "{key}"); repeats && !isMarked(before) && !anyKey {
		afterValue = strings.ReplaceAll(afterValue, "{key}", c.key)
	}
	tag := wordsOf(afterValue)
	if tag == nil {
		return []pattern{exactly(afterValue)}
	}
	layout := leadingSpace(afterValue)
	if layout == "" {
		return []pattern{tag}
	}
	return []pattern{exactly(layout).then(tag.glued()), tag}
}

func (c *taggedCall) findEnds() {
	following := slices.Concat(c.tags.callEnds, []pattern{c.tags.nextKey, words("$")})
	if closer := c.top().closer; closer != nil {
		following = append(following, closer)
	}
	c.ends, c.slips = nil, nil
	for _, q := range c.tags.quotings {
		// Another quoting's tag ends a string that has lost a quote.
		lostOpening := q.types&stringType != 0 && c.quoting.types&stringType == 0 && c.value.types == stringType
		lostClosing := !c.tool.Strict && isMarked(q.AfterValue) && strings.HasSuffix(c.quoting.AfterValue, q.AfterValue)
		if q.AfterValue != c.quoting.AfterValue && !lostOpening && !lostClosing {
			continue
		}
		for _, closer := range c.closers(q.AfterValue) {
			for _, next := range following {
				if isBlank(q.AfterValue) {
					next = next.glued()
				}
				c.ends = append(c.ends, closer.before(next))
			}
		}
		for _, next := range c.tags.spaced {
			if isBlank(q.AfterValue) {
				c.ends = append(c.ends, exactly(q.AfterValue+next.layout).before(next.words.glued()))
			}
		}
	}
	// A constraint lets a strict tool's strings hold these.
	if !c.tool.Strict && !isBlank(c.quoting.AfterValue) {
		for _, q := range c.tags.quotings {
			if c.tags.looseKey != nil {
				c.slips = append(c.slips, wordsOf(c.tags.Separator+c.tags.BeforeKey+"{name}"+q.AfterKey))
			}
		}
		for i := range len(c.slips) {
			c.slips = append(c.slips, exactly("\n").before(c.slips[i]))
			c.slips[i] = pattern{}.before(c.slips[i])
		}
		for _, last := range c.tags.lastWords {
			c.ends = append(c.ends, pattern{}.before(last), exactly("\n").before(last))
		}
	}
	c.stops = [256]bool{}
	c.stops[c.quoting.Escapes] = c.quoting.Escapes != 0
	for _, end := range slices.Concat(c.ends, c.slips) {
		if lead := end.lead(); lead != "" {
			c.stops[lead[0]] = true
		}
	}
}

func (c *taggedCall) atValue() bool {
	switch c.has(c.quoting.layout) {
	case maybe:
		return false
	case yes:
		c.take(len(c.quoting.layout))
	case no:
	}
	if c.tags.Item != "" && c.value.types&(arrayType|objectType) != 0 && len(c.open) < maxDepth {
		return c.then(c.atContainer)
	}
	return c.then(c.inValue)
}

// atContainer opens an array or object if tags follow, or if nothing does and the value cannot be a string.
func (c *taggedCall) atContainer() bool {
	allowed := c.value.types
	closers := c.closers(c.quoting.AfterValue)
	inner := &container{schema: c.schema, unseen: c.schema.keys(), closer: closers[len(closers)-1]}
	w := c.from(c.span(maxSpace, isSpace))
	_, empty := w.match(inner.closer, nil)
	m, filled := w.match(c.tags.quotings[len(c.tags.quotings)-1].key, nil)
	switch {
	case empty == maybe || empty == no && filled == maybe:
		return false
	case empty == yes && allowed&stringType == 0:
		inner.isArray = allowed&arrayType != 0
	case empty == no && filled == yes:
		inner.isArray = allowed&objectType == 0 || allowed&arrayType != 0 && m.word == c.tags.Item
	default:
		return c.then(c.inValue)
	}
	c.open = append(c.open, inner)
	return c.then(c.atKey)
}

func (c *taggedCall) inValue() bool {
	for c.in != "" || c.ended {
		if n := c.span(len(c.in), func(b byte) bool { return !c.stops[b] }); n > 0 {
			c.value.add(c.take(n))
			continue
		}
		m, v := c.atEnd()
		if v == yes {
			c.take(m.length)
			c.value.end()
			return c.then(c.atKey)
		}
		if v == maybe || c.in == "" {
			return false
		}
		text, n := c.nextCharacter()
		if n == 0 {
			return false
		}
		c.take(n)
		c.value.add(text)
	}
	return false
}

func (c *taggedCall) atEnd() (match, verdict) {
	if c.value.inStructure() && !isMarked(c.quoting.AfterValue) && !isMarked(c.tags.BeforeKey) {
		return match{}, no
	}
	w := c.window
	w.last = c.ended // a closing tag that was cut off is not part of the value
	m, v := w.matchAny(c.ends)
	for _, slip := range c.slips {
		if v == no {
			m, v = w.match(slip, c.top().unseen)
		}
	}
	return m, v
}

// nextCharacter decodes an escape or a byte of the value, and returns its length, which is 0 if it is unfinished.
func (c *taggedCall) nextCharacter() (string, int) {
	const longestEntity = len("&#x10FFFF;")
	switch first := c.in[0]; {
	case first != c.quoting.Escapes || first == 0:
	case first == '\\':
		return unescape(c.in)
	default:
		n := 1 + c.from(1).span(longestEntity, func(b byte) bool { return isAlphanumeric(b) || b == '#' })
		if n == len(c.in) {
			return "", 0
		}
		if c.in[n] == ';' {
			return html.UnescapeString(c.in[:n+1]), n + 1
		}
	}
	return c.in[:1], 1
}
