package toolparsers

import (
	"slices"
	"strings"
)

// Syntax derives its openers from those that the parser reads, so no call can begin unseen by a constraint.
func (f *format) Syntax(turn Turn) Syntax {
	s := f.family.syntax
	at := startOf(turn, f.reasoning)
	s.Headers = slices.Clone(s.Headers)
	s.Openers = slices.Concat(s.Openers, publishOpeners(f.family.openers))
	s.NextOpeners = publishOpeners(f.family.next)
	spellings := slices.Concat([]Spelling{f.family.usual}, f.family.others)
	if at.prefill != "" {
		s.Prefill = at.prefill
		s.AnswerOpen = ""
		s.ReasoningOpen = ""
		s.ReasoningClose = ""
		spellings = slices.DeleteFunc(spellings, func(s Spelling) bool { return s.First })
	} else {
		s.FirstOpeners = publishOpeners(f.family.first)
	}
	for i := range spellings {
		spellings[i] = spellings[i].published()
	}
	if len(spellings) > 0 {
		s.Spelling = spellings[0]
		s.Others = spellings[1:]
	}
	if f.family.begin != nil || at.markers.open == "" {
		return s
	}
	s.FirstOpeners = append(s.FirstOpeners, at.markers.open)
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
	patterns := []*string{&s.Open, &s.Separator, &s.Close}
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
		declared := strings.Replace(o.pattern.published("{name}"), `"{_}{name}{_}"`, `"{name}"`, 1) // white space in quotes is part of a name
		patterns = append(patterns, declared+o.later)
		if !o.unmarked && slices.Contains(o.pattern, "NAME") {
			patterns = append(patterns, o.pattern.published("{word}"))
		}
	}
	return patterns
}

// published returns a Syntax pattern that matches a prefix of whatever p matches. It does not look ahead
// from a declared name, since a constraint can still mend a call that it takes over there.
func (p pattern) published(name string) string {
	var parts []string
	for i, word := range p {
		switch {
		case word == "$", word == "&" && name == "{name}" && slices.Contains(p[:i], "NAME"):
			return loosely(strings.Join(parts, " "))
		case word == "&":
		case word == "NAME":
			parts = append(parts, name)
		case word == "WORD":
			parts = append(parts, "{word}")
		case word == "KEY":
			parts = append(parts, "{any}")
		case word[0] == '?':
			parts = append(parts, "{"+word+"}")
		default:
			parts = append(parts, word)
		}
	}
	return loosely(strings.Join(parts, " "))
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
