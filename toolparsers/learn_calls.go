package toolparsers

import (
	"regexp"
	"slices"
	"strings"
)

// lesson learns the calls of a template that takes their arguments in one form.
type lesson struct {
	*probe
	form argumentsForm
	// counters are the surroundings of the numbers that count a turn's calls.
	counters map[string]bool
}

// learnCalls returns the family that reads back the template's calls, or nil if none is found.
func (p *probe) learnCalls() *family {
	if !p.showsCalls() {
		return nil
	}
	lessons := []*lesson{{probe: p, form: asObject}, {probe: p, form: asString}}
	if strings.Contains(p.called[asObject], "{'probe_key': '"+sampleValue) { // as Python prints an object where a string was expected
		slices.Reverse(lessons)
	}
	for _, l := range lessons {
		l.findCounters()
		for _, notation := range []func() (Spelling, *regexp.Regexp){l.asJSON, l.asPython, l.asGemma, l.asTags} {
			spelling, arguments := notation()
			if arguments == nil {
				continue
			}
			if f := l.family(spelling, arguments); f != nil {
				return f
			}
		}
	}
	return nil
}

// skeleton returns the reply of a message with text and calls, with placeholders for all but their arguments.
func (l *lesson) skeleton(text string, arguments ...string) string {
	m := Message{Content: text}
	for i, a := range arguments {
		m.Calls = append(m.Calls, Call{ID: "probeid0" + string(rune('1'+i)), Name: sampleName, Arguments: a})
	}
	body := strings.ReplaceAll(l.body(m, l.form), sampleName, "{name}")
	body = sampleID.ReplaceAllString(body, "{label}")
	return number.ReplaceAllStringFunc(body, func(found string) string {
		if parts := number.FindStringSubmatch(found); l.counters[parts[1]+parts[3]] {
			return parts[1] + "{index}" + parts[3]
		}
		return found
	})
}

var (
	sampleID = regexp.MustCompile(`probeid0\d`)
	// number matches a digit that stands alone, and the characters around it.
	number = regexp.MustCompile(`(?s)(^|[^\pN])(\d)([^\pN]|$)`)
)

const oneString = `{"probe_key": "` + sampleValue + `"}`

// findCounters finds the numbers that differ from call to call.
func (l *lesson) findCounters() {
	first := map[string]string{}
	counters := map[string]bool{}
	for _, found := range number.FindAllStringSubmatch(l.skeleton("", oneString, oneString, oneString), maxName) {
		around := found[1] + found[3]
		if first[around] == "" {
			first[around] = found[2]
		}
		if first[around] != found[2] {
			counters[around] = true
			counters[found[3]] = counters[found[3]] || found[1] == "\n" // the first may begin the reply
		}
	}
	l.counters = counters
}

// Each notation returns its part of a spelling and what matches oneString in it, or nil if the template has another.

var (
	jsonSample   = regexp.MustCompile(`\{\s*"probe_key"\s*:\s*"probe_value"\s*\}|"\{(?:\s|\\n)*\\"probe_key\\":\s*\\"probe_value\\"(?:\s|\\n)*\}"`)
	pythonSample = regexp.MustCompile(`probe_key\s*=\s*["']probe_value["']`)
	gemmaSample  = regexp.MustCompile(`\{\s*probe_key\s*:\s*(\S+?)probe_value(\S+?)\s*\}`)
)

func (l *lesson) asJSON() (Spelling, *regexp.Regexp) { return Spelling{}, jsonSample }

func (l *lesson) asPython() (Spelling, *regexp.Regexp) {
	return Spelling{Values: PythonValues}, pythonSample
}

func (l *lesson) asGemma() (Spelling, *regexp.Regexp) {
	found := gemmaSample.FindStringSubmatch(l.skeleton("", oneString))
	if found == nil || found[1] != found[2] {
		return Spelling{}, nil
	}
	s := Spelling{Values: GemmaValues}
	if found[1] != gemmaQuote {
		s.Tags.Quote = found[1]
	}
	return s, gemmaSample
}

// family completes a spelling with the markup around calls, and returns its family if that reads them back.
func (l *lesson) family(s Spelling, arguments *regexp.Regexp) *family {
	outline := func(text string, calls ...string) string {
		return arguments.ReplaceAllString(l.skeleton(text, calls...), "{arguments}")
	}
	before, core, after, found := cutCore(outline("", oneString))
	if !found || !namesFirst(core) && !isEnvelope(before+core+after) {
		return nil
	}
	if s.Values == PythonValues && !strings.Contains(squeeze(core+after), "({arguments})") {
		return nil
	}
	later := l.afterText(before, outline(sampleText, oneString), core)
	head, tail := before, after
	if later != "" {
		head = sharedEnd(chunks(before), chunks(later))
	}
	parts := strings.Split(outline("", oneString, oneString), core)
	if len(parts) == 3 {
		head, s.Separator, tail = splitBetween(head, parts[1], parts[2])
		after = parts[2]
	}
	s.Call = []string{head + core + tail}
	s.Close = after[len(tail):]
	spellings := []Spelling{withOpen(s, strings.TrimSuffix(before, head))}
	if squeeze(later) != squeeze(before) {
		spellings[0].First = true
		if !isBlank(later) {
			spellings = append(spellings, withOpen(s, strings.TrimSuffix(later, head)))
		}
	}
	f := familyOf(spellings...)
	f.usual.First = f.others[0].First
	f.usual.Unmarked = f.others[0].Unmarked
	f.syntax.SingleCall = len(parts) != 3
	f.arguments = l.form
	if closer := l.framing.answer.close; closer != "" {
		f.dropBeforeCalls(closer)
	}
	if !l.readsBack(f, l.form) {
		f.acceptWithoutArguments(l.skeleton("", "{}"), after)
		if !l.readsBack(f, l.form) {
			return nil
		}
	}
	return &f
}

