package toolparsers

import (
	"regexp"
	"slices"
	"strings"
)

// pair is the markers around reasoning or an answer.
type pair struct{ open, close string }

// framing is how a model marks the parts of its reply, whatever its tool format.
type framing struct {
	reasoning, answer pair
	noise             []pattern // the answer's markers, wherever they are no text
}

// reasoningMarkers are those that models use although their templates may never write them.
var reasoningMarkers = []pair{
	{"[THINK]", "[/THINK]"},
	{"<|START_THINKING|>", "<|END_THINKING|>"},
	{"<|channel>thought", "<channel|>"},
	{"<seed:think>", "</seed:think>"},
	{"<|inner_prefix|>", "<|inner_suffix|>"},
	{"Here are my reasoning steps:", "[BEGIN FINAL RESPONSE]"},
	{"<think>", "</think>"},
}

// learnFraming finds where a reply begins, and the markers of its reasoning and its answer.
func (p *probe) learnFraming() {
	p.prompt = p.afterQuestion()
	answered := p.turn(Message{Content: sampleText}, asObject)
	head, tail, shown := strings.Cut(answered, sampleText)
	if !shown {
		head = ""
	}
	p.answerEnd = tail
	p.header = headerIn(head, p.prompt)
	var bridge string
	p.framing.reasoning, bridge = p.writtenReasoning(head)
	if p.framing.reasoning.close == "" {
		p.framing.reasoning = p.mentionedReasoning(head)
	}
	opening, closing, shown := strings.Cut(p.body(Message{Content: sampleText}, asObject), sampleText)
	if shown && p.continuesPrompt() {
		p.framing.answer = pair{trim(opening), trim(closing)}
		if p.framing.answer.open == "" {
			p.framing.answer.open = bridge
		}
	}
	p.framing.findNoise()
	if end := "[END FINAL RESPONSE]"; p.mentions(end) { // which Apriel's instructions ask for
		p.framing.noise = append(p.framing.noise, exactly(end))
	}
}

// headerIn returns as much of the markup before an earlier answer as a prompt gives the model.
func headerIn(head, prompt string) string {
	header := sharedStart(atoms(head), atoms(prompt))
	// Some templates add instructions before the last header.
	rest := atoms(head[len(header):])
	for n := min(len(rest), maxName); n > 0; n-- {
		if text := rest[:n].String(); isMarked(text) && strings.HasSuffix(trim(prompt[len(header):]), trim(text)) {
			return header + text
		}
	}
	return header
}

// continuesPrompt tells whether a history has the prompt's header, so that what follows it there is the model's.
func (p *probe) continuesPrompt() bool {
	rest, _ := strings.CutPrefix(p.prompt, p.header)
	r := p.framing.reasoning
	rest = strings.NewReplacer(r.open, "", r.close, "").Replace(rest)
	return isBlank(rest) || !strings.HasPrefix(p.prompt, p.header)
}

// writtenReasoning returns the markers that the template writes around a message's reasoning, if it does, and any
// markup that then begins the answer. Head precedes an answer without reasoning.
func (p *probe) writtenReasoning(head string) (markers pair, bridge string) {
	before, after := p.aroundThought()
	between, _, beforeText := strings.Cut(after, sampleText)
	if !beforeText {
		between = atoms(trim(after) + " ")[0]
	}
	between = trim(between)
	for _, known := range reasoningMarkers {
		if _, rest, found := strings.Cut(between, known.close); found && (strings.HasSuffix(trim(before), known.open) || strings.HasSuffix(trim(p.prompt), known.open)) {
			return known, trim(rest)
		}
	}
	_, opening, _ := strings.Cut(head, p.header)
	emptyBlock := strings.HasSuffix(trim(head), between)
	markers.close = between
	if !emptyBlock {
		markers.close = trim(strings.TrimSuffix(between, trim(opening)))
	}
	if end := closerEnd.FindString(markers.close); end != "" {
		markers.close = trim(end)
	} else if emptyBlock { // then the closer is what also stands before a call
		call := p.turn(Message{Calls: []Call{sampleCall("1")}}, asObject)
		if shared := sharedStart(atoms(between), atoms(trim(strings.TrimPrefix(call, trim(before))))); isMarked(shared) {
			markers.close = trim(shared)
		}
	}
	markers.open = p.openerIn(before, head, between)
	if markers.open == "" || markers.close == "" || markers.open == markers.close {
		return pair{}, ""
	}
	return markers, trim(between[len(markers.close):])
}

// closerEnd matches the start of markup as far as it is plainly one closer: a closing tag, or a line.
var closerEnd = regexp.MustCompile(`^(?:</[^<>]+>|\[/[^\[\]]+\]|.+\n)`)

