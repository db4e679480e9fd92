package toolparsers

import (
	"slices"
	"strings"
)

// Syntax derives its openers from those that the parser reads, so no call can begin unseen by a constraint.
func (f *format) Syntax(turn Turn) Syntax {
	s := f.family.syntax
	at := startOf(turn, f.framing.reasoning)
	s.Headers = slices.Clone(s.Headers)
	s.Openers = slices.Concat(s.Openers, publishOpeners(f.family.openers))
	s.NextOpeners = publishOpeners(f.family.next)
	first := f.family.first
	spellings := slices.Concat([]Spelling{f.family.usual}, f.family.others)
	if !turn.Structured && f.family.channels == nil {
		first = slices.Concat(first, f.bare.first)
		s.NextOpeners = append(s.NextOpeners, publishOpeners(f.bare.first)...)
		spellings = append(spellings, f.bare.others...)
	}
	if strings.HasSuffix(strings.TrimRight(turn.Prompt, spaces), f.framing.answer.open) && f.framing.answer.open != "" {
		s.AnswerOpen = ""
	}
	if at.prefill != "" {
		s.Prefill = at.prefill
		s.AnswerOpen = ""
		s.ReasoningOpen = ""
		s.ReasoningClose = ""
		spellings = slices.DeleteFunc(spellings, func(s Spelling) bool { return s.First })
	} else {
		s.FirstOpeners = publishOpeners(first)
	}
	for i := range spellings {
		spellings[i] = spellings[i].published()
	}
	if len(spellings) > 0 {
		s.Spelling = spellings[0]
		s.Others = spellings[1:]
	}
	if f.family.channels != nil || at.markers.open == "" {
		return s
	}
	s.FirstOpeners = append(s.FirstOpeners, at.markers.open, at.markers.close)
	if at.inside || !strings.HasSuffix(strings.TrimRight(turn.Prompt, spaces), at.markers.close) {
		s.ReasoningOpen = at.markers.open
		s.ReasoningClose = at.markers.close
		s.InReasoning = at.inside
	}
	return s
}

// published returns a copy of the spelling that has only the documented placeholders.
func (s Spelling) published() Spelling {
	s.Call = slices.Clone(s.Call)
	s.Quotings = slices.Clone(s.Quotings)
	patterns := []*string{&s.Open, &s.Separator, &s.Close, &s.Tags.BeforeKey, &s.Tags.AfterKey, &s.Tags.Separator}
	for i := range s.Call {
		patterns = append(patterns, &s.Call[i])
	}
	for _, p := range patterns {
		*p = usualSpace.ReplaceAllString(*p, "{_}")
	}
	return s
}

func publishOpeners(openers []opener) (patterns []string) {
	for _, o := range openers {
		patterns = append(patterns, o.pattern.published("{name}")+o.later)
		if !o.unmarked && o.pattern.has(nameWord) {
			patterns = append(patterns, o.pattern.published("{word}"))
		}
	}
	return patterns
}

// published returns a Syntax pattern that matches a prefix of whatever p matches. It does not look ahead
// from a declared name, since a constraint can still mend a call that it takes over there.
func (p pattern) published(name string) string {
	var text, gap string
	for i, w := range p {
		if w.kind == turnEnd || w.kind == lookAhead && name == "{name}" && p[:i].has(nameWord) {
			break
		}
		if w.kind == lookAhead {
			continue
		}
		if !w.glued {
			text += gap
		}
		gap = "{_}"
		switch w.kind {
		case nameWord:
			text += name
		case anyWord:
			text += "{word}"
		case keyWord:
			text += "{any}"
		case optionalWord:
			text += "{?" + w.inner.lead() + "}"
			gap = "" // it brings its own
		default:
			text += w.text
		}
	}
	return text
}

// loosely makes a Syntax pattern in which each blank is optional white space.
func loosely(text string) string {
	words := strings.Split(text, " ")
	for i, word := range words[:len(words)-1] {
		if !strings.HasPrefix(word, "{?") { // which brings its own
			words[i] += "{_}"
		}
	}
	return strings.Join(words, "")
}
