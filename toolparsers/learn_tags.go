package toolparsers

import (
	"regexp"
	"slices"
	"strings"
)

// valueSamples are an argument of each type, and what matches its value however a template prints that.
var valueSamples = []struct {
	types      []string
	key, value string
	printed    *regexp.Regexp
}{
	{[]string{"string"}, "probe_key", `"` + sampleValue + `"`, regexp.MustCompile(sampleValue)},
	{[]string{"integer"}, "probe_k1", "7041", regexp.MustCompile(`7041`)},
	{[]string{"number"}, "probe_number", "70.25", regexp.MustCompile(`70\.25`)},
	{[]string{"boolean"}, "probe_boolean", "false", regexp.MustCompile(`(?s).*(false|False)`)},
	{[]string{"null"}, "probe_null", "null", regexp.MustCompile(`(?s).*(null|None)`)},
	{[]string{"array"}, "probe_array", `["` + sampleValue + `"]`, regexp.MustCompile(`\[\s*["']probe_value["']\s*\]`)},
	{[]string{"object"}, "probe_object", `{"probe_inner": 7041}`, regexp.MustCompile(`\{\s*["']probe_inner["']\s*:\s*7041\s*\}`)},
}

// tagLesson learns the tags around arguments.
type tagLesson struct {
	*lesson
	Spelling
	tail string // what follows the last argument's tags
}

func (l *lesson) asTags() (Spelling, *regexp.Regexp) {
	t := &tagLesson{lesson: l, Spelling: Spelling{Values: TaggedValues}}
	if l.form != asObject || !t.learnKeys() || !t.learnQuotings() {
		return Spelling{}, nil
	}
	q := t.Quotings[0]
	arguments := t.Tags.BeforeKey + "probe_key" + q.AfterKey + sampleValue + strings.ReplaceAll(q.AfterValue, "{key}", "probe_key")
	t.learnEscapes()
	t.Tags.AfterKey, t.Tags.AfterValue = q.AfterKey, q.AfterValue
	if len(t.Quotings) == 1 && t.Quotings[0].Escapes == 0 {
		t.Quotings = nil
	}
	return t.Spelling, regexp.MustCompile(regexp.QuoteMeta(arguments))
}

// learnKeys finds what stands before a key, from a call with two numbers, which no template quotes.
func (t *tagLesson) learnKeys() bool {
	found := twoNumbers.FindStringSubmatch(t.skeleton("", `{"probe_k1": 7041, "probe_k2": 7041}`))
	if found == nil {
		return false
	}
	first := found[1][max(0, strings.LastIndex(found[1], "{name}")):]
	between := strings.ReplaceAll(found[2], "probe_k1", "{key}")
	last := strings.ReplaceAll(found[3], "probe_k2", "{key}")
	beforeKey := sharedEnd(tagAtoms(first), tagAtoms(between))
	afterValue := sharedStart(tagAtoms(between), tagAtoms(last))
	// What both could claim closes the value if it is white space or a whole marker, unless every tag begins with it.
	if overlap := len(beforeKey) + len(afterValue) - len(between); overlap > 0 {
		shared := atoms(beforeKey[:overlap])
		closes := 0
		for closes < len(shared) && (isBlank(shared[closes]) || closesTag(shared[closes], afterValue[:len(afterValue)-overlap])) {
			closes++
		}
		n := len(shared[:closes].String())
		beforeKey, afterValue = beforeKey[n:], afterValue[:len(afterValue)-overlap+n]
	}
	t.Tags.BeforeKey = beforeKey
	t.Tags.Separator = between[len(afterValue) : len(between)-len(beforeKey)]
	t.tail = last[len(afterValue):]
	return true
}

var twoNumbers = regexp.MustCompile(`(?s)^(.*?)probe_k1.*?7041(.*?)probe_k2.*?7041(.*)$`)

// tagAtoms is atoms, but keeps the < of a closing tag with its /, and a tag that is cut short in one piece.
func tagAtoms(text string) pieces { return tagAtom.FindAllString(text, -1) }

var tagAtom = regexp.MustCompile(`(?s)` + markerShape + `|</?[^<>\[\]\s="]+|"?>|` + placeholderShape + `|[\pL\pN_]+|.`)

// closesTag tells whether an atom ends the tag that precedes it, rather than begins the next.
func closesTag(a, preceding string) bool {
	return preceding != "" && !strings.HasPrefix(trim(preceding), a) && (marker.MatchString(a) || a == ">")
}

// argument returns what the template writes between a lone argument's key and the tail of its call.
func (t *tagLesson) argument(key, value string) (string, bool) {
	_, rest, found := strings.Cut(t.skeleton("", `{"`+key+`": `+value+`}`), key)
	rest, ends := strings.CutSuffix(strings.ReplaceAll(rest, key, "{key}"), t.tail)
	return rest, found && ends
}

// learnQuotings finds the tags around each type of value. Those of strings come first.
func (t *tagLesson) learnQuotings() bool {
	for _, sample := range valueSamples {
		written, shown := t.argument(sample.key, sample.value)
		q := Quoting{Types: sample.types}
		at := sample.printed.FindStringSubmatchIndex(written)
		switch {
		case shown && at != nil:
			at = at[len(at)-2:]
			q.AfterKey, q.AfterValue = written[:at[0]], written[at[1]:]
		case len(t.Quotings) == 0:
			return false
		default: // it is left out, or is tags within tags
			q.AfterKey, q.AfterValue = t.Quotings[len(t.Quotings)-1].AfterKey, t.Quotings[len(t.Quotings)-1].AfterValue
			if _, inner, nested := strings.Cut(written, t.Tags.BeforeKey); nested && sample.types[0] == "array" {
				t.Tags.Item = firstWord.FindString(inner)
			}
		}
		t.add(q)
	}
	return true
}

var firstWord = regexp.MustCompile(`^[\w.-]+`)

func (t *tagLesson) add(q Quoting) {
	i := slices.IndexFunc(t.Quotings, func(known Quoting) bool { return known.AfterKey == q.AfterKey && known.AfterValue == q.AfterValue })
	if i < 0 {
		t.Quotings = append(t.Quotings, q)
		return
	}
	t.Quotings[i].Types = slices.Concat(t.Quotings[i].Types, q.Types)
}

// learnEscapes finds what the template does about a string that could be taken for markup.
func (t *tagLesson) learnEscapes() {
	const awkward = "\"<&\n"
	written, _ := t.argument("probe_key", quote("probe_from"+awkward+"probe_to"))
	before, rest, _ := strings.Cut(written, "probe_from")
	inside, after, found := strings.Cut(rest, "probe_to")
	q := &t.Quotings[0]
	switch {
	case !found:
	case before != q.AfterKey: // such as CDATA
		t.add(Quoting{Types: []string{"string"}, AfterKey: before, AfterValue: after})
	case strings.Contains(inside, `\`):
		q.Escapes = '\\'
	case strings.Contains(inside, "&lt;") || strings.Contains(inside, "&amp;") || strings.Contains(inside, "&quot;"):
		q.Escapes = '&'
	}
}
