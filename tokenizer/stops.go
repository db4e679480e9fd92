package tokenizer

// Stops ends a text at the first stop string to be completed; of two that end together, the longer. It holds
// text back only while that could be the start of a stop, and its result does not depend on how the text is cut.
type Stops struct {
	patterns []pattern
	held     []byte
	matched  string
}

// pattern is one stop string and its Knuth-Morris-Pratt automaton, which keeps the cost per byte constant.
type pattern struct {
	text     string
	fallback []int32 // fallback[i] is the longest proper prefix that also ends text[:i+1]
	progress int32
}

// NewStops returns a matcher for one text. Empty stop strings are ignored.
func NewStops(stops []string) *Stops {
	s := &Stops{}
	for _, text := range stops {
		if text == "" {
			continue
		}
		p := pattern{text: text, fallback: make([]int32, len(text))}
		for i := 1; i < len(text); i++ {
			p.fallback[i] = p.after(p.fallback[i-1], text[i])
		}
		s.patterns = append(s.patterns, p)
	}
	return s
}

func (p *pattern) after(progress int32, b byte) int32 {
	for progress > 0 && p.text[progress] != b {
		progress = p.fallback[progress-1]
	}
	if p.text[progress] == b {
		progress++
	}
	return progress
}

// Feed takes the next whole characters and returns the text that is certain to come before any stop. Once a
// stop is complete it returns that too, and no more text.
func (s *Stops) Feed(text string) (released, stop string) {
	if s.matched != "" {
		return "", s.matched
	}
	if len(s.patterns) == 0 {
		return text, ""
	}
	keep := len(s.held)
	for _, b := range []byte(text) {
		s.held = append(s.held, b)
		keep = s.advance(b)
		if s.matched != "" {
			released = string(s.held[:len(s.held)-len(s.matched)])
			s.held = nil
			return released, s.matched
		}
	}
	certain := len(s.held) - keep
	released = string(s.held[:certain])
	s.held = s.held[certain:]
	return released, ""
}

// advance returns the length of the longest partial match.
func (s *Stops) advance(b byte) (longest int) {
	for i := range s.patterns {
		p := &s.patterns[i]
		p.progress = p.after(p.progress, b)
		longest = max(longest, int(p.progress))
		if int(p.progress) == len(p.text) && len(p.text) > len(s.matched) {
			s.matched = p.text
		}
	}
	return longest
}

// Flush ends the text and returns what was held, which did not become a stop. Another text may follow.
func (s *Stops) Flush() string {
	held := string(s.held)
	s.held = nil
	if held != "" {
		for i := range s.patterns {
			s.patterns[i].progress = 0
		}
	}
	return held
}