func isEnvelope(call string) bool {
	_, found := findEnvelope(call)
	return found
}

// withOpen returns a spelling that begins with open. White space at its ends is left to the model.
func withOpen(s Spelling, open string) Spelling {
	call := s.Call[0]
	s.Open = strings.TrimLeft(open, spaces)
	if s.Open == "" {
		s.Separator += leadingSpace(call)
		call = strings.TrimLeft(call, spaces)
	}
	s.Close = strings.TrimRight(s.Close, spaces)
	if s.Close == "" {
		s.Separator = trailingSpace(call) + s.Separator
		call = strings.TrimRight(call, spaces)
	}
	s.Call = []string{call}
	return s
}

// cutCore cuts the outline of one call around the part from its first name or arguments to its last.
func cutCore(outline string) (before, core, after string, found bool) {
	all := corePart.FindAllStringIndex(outline, -1)
	if !strings.Contains(outline, "{name}") || strings.Count(outline, "{arguments}") != 1 {
		return "", "", "", false
	}
	start, end := all[0][0], all[len(all)-1][1]
	return outline[:start], outline[start:end], outline[end:], true
}

var corePart = regexp.MustCompile(`\{name\}|\{arguments\}`)

// afterText returns the markup between an answer's text and a call, without the answer's own. Before is that of a
// call that begins a turn.
func (l *lesson) afterText(before, outline, core string) string {
	answer := l.framing.answer
	_, rest, _ := strings.Cut(outline, sampleText)
	later, _, shown := strings.Cut(rest, core)
	if !shown {
		later = strings.TrimPrefix(trim(before), answer.open)
		if !isMarked(later) {
			return ""
		}
	}
	later = strings.TrimLeft(later, spaces)
	if rest := later[len(sharedStart(chunks(later), chunks(answer.close))):]; isMarked(rest) {
		later = strings.TrimLeft(rest, spaces)
	}
	if !shown { // trim took the white space before the name
		later += trailingSpace(before)
	}
	return later
}

// splitBetween splits the markup between two calls into the tail of the first, a separator, and the head of the
// second. Before precedes the first call, and after follows the last.
func splitBetween(before, between, after string) (head, separator, tail string) {
	head = sharedEnd(chunks(before), chunks(between))
	if whole := strings.TrimLeft(before, spaces); strings.HasSuffix(between, whole) && len(whole) > len(head) {
		head = whole
	}
	rest := strings.TrimSuffix(between, head)
	tail = sharedStart(chunks(rest), chunks(after))
	if whole := strings.TrimRight(after, spaces); strings.HasPrefix(rest, whole) && len(whole) > len(tail) {
		tail = whole
	}
	return head, rest[len(tail):], tail
}

// dropBeforeCalls drops an answer's closer where a call follows it.
func (f *family) dropBeforeCalls(closer string) {
	for _, o := range f.openers {
		f.noise = append(f.noise, exactly(solid(closer)[0]).before(exactly(o.pattern.lead())))
	}
}

// acceptWithoutArguments adds openers for a template that spells a call without arguments in a way of its own. After
// follows the arguments of other calls.
func (f *family) acceptWithoutArguments(skeleton, after string) {
	at := strings.Index(skeleton, "{name}")
	if at < 0 {
		return
	}
	rest := skeleton[at:]
	own := strings.TrimSuffix(rest, sharedEnd(atoms(rest), atoms(after)))
	ahead := words("$")
	if shared := solid(rest[len(own):]); len(shared) > 0 {
		ahead = wordsOf(shared[0])
	}
	for _, openers := range []*[]opener{&f.openers, &f.first, &f.next} {
		for _, o := range slices.Clone(*openers) {
			name := slices.IndexFunc(o.pattern, func(w word) bool { return w.kind == nameWord })
			if name < 0 || o.pattern[:name].has(lookAhead) {
				continue
			}
			o.pattern = o.pattern[:name+1].then(wordsOf(own)[1:])
			if own == "{name}" {
				o.pattern = o.pattern.before(ahead)
			}
			o.read = readNoArguments
			*openers = append(*openers, o)
		}
	}
}

func readNoArguments(s *scanner, _ bool) state {
	return func() bool {
		s.writeArguments("{}")
		s.endCall()
		return s.then(s.afterCall)
	}
}
