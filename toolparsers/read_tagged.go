package toolparsers

import "strings"

// tagging describes arguments that stand between tags, with raw values whose type only the schema knows.
type tagging struct {
	key pattern // from the tag that begins an argument to its value
	// valueEnds end a value. They look ahead to what must follow, so that a value can mention its closing tag.
	valueEnds []pattern
	callEnds  []pattern
	newlines  bool // one newline at each end of a value is layout
}

// taggedCall reads the arguments of one call.
type taggedCall struct {
	*scanner
	tags      *tagging
	schema    *schema
	separator string // what comes before the next key
	value     *taggedValue
}

func (t *tagging) read(s *scanner, _ bool) state {
	c := &taggedCall{scanner: s, tags: t, schema: newSchema(s.tool.Parameters), separator: "{"}
	return c.atKey
}

func (c *taggedCall) atKey() bool {
	if !c.skipSpace() && !c.last {
		return false
	}
	m, v := c.match(c.tags.key, nil)
	if v == yes {
		c.take(m.length)
		c.writeArguments(c.separator + quote(m.word) + ": ")
		c.separator = ", "
		c.value = &taggedValue{write: c.writeArguments, types: c.schema.typesOf(m.word)}
		return c.then(c.atValue)
	}
	if v == no {
		m, v = c.matchAny(c.tags.callEnds)
	}
	if v != yes {
		return v == no && !c.cutInTag() && c.abandon()
	}
	c.take(m.length)
	if c.separator == "{" {
		c.writeArguments("{")
	}
	c.writeArguments("}")
	c.endCall()
	return c.then(c.afterCall)
}

// cutInTag tells whether the reply stops inside one of the call's own tags, which is then not text.
func (c *taggedCall) cutInTag() bool {
	_, v := window{in: c.in}.matchAny(append([]pattern{c.tags.key}, c.tags.callEnds...))
	return v == maybe
}

func (c *taggedCall) atValue() bool {
	if c.in == "" {
		return false
	}
	if c.tags.newlines && c.in[0] == '\n' {
		c.take(1)
	}
	return c.then(c.inValue)
}

func (c *taggedCall) inValue() bool {
	for c.in != "" {
		n := c.span(len(c.in), func(b byte) bool { return b != '<' && (b != '\n' || !c.tags.newlines) })
		if n > 0 {
			c.value.add(c.take(n))
			continue
		}
		layout := c.span(1, func(b byte) bool { return b == '\n' })
		w := c.from(layout)
		w.last = c.ended // a closing tag that was cut off is not part of the value
		switch m, v := w.matchAny(c.tags.valueEnds); v {
		case maybe:
			return false
		case no:
			c.value.add(c.take(1))
		case yes:
			c.take(layout + m.length)
			c.value.end()
			return c.then(c.atKey)
		}
	}
	return false
}

// minStructure is how much of an array or object must be valid before it is sent. A value that fails
// earlier is sent as a string; one that fails later goes on as the model wrote it.
const minStructure = 32

// taggedValue turns one raw value into JSON. Where the schema allows a string and something else, the
// value is held for as long as it could be the other.
type taggedValue struct {
	write func(string)
	types types

	isString  bool
	committed bool // to being an array or object, which is written as it comes
	raw       []byte
	literal   literal
	unread    string // by the literal
	broken    bool
}

func (v *taggedValue) add(text string) {
	if v.isString {
		v.write(string(appendEscaped(nil, text)))
		return
	}
	if v.committed && v.broken {
		v.write(text)
		return
	}
	if !v.committed {
		v.raw = append(v.raw, text...)
	}
	v.convert(text)
	found := typeOfJSON(v.literal.out)
	allowsString := v.types&stringType != 0
	if !allowsString && found&v.types&(arrayType|objectType) != 0 && len(v.literal.out) >= minStructure {
		v.committed = true
	}
	switch {
	case v.committed:
		v.write(string(v.literal.out))
		v.literal.out = v.literal.out[:0]
		if v.broken {
			v.write(string(v.literal.word) + v.unread)
		}
	case v.broken || v.types == stringType || allowsString && found != 0 && found&v.types&^stringType == 0:
		v.becomeString()
	}
}

// convert reads more of the value as a literal.
func (v *taggedValue) convert(text string) {
	if v.broken || v.types == stringType {
		return
	}
	v.unread += text
	n, result := v.literal.read(v.unread)
	v.unread = v.unread[n:]
	if result == yes {
		v.unread = strings.TrimLeft(v.unread, spaces)
	}
	v.broken = result == no || result == yes && v.unread != ""
}

func (v *taggedValue) becomeString() {
	v.isString = true
	v.write(string(appendEscaped([]byte{'"'}, string(v.raw))))
}

func (v *taggedValue) end() {
	if v.committed {
		return
	}
	if !v.isString {
		v.convert(" ") // ends a number or keyword
		whole := !v.broken && v.literal.want == wantNothing
		if whole && (v.types&stringType == 0 || typeOfJSON(v.literal.out)&v.types&^stringType != 0) {
			v.write(string(v.literal.out))
			return
		}
		v.becomeString()
	}
	v.write(`"`)
}
