package constraint

import (
	"slices"
	"strings"

	"verbatim/internal/chat/grammar"
	"verbatim/toolparsers"
)

// reply builds the rule for a whole reply: reasoning, then a body.
//
// Text and calls are matched side by side. Text is dropped where one of the parser's openers matches, so from
// there on only a conforming call is left, or else the opener's last byte is refused.
type reply struct {
	Spec
	answer     grammar.Rule          // nil for free text
	callees    map[notation]*callees // nil if no call is allowed
	opening    manner                // of openers
	undeclared grammar.Rule          // the names that no tool has
	triggers   []string              // the literals with which openers begin
}

func newReply(spec Spec, vocab *grammar.Vocabulary) (grammar.Rule, error) {
	r := &reply{Spec: spec}
	compiler := grammar.NewCompiler()
	compiler.DeclaredKeysOnly = spec.DeclaredKeysOnly
	if spec.holdsAnswer() {
		value, err := spec.value(compiler)
		if err != nil {
			return nil, blame(-1, err)
		}
		s := spec.Syntax
		r.answer = grammar.Sequence(offered.compile(s.AnswerOpen), value, offered.compile(s.AnswerClose))
	}
	var names []string
	for _, tool := range spec.Tools {
		names = append(names, tool.Name)
	}
	r.opening = manner{grammar.Literal, anySpace, literals(names)}
	r.undeclared = grammar.Name(names)
	if len(spec.Tools) > 0 || r.hasMessages() {
		r.triggers = triggersOf(spec.Syntax.Openers)
	}
	if spec.Choice == None {
		r.triggers = append(r.triggers, r.openingTokens(vocab)...)
	} else if len(spec.Tools) > 0 {
		if err := r.compileTools(compiler); err != nil {
			return nil, err
		}
	}
	return r.whole(), nil
}

// openingTokens returns the control tokens that begin a longer trigger and have no use but that.
func (r *reply) openingTokens(vocab *grammar.Vocabulary) []string {
	return slices.DeleteFunc(vocab.ControlPieces(), func(piece string) bool {
		return strings.Contains(proseMarkers(r.Syntax), piece) ||
			!slices.ContainsFunc(r.triggers, func(trigger string) bool { return strings.HasPrefix(trigger, piece) })
	})
}

// hasMessages reports whether text, reasoning and calls each stand under a header.
func (r *reply) hasMessages() bool { return len(r.Syntax.Headers) > 0 }

func (r *reply) whole() grammar.Rule {
	s := r.Syntax
	body := r.body()
	switch {
	case s.ReasoningClose == "":
		return body
	case s.InReasoning:
		return r.reasoning(body)
	case s.ReasoningOpen == "":
		return body
	}
	options := []grammar.Rule{body, grammar.Sequence(grammar.Margin, grammar.Voluntary(strings.TrimSpace(s.ReasoningOpen)), r.reasoning(body))}
	if !r.hasMessages() { // some models say with the closer alone that they will not reason
		options = append(options, grammar.Sequence(grammar.Margin, grammar.Voluntary(s.ReasoningClose), body))
	}
	return grammar.Choice(options...)
}

// reasoning is free up to its closing marker. A call that ends the turn inside it counts as a call, so once
// an opener has matched, the turn can end there only by calls that follow their schemas from that opener.
func (r *reply) reasoning(body grammar.Rule) grammar.Rule {
	owesNothing := r.Choice != Required && r.answer == nil
	if r.hasMessages() {
		return grammar.Free(owesNothing, r.exits(grammar.Sequence(grammar.Literal(r.Syntax.ReasoningClose), body))...)
	}
	text := new(grammar.Ref)
	if r.holdsText() { // which has no margin of its own; the parser drops this one
		body = grammar.Sequence(grammar.Margin, body)
	}
	closing := grammar.Exit{Marker: r.Syntax.ReasoningClose, Then: body, Final: true}
	var triggered grammar.Rule
	if r.callees != nil {
		mustClose := grammar.Sequence(literals(r.triggers), grammar.Free(false, closing))
		triggered = grammar.Choice(r.onlyCalls(anywhere), r.mention(text), mustClose)
	}
	text.Rule = grammar.Free(owesNothing, append(r.exits(triggered), closing)...)
	return text
}

