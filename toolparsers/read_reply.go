package toolparsers

import (
	"slices"
	"strings"
	"unicode/utf8"
)

// pair is the markers around reasoning or an answer.
type pair struct{ open, close string }

// reasoningMarkers are the ways to mark reasoning, whatever the tool format.
var reasoningMarkers = []pair{
	{"[THINK]", "[/THINK]"},
	{"<|START_THINKING|>", "<|END_THINKING|>"},
	{"<|channel>thought", "<channel|>"},
	{"<seed:think>", "</seed:think>"},
	{"<|inner_prefix|>", "<|inner_suffix|>"},
	{"Here are my reasoning steps:", "[BEGIN FINAL RESPONSE]"},
	{"<think>", "</think>"},
}

// reasoningOf returns the markers that a model's template or vocabulary shows, if any.
func reasoningOf(m Model) pair {
	for _, shows := range []func(string) bool{func(s string) bool { return strings.Contains(m.Template, s) }, m.HasToken} {
		for _, markers := range reasoningMarkers {
			if shows(markers.open) || shows(markers.close) {
				return markers
			}
		}
	}
	return pair{}
}

// start is where in a reply the prompt leaves the model.
type start struct {
	markers pair   // of the reasoning that is open or may begin
	inside  bool   // it is open
	prefill string // the answer so far
}

func startOf(turn Turn, usual pair) start {
	if turn.Prefill != "" {
		thought, opens := strings.CutPrefix(strings.TrimLeft(turn.Prefill, spaces), usual.open)
		if !opens || usual.open == "" {
			return start{prefill: turn.Prefill}
		}
		_, answer, closes := strings.Cut(thought, usual.close)
		answer = strings.TrimLeft(answer, spaces)
		if answer != "" {
			return start{prefill: answer}
		}
		return start{markers: usual, inside: !closes}
	}
	prompt := strings.TrimRight(turn.Prompt, spaces)
	for _, markers := range reasoningMarkers {
		if strings.HasSuffix(prompt, markers.open) {
			return start{markers: markers, inside: true}
		}
	}
	return start{markers: usual}
}

// reply is the Parser of every format. It splits off the reasoning, and hands each part to a scanner.
type reply struct {
	window
	state   state
	out     output
	partial string // the first bytes of a character

	markers  pair
	inside   bool
	thoughts *scanner
	answer   *scanner
}

func newReply(f *family, turn Turn, reasoning pair) *reply {
	r := &reply{}
	at := startOf(turn, reasoning)
	r.answer = newScanner(f, turn, &r.out, Content)
	r.answer.drop(f.noise...)
	r.answer.state, r.state = r.answer.atStart, r.inAnswer
	if f.begin != nil {
		r.answer.state = f.begin(r.answer)
		return r
	}
	if len(turn.Tools) > 0 && at.prefill == "" {
		r.answer.first = slices.Concat(f.first, f.openers)
	}
	r.markers, r.inside = at.markers, at.inside
	if r.markers.open != "" {
		r.thoughts = newScanner(f, turn, &r.out, Reasoning)
		r.state = r.atStart
	}
	return r
}

func (r *reply) Feed(text string) []Delta {
	text = r.partial + text
	whole := wholeCharacters(text)
	r.in += text[:whole]
	r.partial = text[whole:]
	r.run()
	return r.out.drain()
}

func (r *reply) Flush(ended bool) []Delta {
	r.last = true
	r.run()
	if r.inside {
		r.thoughts.flush(ended)
	} else {
		r.answer.flush(ended)
	}
	return r.out.drain()
}

// wholeCharacters returns the length of text without an unfinished last character.
func wholeCharacters(text string) int {
	for i := len(text) - 1; i >= 0 && i > len(text)-utf8.UTFMax; i-- {
		if utf8.RuneStart(text[i]) && !utf8.FullRuneInString(text[i:]) {
			return i
		}
	}
	return len(text)
}

func (r *reply) run() {
	for more := true; more; {
		more = r.state()
	}
}

// atStart looks for the opening marker, which some models repeat after the prompt's.
func (r *reply) atStart() bool {
	layout := r.span(maxSpace, isSpace)
	switch r.from(layout).has(r.markers.open) {
	case maybe:
		return false
	case yes:
		r.in = r.in[layout+len(r.markers.open):]
		r.inside = true
	case no:
	}
	r.state = r.inAnswer
	if r.inside {
		r.state = r.afterSpace(r.inReasoning)
	}
	return true
}

// afterSpace returns a state that drops white space and goes on to next.
func (r *reply) afterSpace(next state) state {
	return func() bool {
		r.in = strings.TrimLeft(r.in, spaces)
		if r.in == "" {
			return false
		}
		r.state = next
		return true
	}
}

func (r *reply) inReasoning() bool {
	at, length, v := r.search("\n"+r.markers.close, r.markers.close)
	r.thoughts.feed(r.in[:at])
	r.in = r.in[at:]
	if v != yes {
		return false
	}
	r.thoughts.flush(false)
	r.in = r.in[length:]
	r.inside = false
	r.state = r.afterSpace(r.atWrapper)
	return true
}

// search finds the first place where one of the markers stands or may stand, or else the window's end.
func (w window) search(markers ...string) (at, length int, v verdict) {
	for ; at < len(w.in); at++ {
		for _, marker := range markers {
			if w.in[at] != marker[0] {
				continue
			}
			v = w.from(at).has(marker)
			if v != no {
				return at, len(marker), v
			}
		}
	}
	return at, 0, no
}

// atWrapper drops the plain-text tags that a family puts around an answer that follows reasoning.
func (r *reply) atWrapper() bool {
	if wrapper := r.answer.family.wrapper; wrapper.open != "" {
		switch r.has(wrapper.open) {
		case maybe:
			return false
		case yes:
			r.in = r.in[len(wrapper.open):]
			r.answer.drop(wrapper.close)
		case no:
		}
	}
	r.state = r.inAnswer
	return true
}

func (r *reply) inAnswer() bool {
	r.answer.feed(r.in)
	r.in = ""
	return false
}
