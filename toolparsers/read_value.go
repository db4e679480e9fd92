package toolparsers

import "strings"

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

// inStructure tells whether the value so far is an array or object that is not yet closed.
func (v *taggedValue) inStructure() bool {
	return !v.isString && !v.broken && len(v.literal.closers) > 0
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
