package chat

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"verbatim/internal/chat/prompt"
	"verbatim/toolparsers"
)

// rendering is a request's prompt, and what is needed to read the reply to it.
type rendering struct {
	prompt *prompt.Prompt
	format toolparsers.Format
	turn   toolparsers.Turn
}

// Render returns the text of a request's prompt.
func (s *Service) Render(request *Request) (string, error) {
	r, err := s.render(request)
	if err != nil {
		return "", err
	}
	return r.turn.Prompt, nil
}

// CountTokens returns the length of a request's prompt, even one that does not fit the context. Far beyond
// that, it is an estimate.
func (s *Service) CountTokens(request *Request) (int, error) {
	const exactUpTo = 1 << 18
	if estimate, exceeds := s.config.Vocabulary.Exceeds(max(exactUpTo, s.config.ContextSize), request.texts()...); exceeds {
		return estimate, nil
	}
	r, err := s.render(request)
	if err != nil {
		return 0, err
	}
	tokens, err := r.tokens()
	return len(tokens), err
}

func (r *rendering) tokens() ([]Token, error) {
	tokens, err := r.prompt.Tokens()
	if err != nil {
		return nil, Invalidf("messages", "%v", err)
	}
	return tokens, nil
}

func (s *Service) render(request *Request) (*rendering, error) {
	if err := s.require(generates); err != nil {
		return nil, err
	}
	if err := request.check(); err != nil {
		return nil, err
	}
	d := s.plain
	if len(request.Tools) > 0 {
		d = s.withTools
	}
	conversation := toolparsers.Conversation{Messages: linkCalls(request.Messages), Tools: request.Tools}
	var prefill Message
	if last := len(conversation.Messages) - 1; request.Prefill {
		conversation.Messages, prefill = conversation.Messages[:last], conversation.Messages[last]
	}
	built, err := d.template.Build(s.config.Vocabulary, d.format, conversation, prompt.Options{Variables: s.variables(request)})
	if err != nil {
		return nil, Invalidf("messages", "the model's chat template refuses this conversation: %v", err)
	}
	r := &rendering{prompt: built, format: d.format, turn: toolparsers.Turn{Conversation: conversation, Prompt: built.Text()}}
	r.turn.Structured = request.Schema != nil
	if prefill.Content != "" {
		built.Append(answerOpening(d.format.Syntax(r.turn)), prefill.Content)
		r.turn.Prompt = built.Text()
		r.turn.Prefill = prefill.Content
	}
	return r, nil
}

// answerOpening returns the markup that takes a reply from its start to the text of its answer.
func answerOpening(syntax toolparsers.Syntax) string {
	opening := strings.ReplaceAll(syntax.AnswerOpen, "{_}", "")
	if syntax.InReasoning {
		return syntax.ReasoningClose + opening
	}
	return opening
}

func (s *Service) variables(request *Request) map[string]json.RawMessage {
	variables := map[string]json.RawMessage{}
	maps.Copy(variables, s.config.Variables)
	if request.Effort != "" {
		variables["reasoning_effort"], _ = json.Marshal(request.Effort)
	}
	if request.Effort == "none" {
		variables["enable_thinking"] = json.RawMessage("false")
	}
	if request.Thinking != nil {
		variables["enable_thinking"] = json.RawMessage(strconv.FormatBool(*request.Thinking))
	}
	maps.Copy(variables, request.Variables)
	return variables
}

// check holds the rules that are the same in every dialect.
func (r *Request) check() error {
	named := func(tool Tool) bool { return tool.Name == r.OnlyTool }
	switch {
	case len(r.Messages) == 0:
		return Invalidf("messages", "at least one message is required")
	case len(r.Messages) > MaxMessages:
		return Invalidf("messages", "%d messages are more than the limit of %d", len(r.Messages), MaxMessages)
	case len(r.Tools) > MaxTools:
		return Invalidf("tools", "%d tools are more than the limit of %d", len(r.Tools), MaxTools)
	case r.OnlyTool != "" && !slices.ContainsFunc(r.Tools, named):
		return Invalidf("tool_choice", "no tool is named %.100q", r.OnlyTool)
	case r.ToolChoice == ToolsRequired && len(r.Tools) == 0:
		return Invalidf("tool_choice", "a call is required, but there are no tools")
	case r.Prefill && r.Messages[len(r.Messages)-1].Role != "assistant":
		return Invalidf("messages", "only a last message of the assistant can be continued")
	}
	return nil
}

// texts returns the parts of a request that reach the prompt under any template, to judge its length early.
func (r *Request) texts() (texts []string) {
	for _, message := range r.Messages {
		text := message.Content
		if _, answer, found := strings.Cut(text, "</think>"); found && message.Role == "assistant" {
			text = answer // templates drop earlier reasoning
		}
		texts = append(texts, text)
		for _, call := range message.Calls {
			texts = append(texts, call.Arguments)
		}
	}
	for _, tool := range r.Tools {
		texts = append(texts, tool.Description)
	}
	return texts
}

// linkCalls gives each call an id, and each result the id and name of its call. Results without an id answer
// the calls before them in order. Made-up ids depend only on what precedes them, so prompts keep their prefix.
func linkCalls(original []Message) []Message {
	messages := slices.Clone(original)
	names := map[string]string{}
	var latest []Call
	made, answered := 0, 0
	for i := range messages {
		message := &messages[i]
		if len(message.Calls) > 0 {
			latest = slices.Clone(message.Calls)
			answered = 0
			message.Calls = latest
		}
		for j := range message.Calls {
			made++
			if latest[j].ID == "" {
				latest[j].ID = fmt.Sprintf("call_%04d", made)
			}
			names[latest[j].ID] = latest[j].Name
		}
		if message.Role != "tool" {
			continue
		}
		if message.CallID == "" && answered < len(latest) {
			message.CallID = latest[answered].ID
		}
		answered++
		if message.Name == "" {
			message.Name = names[message.CallID]
		}
	}
	return messages
}
