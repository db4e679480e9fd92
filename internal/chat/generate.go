package chat

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"verbatim/internal/chat/constraint"
	"verbatim/internal/chat/prompt"
	"verbatim/internal/vision"
	"verbatim/models"
	"verbatim/runtime"
	"verbatim/tokenizer/vocab"
	"verbatim/toolparsers"
)

// Chat checks a request, renders it and queues it. All faults of the request show here, before any event.
// The reply must be read or closed, and ends when ctx does.
func (s *Service) Chat(ctx context.Context, request *Request) (*Reply, error) {
	arranged, err := s.arrange(request)
	if err != nil {
		return nil, err
	}
	return s.start(ctx, &request.Generation, request.Images, func(pictures []*vision.Picture) (*job, error) {
		return s.chatJob(ctx, request, arranged, pictures)
	})
}

func (s *Service) chatJob(ctx context.Context, request *Request, arranged prompt.Arranged, pictures []*vision.Picture) (*job, error) {
	if err := s.refuseEarly("messages", textsOf(arranged, request.Unlisted)...); err != nil {
		return nil, err
	}
	built, err := s.render(ctx, request, arranged)
	if err != nil {
		return nil, err
	}
	format, turn := built.Format, built.Turn
	if err := s.refuseEarly("messages", turn.Prompt); err != nil {
		return nil, err
	}
	tokens, err := promptTokens(built, pictures)
	if err != nil {
		return nil, err
	}
	if tokens, err = s.after(request.Preceding, tokens); err != nil {
		return nil, err
	}
	if pictures, err = shownPictures(built, request.Images, pictures); err != nil {
		return nil, err
	}
	syntax := format.Syntax(turn)
	rules, err := s.compile(request, syntax)
	if err != nil {
		return nil, err
	}
	if request.ToolChoice == ToolsNone {
		turn.Tools = nil
	}
	parser := func() toolparsers.Parser { return format.NewParser(turn) }
	j := &job{field: "messages", prompts: [][]Token{tokens}, pictures: pictures, newParser: parser, rules: rules}
	if built.budget >= 0 && syntax.ReasoningClose != "" {
		j.budget = &thoughtBudget{
			vocabulary: s.config.Vocabulary, newParser: parser,
			opener: strings.TrimSpace(syntax.ReasoningOpen), closer: syntax.ReasoningClose, layout: built.thoughtEnd,
			left: built.budget, inside: syntax.InReasoning,
		}
	}
	return j, nil
}

// after joins a prompt to earlier tokens, which have the one BOS.
func (s *Service) after(earlier, prompt []Token) ([]Token, error) {
	if len(earlier) == 0 {
		return prompt, nil
	}
	if len(prompt) > 0 && prompt[0] == s.config.Vocabulary.BOS && s.config.Vocabulary.AddBOS {
		prompt = prompt[1:]
	}
	return slices.Concat(earlier, prompt), s.checkTokens("context", earlier)
}

// Complete is Chat for raw prompts: there is no template and no parser, and control tokens in a text count.
func (s *Service) Complete(ctx context.Context, completion *Completion) (*Reply, error) {
	if err := s.require(models.Generative); err != nil {
		return nil, err
	}
	if count := len(completion.Prompts) * max(1, completion.Choices); count == 0 || count > MaxSequences {
		return nil, Invalidf("prompt", "prompts times n is %d, and must be from 1 to %d", count, MaxSequences)
	}
	return s.start(ctx, &completion.Generation, nil, func([]*vision.Picture) (*job, error) { return s.completionJob(ctx, completion) })
}

func (s *Service) completionJob(ctx context.Context, completion *Completion) (*job, error) {
	j := &job{field: "prompt", newParser: func() toolparsers.Parser { return &plainText{} }}
	if completion.IsSet() {
		var err error
		if j.rules, err = s.compile(&Request{AnswerFormat: completion.AnswerFormat}, toolparsers.Syntax{}); err != nil {
			return nil, err
		}
	}
	if completion.Echo {
		j.echo = completion.Prompts
	}
	for _, input := range completion.Prompts {
		tokens, err := s.rawPrompt(input, completion.Suffix, completion.Infill || completion.Suffix != "")
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return nil, err
		}
		if len(tokens) >= s.config.ContextSize { // here too, so that the other prompts are not read
			return nil, tooLong("prompt", len(tokens), s.config.ContextSize)
		}
		j.prompts = append(j.prompts, tokens)
	}
	return j, nil
}