// exits returns an exit for each trigger, to a rule that matches from the trigger on, or to none.
func (r *reply) exits(then grammar.Rule) (exits []grammar.Exit) {
	for _, trigger := range r.triggers {
		exits = append(exits, grammar.Exit{Marker: trigger, Then: then, Replay: true})
	}
	return exits
}

// mention matches a trigger that turns out to open no call, and the text after it.
func (r *reply) mention(text grammar.Rule) grammar.Rule {
	return r.unless(r.Syntax.Openers, grammar.Sequence(literals(r.triggers), text))
}

// body is the reply after any reasoning.
func (r *reply) body() grammar.Rule {
	switch {
	case r.Choice == Required:
		return grammar.Sequence(grammar.Margin, r.onlyCalls(allOfThem))
	case r.answer == nil:
		return r.prose()
	}
	answer := r.answer
	if r.Syntax.AnswerOpen != "" {
		answer = grammar.Sequence(grammar.Margin, answer)
	}
	if r.callees == nil || r.Syntax.Prefill != "" {
		return answer
	}
	return grammar.Choice(r.unless(r.Syntax.FirstOpeners, answer), grammar.Sequence(grammar.Margin, r.onlyCalls(allOfThem)))
}

// onlyCalls matches calls to declared tools up to the end of the turn.
func (r *reply) onlyCalls(where func(toolparsers.Spelling) bool) grammar.Rule {
	calls := r.calls(false, where)
	if r.isSingle() {
		return grammar.Sequence(calls, grammar.Margin)
	}
	return grammar.Sequence(calls, grammar.Margin, grammar.Repeat(grammar.Sequence(r.calls(false, anywhere), grammar.Margin)))
}

// unless matches the texts of a rule that do not begin with one of the openers.
func (r *reply) unless(openers []string, text grammar.Rule) grammar.Rule {
	if len(openers) == 0 {
		return text
	}
	return grammar.Unless(grammar.Sequence(anySpace, r.opening.compileAny(openers)), text)
}

// early ends openers where they would wait for a name that follows the arguments, if a tool is strict: by
// then it would be too late to mend them.
func (r *reply) early(openers []string) []string {
	if r.callees == nil || !r.hasStrictTool() {
		return openers
	}
	openers = slices.Clone(openers)
	for i := range openers {
		openers[i], _, _ = strings.Cut(openers[i], anyPlaceholder)
	}
	return openers
}

// prose is free text with calls in it.
func (r *reply) prose() grammar.Rule {
	s := r.Syntax
	text := new(grammar.Ref)
	var first, triggered []grammar.Rule
	switch {
	case !r.hasMessages():
		first = append(first, r.unless(r.early(s.FirstOpeners), text))
	case s.Prefill != "":
		first = append(first, text)
	}
	if r.hasMessages() {
		message := grammar.Sequence(offered.compileAny(s.Headers), text)
		first = append(first, grammar.Sequence(grammar.Margin, message))
		triggered = append(triggered, message, literals(r.triggers))
	}
	if r.callees != nil {
		after := grammar.Margin
		if !r.isSingle() {
			after = r.unless(r.early(s.NextOpeners), text)
		}
		calls := grammar.Sequence(r.calls(true, anywhere), after)
		if slices.ContainsFunc(spellingsOf(s), atStart) {
			first = append(first, grammar.Sequence(inProse.space, r.calls(true, atStart), after))
		}
		triggered = append(triggered, calls, r.mention(text))
		if r.hasMessages() {
			first = append(first, calls)
		}
	}
	text.Rule = grammar.Free(true, r.exits(grammar.Choice(triggered...))...)
	return grammar.Choice(first...)
}
