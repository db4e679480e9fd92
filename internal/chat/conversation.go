package chat

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"math"
	"slices"
	"strings"

	"verbatim/internal/chat/prompt"
	"verbatim/internal/conversation"
	"verbatim/internal/vision"
	"verbatim/models"
)

// Render returns the text of a request's prompt.
func (s *Service) Render(ctx context.Context, request *Request) (text string, _ error) {
	arranged, err := s.arrange(request)
	if err != nil {
		return "", err
	}
	err = s.account.prepareAside(ctx, func() error {
		built, err := s.render(ctx, request, arranged)
		if err != nil {
			return err
		}
		text = request.Images.Replace(built.Text(), shownPicture)
		return s.account.newHolding(ctx).add(len(text))
	})
	return text, err
}

// CountTokens returns the length of a request's prompt, even one that does not fit the context. Far beyond
// that, it is an estimate.
func (s *Service) CountTokens(ctx context.Context, request *Request) (count int, _ error) {
	arranged, err := s.arrange(request)
	if err != nil {
		return 0, err
	}
	pictures, err := s.readPictures(ctx, request.Images, math.MaxInt)
	if err != nil {
		return 0, err
	}
	err = s.account.prepareAside(ctx, func() (err error) {
		count, err = s.countTokens(ctx, request, arranged, pictures)
		return err
	})
	return count, err
}

func (s *Service) countTokens(ctx context.Context, request *Request, arranged prompt.Arranged, pictures []*vision.Picture) (int, error) {
	exactUpTo := max(1<<18, s.config.ContextSize)
	if estimate, exceeds := s.config.Vocabulary.Exceeds(exactUpTo, textsOf(arranged, request.Unlisted)...); exceeds {
		return estimate, nil
	}
	built, err := s.render(ctx, request, arranged)
	if err != nil {
		return 0, err
	}
	if estimate, exceeds := s.config.Vocabulary.Exceeds(exactUpTo, built.Text()); exceeds {
		return estimate, nil
	}
	tokens, err := promptTokens(built, pictures)
	return len(tokens), err
}

func promptTokens(built rendered, pictures []*vision.Picture) ([]Token, error) {
	tokens, err := built.Tokens(pictures...)
	if err != nil {
		return nil, Invalidf("messages", "%v", err)
	}
	return tokens, nil
}

// arrange returns a request's conversation, if it keeps the rules that are the same in every dialect.
func (s *Service) arrange(r *Request) (prompt.Arranged, error) {
	if err := s.require(models.Generative); err != nil {
		return prompt.Arranged{}, err
	}
	arranged, err := prompt.Arrange(prompt.Source{
		Conversation: conversation.Conversation{Messages: r.Messages, Tools: r.Tools},
		InPieces:     r.InPieces, Prefill: r.Prefill, PrefillIfOpen: r.PrefillIfOpen, DefaultSystem: s.config.System,
	})
	named := func(tool Tool) bool { return tool.Name == r.OnlyTool }
	switch {
	case err != nil:
		err = Invalidf("messages", "%v", err)
	case len(arranged.Messages) > MaxMessages:
		err = Invalidf("messages", "%d messages are more than the limit of %d", len(arranged.Messages), MaxMessages)
	case len(r.Tools) > MaxTools:
		err = Invalidf("tools", "%d tools are more than the limit of %d", len(r.Tools), MaxTools)
	case r.OnlyTool != "" && !slices.ContainsFunc(r.Tools, named):
		err = Invalidf("tool_choice", "no tool is named %.100q", r.OnlyTool)
	case r.ToolChoice == ToolsRequired && len(r.Tools) == 0:
		err = Invalidf("tool_choice", "a call is required, but there are no tools")
	}
	return arranged, err
}

// rendered is a request's prompt, and the limit on the reasoning that follows it.
type rendered struct {
	*prompt.Prompt
	budget     int // negative for none
	thoughtEnd string
}

func (s *Service) render(ctx context.Context, request *Request, arranged prompt.Arranged) (rendered, error) {
	d := s.plain
	if len(request.Tools) > 0 {
		d = s.withTools
	}
	r := rendered{budget: *cmp.Or(request.Thinking.Budget, s.config.ThinkingBudget, new(-1)), thoughtEnd: d.ThoughtEnd}
	thinking := request.Thinking.Thinking
	if r.budget == 0 {
		thinking.On = new(false)
	}
	variables, unheard := d.Template.Variables(s.config.Variables, thinking, request.Variables)
	if unheard {
		r.budget = 0
	}
	if !s.config.HideSchema {
		arranged.Messages = withSchema(arranged.Messages, request)
	}
	options := prompt.Options{Variables: variables, Structured: request.IsSet(), Done: ctx.Done(), Unlisted: request.Unlisted, Images: request.Images}
	var err error
	r.Prompt, err = d.Build(s.config.Vocabulary, arranged, options)
	if err != nil {
		return r, Invalidf("messages", "the model's chat template refuses this conversation: %v", err)
	}
	return r, nil
}

// withSchema shows the model the schema of its answer. That goes last, so that all before it stays cached whatever
// schema the next request has.
func withSchema(messages []Message, request *Request) []Message {
	var schema bytes.Buffer
	if json.Compact(&schema, request.Schema) != nil || bytes.Equal(schema.Bytes(), AnyObject) || request.ToolChoice == ToolsRequired {
		return messages
	}
	note := "Answer with JSON that fits this schema:\n" + schema.String()
	if len(request.Tools) > 0 && request.ToolChoice == ToolsAuto {
		note = "When you need no more tools, give the final answer as JSON that fits this schema:\n" + schema.String()
	}
	last := len(messages) - 1
	if last < 0 || messages[last].Role == "assistant" {
		return append(slices.Clip(messages), Message{Role: "user", Content: note})
	}
	messages = slices.Clone(messages)
	messages[last].Content += "\n\n" + note
	return messages
}

// textsOf returns the parts of a conversation that reach the prompt under any template, to judge its length early.
func textsOf(arranged prompt.Arranged, unlisted map[string]bool) (texts []string) {
	for _, message := range arranged.Messages {
		text := message.Content
		if _, answer, found := strings.Cut(text, "</think>"); found && message.Role == "assistant" {
			text = answer // templates drop earlier reasoning
		}
		texts = append(texts, text)
		for _, call := range message.Calls {
			texts = append(texts, call.Name, call.Arguments)
		}
	}
	for _, tool := range arranged.Tools {
		if !unlisted[tool.Name] {
			texts = append(texts, tool.Description)
		}
	}
	return append(texts, arranged.Prefill.Reasoning, arranged.Prefill.Content)
}
