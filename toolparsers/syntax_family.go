package toolparsers

import (
	"maps"
	"slices"
	"strings"
)

// familyOf derives all that reads and constrains calls from the ways to spell them, of which the first is the
// usual one. Each has one Call pattern. Any layout is read, and so is a call that lacks one of its outer markers.
func familyOf(spellings ...Spelling) family {
	f := family{usual: spellings[0], members: map[string]role{}}
	for _, s := range spellings {
		c := newCallShape(s)
		maps.Copy(f.members, c.members)
		f.accept(c, s.Open, c.head)
		for _, lead := range shortened(s.Open + c.head) {
			f.accept(c, "", lead)
		}
		if !isBlank(laidOut(s.Open+s.Separator)) || s.First {
			marked := isMarked(s.Open + c.head)
			f.next = append(f.next, c.openers(c.tail+s.Separator+c.head, marked && !beginsAnswers(s.Separator+c.head))...)
		}
		if f.closer == nil {
			f.closer = anyOf(c.tail + s.Close)
		}
	}
	return f
}

func withCall(s Spelling, call string) Spelling {
	s.Call = []string{call}
	return s
}

// shortened returns the markup before a call's name without some of its markers: without the first ones, or
// without the last.
func shortened(lead string) (variants []string) {
	all := chunks(laidOut(lead))
	for i := 1; i < len(all); i++ {
		if isBlank(all[i]) || !isMarked(all[i]) {
			continue
		}
		variants = append(variants, all[i:].String())
		if first := atoms(all[i])[0]; marker.MatchString(first) && isMarked(all[:i].String()) && i == len(all)-1 {
			variants = append(variants, all[:i].String()+all[i][len(first):])
		}
	}
	return variants
}

// callShape is a Call pattern, cut where its opener begins to be the same for all its variants, and where its
// reader ends.
type callShape struct {
	Spelling
	head   string // up to the name, or to the object that holds it
	body   string // the rest of the pattern
	middle string // from the name to the arguments
	tail   string // what the reader leaves

	envelope *callEnvelope
	members  map[string]role
	read     reader
}

func newCallShape(s Spelling) callShape {
	c := callShape{Spelling: s}
	call := laidOut(s.Call[0])
	if e, found := findEnvelope(call); found && s.Values == JSONValues {
		c.head, c.tail, c.envelope, c.members, c.read = e.head, e.tail, &e, e.members, readEnvelope
		c.body = spacedOut(e.object) + e.tail
		return c
	}
	before, tail, _ := strings.Cut(call, "{arguments}")
	c.head, c.middle, _ = strings.Cut(before, "{name}")
	c.tail, c.body = tail, call[len(c.head):]
	switch s.Values {
	case JSONValues:
		c.read = readJSON
	case PythonValues:
		c.tail = strings.TrimPrefix(trim(tail), ")")
		c.read = readLiteral(s, c.tail)
	case GemmaValues:
		c.read = readLiteral(s, tail)
	case TaggedValues:
		c.read = newTagging(s, c.head, tail).read
	}
	return c
}

// accept makes the family read, and a constraint allow, calls that begin with open and head.
func (f *family) accept(c callShape, open, head string) {
	lead := trim(laidOut(open + head))
	isUsual := open == c.Open && head == c.head
	// Where markers are left out, what remains must begin with a whole one to stand for a call by itself.
	marked := isMarked(lead) && (isUsual || marker.MatchString(atoms(lead)[0]))
	loose := c.Spelling
	loose.First = c.First || beginsAnswers(lead)
	loose.Unmarked = !marked
	if loose.First {
		f.first = append(f.first, c.openers(lead, marked)...)
	} else {
		f.openers = append(f.openers, c.openers(lead, marked)...)
	}
	loose.Call = []string{anyLayout(head + c.body)}
	if isUsual {
		loose.Open = anyLayoutBefore(open)
		loose.Separator = "{_}" + anyLayoutBefore(c.Separator)
		loose.Close = "{_}" + anyLayout(c.Close)
	} else {
		loose.Open, loose.Separator, loose.Close = "", "{_}", "{_}"
		for _, chunk := range solid(laidOut(c.Close)) {
			loose.Close += mayLack(chunk)
		}
		if last := solid(c.tail); !marked && len(last) > 1 { // the closer of the marker that is left out
			loose.Call[0] = anyLayoutBefore(head+strings.TrimSuffix(trim(c.body), last[len(last)-1])) + mayLack(last[len(last)-1])
		}
	}
	// Where no tag closes a value, other white space after it would be a part of it.
	if c.Values == TaggedValues && slices.ContainsFunc(c.quotings(), func(q Quoting) bool { return isBlank(q.AfterValue) }) {
		loose.Call[0] = anyLayout(head+"{name}"+c.middle) + "{_}{arguments}" + c.tail
		if isBlank(c.tail) && !isUsual {
			loose.Call[0] += c.Close
			loose.Close = ""
		} else if isBlank(c.tail) {
			loose.Separator, loose.Close = c.Separator, c.Close
		}
	}
	f.others = append(f.others, loose)
}

// beginsAnswers tells whether the markup before a call is so slight that it counts only at the start of an answer.
func beginsAnswers(lead string) bool {
	return strings.Trim(lead, `[{("`+spaces) == "" || wordsOf(lead).lead() == ""
}

func anyLayoutBefore(markup string) string {
	if isBlank(laidOut(markup)) {
		return ""
	}
	return anyLayout(markup) + "{_}"
}

// mayLack returns the Syntax pattern of markup that may be left out, as far as a pattern can say that.
func mayLack(markup string) string {
	if strings.ContainsAny(markup, "{}") || markup == "" {
		return markup
	}
	return "{?" + markup + "}"
}

// openers returns the openers of a call after lead. Unless that is marked, they look as far ahead as they can.
func (c callShape) openers(lead string, marked bool) []opener {
	if c.envelope != nil && !marked {
		return []opener{unmarkedEnvelope(wordsOf(lead), c.envelope.layout())}
	}
	if c.envelope != nil {
		return []opener{{pattern: wordsOf(lead + "{"), read: c.read}}
	}
	opening := wordsOf(lead + "{name}" + c.middle)
	var ahead []pattern
	switch {
	case marked && !isBlank(c.middle) && c.Values != GemmaValues, c.Values == PythonValues:
		return []opener{{pattern: opening, read: c.read, unmarked: !marked}}
	case c.Values == TaggedValues:
		tags := newTagging(c.Spelling, c.head, c.tail)
		ahead = slices.Concat([]pattern{tags.firstKey}, tags.callEnds[:min(1, len(tags.callEnds))])
	case c.Values == JSONValues && isMarked(c.tail):
		ahead = []pattern{words("{"), wordsOf(solid(c.tail)[0])}
	default:
		ahead = []pattern{words("{")}
	}
	var openers []opener
	for _, next := range ahead {
		openers = append(openers, opener{pattern: opening.before(next), read: c.read, unmarked: !marked})
	}
	if marked {
		openers = append(openers, opener{pattern: opening.then(words("$")), read: c.read, unmarked: true})
	}
	return openers
}
