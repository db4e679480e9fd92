package constraint

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"verbatim/internal/chat/grammar"
	"verbatim/toolparsers"
)

// notation identifies a way to write arguments.
type notation string

func notationOf(s toolparsers.Spelling) notation {
	return notation(fmt.Sprintf("%d %q %q", s.Values, s.Tags, s.Quotings))
}

func quoteOf(s toolparsers.Spelling) string { return cmp.Or(s.Tags.Quote, `<|"|>`) }

func styleOf(s toolparsers.Spelling) grammar.Style {
	switch s.Values {
	case toolparsers.PythonValues:
		return grammar.PythonArguments
	case toolparsers.GemmaValues:
		return grammar.GemmaArguments(quoteOf(s))
	case toolparsers.TaggedValues:
		return grammar.TaggedArguments(tagsOf(s))
	default:
		return grammar.JSONArguments
	}
}

var allTypes = []string{"string", "number", "boolean", "null", "array", "object"}

// firstTag matches what a reader takes for the start of some markup.
var firstTag = regexp.MustCompile(`[^\s{>]+>?|\S`)

func tagsOf(s toolparsers.Spelling) grammar.Tags {
	tags := grammar.Tags{BeforeKey: offered.compile(s.Tags.BeforeKey), Separator: offered.compile(s.Tags.Separator), Item: s.Tags.Item}
	quotings := s.Quotings
	if len(quotings) == 0 {
		quotings = []toolparsers.Quoting{{Types: allTypes, AfterKey: s.Tags.AfterKey, AfterValue: s.Tags.AfterValue}}
	}
	for _, q := range quotings {
		tags.Quotings = append(tags.Quotings, grammar.Quoting{
			Types: q.Types, AfterKey: offered.compile(q.AfterKey), AfterValue: q.AfterValue, Escaped: q.Escapes == '\\',
		})
		tags.WordKeys = tags.WordKeys || strings.IndexAny(q.AfterKey, `<>"'`) != 0 || strings.TrimSpace(s.Tags.BeforeKey) == "" ||
			strings.Contains(q.AfterValue, "{key}")
	}
	before, tail, _ := strings.Cut(s.Call[0], argumentsPlaceholder)
	for _, following := range []string{s.Tags.Separator + s.Tags.BeforeKey, tail + s.Close, tail + s.Separator + before} {
		if tag := firstTag.FindString(placeholder.ReplaceAllString(following, " ")); tag != "" {
			tags.Followers = append(tags.Followers, tag)
		}
	}
	return tags
}
