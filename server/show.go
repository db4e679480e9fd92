package server

import (
	"context"
	"fmt"
	"strings"

	"verbatim/internal/config"
	"verbatim/models"
	"verbatim/toolparsers"
)

// showToolFormats prints the format of each model that generates text. It loads no weights.
func showToolFormats(ctx context.Context, command *config.Command) error {
	offer, err := newCatalog(ctx, command)
	if err != nil {
		return err
	}
	for _, entry := range offer.List() {
		header := entry.Header()
		if header.Fault != nil {
			return header.Fault
		}
		if header.Info.Kind != models.Generative {
			continue
		}
		service, err := entry.WithoutEngine(header.Info)
		if err != nil {
			return err
		}
		fmt.Printf("%s: %s format\n%s", service.Name(), service.ToolFormat(), describeSyntax(service.Syntax()))
	}
	return nil
}

var valueNames = map[toolparsers.Values]string{
	toolparsers.JSONValues:   "a JSON object",
	toolparsers.PythonValues: "key=literal, as in Python",
	toolparsers.TaggedValues: "each between tags",
	toolparsers.GemmaValues:  "{key:value}, with bare keys",
}

// describeSyntax lists the patterns that a format has, quoted so that white space shows.
func describeSyntax(s toolparsers.Syntax) string {
	var text strings.Builder
	line := func(name string, patterns ...string) {
		if pattern := strings.ReplaceAll(strings.Join(patterns, ""), "{_}", ""); pattern != "" {
			fmt.Fprintf(&text, "  %-14s%q\n", name, pattern)
		}
	}
	if s.ReasoningClose != "" {
		line("reasoning", s.ReasoningOpen, "{text}", s.ReasoningClose)
	}
	if s.AnswerOpen+s.AnswerClose != "" {
		line("answer", s.AnswerOpen, "{text}", s.AnswerClose)
	}
	if len(s.Call) == 0 {
		return text.String() + "  calls         cannot be read, so requests with tools are refused\n"
	}
	line("before calls", s.Open)
	line("call", s.Call[0])
	line("between calls", s.Separator)
	line("after calls", s.Close)
	fmt.Fprintf(&text, "  %-14s%s\n", "arguments", valueNames[s.Values])
	if s.Values == toolparsers.TaggedValues && len(s.Quotings) == 0 {
		line("  any", s.Tags.BeforeKey, "{key}", s.Tags.AfterKey, "{value}", s.Tags.AfterValue)
	}
	for _, q := range s.Quotings {
		line("  "+q.Types[0], s.Tags.BeforeKey, "{key}", q.AfterKey, "{value}", q.AfterValue)
	}
	line("  between", s.Tags.Separator)
	line("  item's key", s.Tags.Item)
	line("  quote", s.Tags.Quote)
	return text.String()
}