func (s *Service) rawPrompt(input Input, suffix string, infill bool) ([]Token, error) {
	vocabulary := s.config.Vocabulary
	if err := s.refuseEarly("prompt", input.Text, suffix); err != nil {
		return nil, err
	}
	if input.Tokens != nil && !infill {
		return input.Tokens, s.checkTokens("prompt", input.Tokens)
	}
	encode := func(text string) ([]Token, error) { return vocabulary.EncodeMarkup(text, nil) }
	if infill {
		if vocabulary.FillPrefix == vocab.None || vocabulary.FillSuffix == vocab.None || vocabulary.FillGap == vocab.None {
			return nil, Invalidf("suffix", "%s has no fill-in-the-middle tokens", s.config.Name)
		}
		encode = vocabulary.Encode // code may well spell those very tokens
	}
	tokens, err := s.tokensOf("prompt", input, encode)
	if err == nil && infill {
		tokens, err = s.aroundGap(tokens, suffix)
	}
	// An empty prompt asks for the start of a document.
	if vocabulary.AddBOS || len(tokens) == 0 && vocabulary.BOS != vocab.None {
		tokens = vocabulary.WithBOS(tokens)
	}
	return tokens, err
}

func (s *Service) aroundGap(before []Token, suffix string) ([]Token, error) {
	vocabulary := s.config.Vocabulary
	after, err := s.tokensOf("suffix", Input{Text: suffix}, vocabulary.Encode)
	tokens := append([]Token{vocabulary.FillPrefix}, before...)
	tokens = append(append(tokens, vocabulary.FillSuffix), after...)
	return append(tokens, vocabulary.FillGap), err
}

// refuseEarly refuses text that is far too long, without spending the time to render or tokenize all of it.
func (s *Service) refuseEarly(field string, texts ...string) error {
	if estimate, exceeds := s.config.Vocabulary.Exceeds(s.config.ContextSize, texts...); exceeds {
		return tooLong(field, estimate, s.config.ContextSize)
	}
	return nil
}

// compile returns the request's constraint, or nil if it needs none.
func (s *Service) compile(request *Request, syntax toolparsers.Syntax) (*constraint.Constraint, error) {
	if len(request.Tools) > 0 && len(syntax.Call) == 0 {
		return nil, Invalidf("tools", "%s writes tool calls in a way that cannot be learned from its chat template; --tool-parser chooses a known format", s.config.Name)
	}
	rules, err := s.constraints.Compile(constraint.Spec{
		Syntax: syntax, Tools: request.Tools, Choice: request.ToolChoice, Only: request.OnlyTool,
		SingleCall: request.SingleCall, Pattern: request.Pattern, Texts: request.Texts,
		Schema: request.Schema, Strict: request.StrictSchema, DeclaredKeysOnly: request.DeclaredKeysOnly,
	})
	if fault, ok := errors.AsType[*constraint.Error](err); ok {
		field := cmp.Or(request.SchemaField, "messages") // without a schema, a prefill is at fault
		if fault.Tool >= 0 {
			field = fmt.Sprintf("tools[%d]", fault.Tool)
		}
		return nil, Invalidf(field, "%v", fault)
	}
	return rules, err
}

// constrained adapts a constraint's state to the scheduler.
type constrained struct {
	*constraint.State
	vocabulary *vocab.Vocabulary
}

// Forced leaves out the last token, which the model may well merge with the free text after it.
func (c constrained) Forced() []runtime.Token {
	const maxBytes = 64
	text := strings.ToValidUTF8(c.State.Forced(maxBytes), "")
	if len(text) < 2 {
		return nil
	}
	tokens, _ := c.vocabulary.EncodeContinuation(text) // a draft may be empty
	return tokens[:max(0, len(tokens)-1)]
}

// plainText is the parser of raw completions: all is content.
type plainText struct{ delta [1]toolparsers.Delta }

func (p *plainText) Feed(text string) []toolparsers.Delta {
	p.delta[0] = toolparsers.Delta{Kind: toolparsers.Content, Text: text}
	return p.delta[:]
}

func (p *plainText) Flush(bool) []toolparsers.Delta { return nil }
