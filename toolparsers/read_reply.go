package toolparsers

import (
	"cmp"
	"slices"
	"strings"
	"unicode/utf8"
)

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
	for _, markers := range slices.Concat([]pair{usual}, reasoningMarkers, thinkingTags(prompt[max(0, len(prompt)-maxName):])) {
		if markers.open != "" && strings.HasSuffix(prompt, markers.open) {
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
	reasoned bool // a marker has been read
	thoughts *scanner
	answer   *scanner
}

func newReply(f *format, turn Turn) *reply {
	r := &reply{}
	at := startOf(turn, f.framing.reasoning)
	r.answer = newScanner(&f.family, turn, &r.out, Content)
	r.answer.drop(f.family.noise...)
	r.answer.state, r.state = r.answer.atStart, r.inAnswer
	r.answer.prose.opener = cmp.Or(at.markers, f.framing.reasoning).open
	r.answer.prose.add(at.prefill)
	if at.prefill == "" {
		r.answer.lead = f.framing.answer.open
	}
	if len(turn.Tools) > 0 && at.prefill == "" {
		r.answer.first = slices.Concat(f.family.first, f.family.openers)
		if !turn.Structured {
			r.answer.bare = f.bare.first
			r.answer.first = append(r.answer.first, f.bare.first...)
		}
	}
	if f.family.channels != nil {
		f.family.channels.attach(r.answer)
		return r
	}
	if markers := cmp.Or(at.markers, f.framing.reasoning); markers.open != "" {
		r.answer.strays = r.answer.watch(exactly(markers.close), exactly(markers.open).then(words("$")))
	}
	r.markers, r.inside = at.markers, at.inside
	if r.markers.open != "" {
		r.thoughts = newScanner(&f.family, turn, &r.out, Reasoning)
		r.state = r.atMarker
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

// atMarker reads the reasoning's markers where a reply or one of its parts begins. Models repeat them, and
// close what was never open.
func (r *reply) atMarker() bool {
	layout := r.span(maxSpace, isSpace)
	rest := r.from(layout)
	switch n, v := rest.hasAny(r.markers.open, r.markers.close); {
	case v == maybe:
		return false
	case v == yes:
		r.inside = rest.has(r.markers.open) == yes
		r.reasoned = true
		r.in = rest.in[n:]
		r.state = r.afterSpace(r.atMarker)
	case r.inside:
		r.state = r.afterSpace(r.inReasoning)
	case r.reasoned:
		r.state = r.atWrapper
	default:
		r.state = r.inAnswer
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
	r.thoughts.restart()
	r.in = r.in[length:]
	r.inside, r.reasoned = false, true
	r.state = r.afterSpace(r.atMarker)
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
			r.answer.drop(exactly(wrapper.close))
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
