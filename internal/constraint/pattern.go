package constraint

import (
	"regexp"
	"strings"

	"verbatim/internal/grammar"
	"verbatim/toolparsers"
)

const (
	namePlaceholder      = "{name}"
	argumentsPlaceholder = "{arguments}"
)

var placeholder = regexp.MustCompile(`\{(?:name|arguments|index|id)\}|(?:\{_\})+`)

// compilePattern returns the rule for a pattern of toolparsers.Syntax. The callee is used only if the
// pattern mentions it.
func compilePattern(pattern string, c callee) grammar.Rule {
	var parts []grammar.Rule
	for pattern != "" {
		end := len(pattern)
		if at := placeholder.FindStringIndex(pattern); at != nil {
			if end = at[0]; end == 0 {
				end = at[1]
			}
		}
		switch part := pattern[:end]; {
		case part == namePlaceholder:
			parts = append(parts, c.nameRule())
		case part == argumentsPlaceholder:
			parts = append(parts, c.arguments)
		case part == "{index}":
			parts = append(parts, grammar.Digits())
		case part == "{id}":
			parts = append(parts, grammar.CallID())
		case strings.HasPrefix(part, "{_}"):
			parts = append(parts, grammar.Space)
		default:
			parts = append(parts, grammar.Literal(part))
		}
		pattern = pattern[end:]
	}
	return grammar.Sequence(parts...)
}

// frame is compilePattern for the patterns that do not mention a tool.
func frame(pattern string) grammar.Rule {
	return compilePattern(pattern, callee{arguments: grammar.Sequence()})
}

func styleOf(s toolparsers.Syntax) grammar.Style {
	switch s.Values {
	case toolparsers.PythonValues:
		return grammar.PythonArguments
	case toolparsers.GemmaValues:
		return grammar.GemmaArguments
	case toolparsers.TaggedValues:
		return grammar.TaggedArguments(frame(s.Tags.BeforeKey), frame(s.Tags.AfterKey), s.Tags.AfterValue)
	default:
		return grammar.JSONArguments
	}
}

// proseMarkers joins the texts that a reply without calls may need control tokens for.
func proseMarkers(s toolparsers.Syntax) string {
	return strings.Join([]string{s.ReasoningOpen, s.ReasoningClose, s.AnswerOpen, s.AnswerClose}, "\x00")
}

// markers joins all the texts that control tokens may spell.
func markers(s toolparsers.Syntax) string {
	texts := append([]string{proseMarkers(s), s.Open, s.Separator, s.Close, s.Tags.BeforeKey, s.Tags.AfterKey, s.Tags.AfterValue}, s.Call...)
	if s.Values == toolparsers.GemmaValues {
		texts = append(texts, grammar.GemmaQuote)
	}
	return strings.Join(texts, "\x00")
}