// aroundThought returns what the template writes before and after the reasoning of an answer, or else of a call.
func (p *probe) aroundThought() (before, after string) {
	carriers := []func(Message) Message{func(m Message) Message { return m }}
	for _, field := range p.reasoningFields() {
		if p.mentions(field) {
			carriers = append(carriers, reasoningIn(field))
		}
	}
	for _, m := range []Message{{Content: sampleText}, {Calls: []Call{sampleCall("1")}}} {
		m.Reasoning = sampleThought
		for _, carry := range carriers {
			if before, after, found := strings.Cut(p.turn(carry(m), asObject), sampleThought); found {
				return before, after
			}
		}
	}
	return "", ""
}

// openerIn returns the marker with which the markup before a thought ends. Between follows the thought.
func (p *probe) openerIn(before, head, between string) string {
	all := atoms(before)
	if written := trim(before[len(sharedStart(all, atoms(p.prompt))):]); written != "" && len(written) < len(trim(before))-len(trim(p.header))+1 {
		return written
	}
	if added := trim(before[len(sharedStart(all, atoms(head))):]); added != "" {
		return added
	}
	// Every turn has it. It begins at the last marker, or with the last line, and must not pass for the closer.
	all = atoms(trim(before))
	for start := len(all) - 1; start >= 0; start-- {
		opener := all[start:].String()
		begins := marker.MatchString(all[start]) || start == 0 || isBlank(all[start-1]) && isMarked(opener) || all[start-1] == "\n"
		if begins && !strings.HasSuffix(between, opener) {
			return opener
		}
	}
	return ""
}

var (
	tagShape     = regexp.MustCompile(`</?([^<>/\s'"]{1,48})>|\[/?([A-Za-z_]{1,48})\]`)
	thinkingName = regexp.MustCompile(`(?i)think|thought|reason`)
)

// tagPairs returns the pair of each tag in a text that begins or ends one.
func tagPairs(text string) (pairs []pair) {
	for _, found := range tagShape.FindAllStringSubmatch(text, 10_000) {
		p := pair{"<" + found[1] + ">", "</" + found[1] + ">"}
		if found[1] == "" {
			p = pair{"[" + found[2] + "]", "[/" + found[2] + "]"}
		}
		pairs = append(pairs, p)
	}
	return pairs
}

// thinkingTags returns the tagPairs that are named for thinking.
func thinkingTags(text string) []pair {
	return slices.DeleteFunc(tagPairs(text), func(p pair) bool { return !thinkingName.MatchString(p.open) || p.open[1] == '|' })
}

// mentionedReasoning finds the markers of a template that writes no reasoning. Head precedes an earlier answer.
func (p *probe) mentionedReasoning(head string) pair {
	for _, shows := range []func(string) bool{func(s string) bool { return p.mentions(s) }, p.HasToken} {
		for _, known := range reasoningMarkers {
			if shows(known.open) || shows(known.close) {
				return known
			}
		}
	}
	// A prompt, with thinking on or off, ends with a tag that earlier answers do not have.
	_, asked, _ := strings.Cut(p.offered, sampleUser.Content)
	for _, prompt := range []string{p.prompt, asked} {
		added := trim(prompt[len(sharedStart(atoms(prompt[:min(len(prompt), len(head))]), atoms(head))):])
		if tags := tagPairs(added); len(tags) > 0 && (added == tags[0].open || squeeze(added) == tags[0].open+tags[0].close) &&
			(p.mentions(tags[0].close) || p.HasToken(tags[0].close) || thinkingName.MatchString(added)) {
			return tags[0]
		}
	}
	// The template cuts a closer, and what is before it, out of earlier answers.
	for _, found := range splitAt.FindAllStringSubmatch(p.Template, 8) {
		for _, tags := range tagPairs(found[1]) {
			text := p.afterQuestion(Message{Role: "assistant", Content: tags.open + sampleThought + tags.close + sampleText}, sampleUser)
			if strings.Contains(text, sampleText) && !strings.Contains(text, sampleThought) {
				return tags
			}
		}
	}
	for _, tags := range thinkingTags(p.Template) {
		if p.HasToken(tags.open) && p.HasToken(tags.close) {
			return tags
		}
	}
	return pair{}
}

var splitAt = regexp.MustCompile(`split\(\s*['"]([^'"]+)['"]`)

// findNoise lists the answer's markers as they are dropped: special tokens anywhere, and other closers at the end.
func (f *framing) findNoise() {
	isSpecial := func(markup string) bool { return strings.Contains(markup, "<|") || strings.Contains(markup, "<｜") }
	if isSpecial(f.answer.open) {
		f.noise = append(f.noise, exactly(f.answer.open))
	}
	closers := solid(f.answer.close)
	for i, closer := range closers {
		if isSpecial(closer) {
			f.noise = append(f.noise, exactly(closer))
		} else if i == 0 {
			f.noise = append(f.noise, exactly(closer).then(anyOf(closers[1:].String()), words("$")))
		}
	}
}

// closePattern returns the Syntax pattern of an answer's closer, which a model may leave out.
func (p pair) closePattern() string { return mayLack(p.close) }
