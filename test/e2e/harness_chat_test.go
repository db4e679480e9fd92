package e2e

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"
)

const chatRoute = "/v1/chat/completions"

// asking returns the body of a chat completion with one user message, and more fields.
func asking(text string, fields ...object) object {
	return merged(object{"messages": []object{{"role": "user", "content": text}}}, fields...)
}

// merged returns a copy of a body with fields added or replaced.
func merged(body object, fields ...object) object {
	body = maps.Clone(body)
	for _, more := range fields {
		maps.Copy(body, more)
	}
	return body
}

var streamedWithUsage = object{"stream": true, "stream_options": object{"include_usage": true}}

// chatReply is a chat completion, in the same form whether it was streamed or not.
type chatReply struct {
	Choices []chatChoice
	Usage   document
}

type chatChoice struct {
	Content, Reasoning, Finish string
	Calls                      []chatCall
	Logprobs                   []document
	joined                     *strings.Builder // Content, while it is streamed
}

type chatCall struct{ ID, Name, Arguments string }

func (r chatReply) content() string { return r.Choices[0].Content }
func (r chatReply) cached() int     { return r.Usage.integer("prompt_tokens_details.cached_tokens") }

// chat asks for a whole reply.
func (s *server) chat(t testing.TB, body object) chatReply {
	t.Helper()
	return wholeChatReply(s.post(t, chatRoute, body).ok(t))
}

// chatStreamed asks for a stream, and checks its order.
func (s *server) chatStreamed(t testing.TB, body object) chatReply {
	t.Helper()
	reply, err := s.tryChat(t.Context(), merged(body, streamedWithUsage))
	must(t, err)
	return reply
}

// tryChat asks for a stream or a whole reply, as the body says, on any goroutine.
func (s *server) tryChat(ctx context.Context, body object) (chatReply, error) {
	if body["stream"] == true {
		stream, err := s.tryStream(ctx, chatRoute, body)
		if err != nil {
			return chatReply{}, err
		}
		return stream.collectChat()
	}
	r, err := s.try(ctx, http.MethodPost, chatRoute, body)
	if err != nil {
		return chatReply{}, err
	}
	if r.Status != http.StatusOK {
		return chatReply{}, fmt.Errorf("got %d: %.600s", r.Status, r.Body)
	}
	whole, err := decodeDocument(r.Body)
	return wholeChatReply(whole), err
}

// collectChat reads a stream to its end, after the events that have been read, and closes it.
func (e *eventStream) collectChat(earlier ...sseEvent) (chatReply, error) {
	defer e.close()
	events, err := e.readAll()
	if err != nil {
		return chatReply{}, err
	}
	return collectChat(append(earlier, events...))
}

// chatBothWays asks for a stream and for a whole reply, which must say the same.
func (s *server) chatBothWays(t testing.TB, body object) chatReply {
	t.Helper()
	streamed, whole := s.chatStreamed(t, body), s.chat(t, body)
	equal(t, "the stream", streamed.gist(), whole.gist())
	return whole
}

// gist leaves out what differs between two runs: ids, the use of the cache, and rounding.
func (r chatReply) gist() string {
	gist := fmt.Sprintln(r.Usage.at("prompt_tokens"), r.Usage.at("completion_tokens"), r.Usage.at("completion_tokens_details"))
	for _, choice := range r.Choices {
		gist += fmt.Sprintf("%q %q %s", choice.Content, choice.Reasoning, choice.Finish)
		for _, call := range choice.Calls {
			gist += fmt.Sprintf(" %s(%s)", call.Name, call.Arguments)
		}
		for _, entry := range choice.Logprobs {
			gist += entry.at("bytes").String()
		}
	}
	return gist
}

func wholeChatReply(whole document) chatReply {
	reply := chatReply{Usage: whole.at("usage")}
	for _, d := range whole.list("choices") {
		choice := chatChoice{
			Content: d.text("message.content"), Reasoning: d.text("message.reasoning_content"),
			Finish: d.text("finish_reason"), Logprobs: d.list("logprobs.content"),
		}
		for _, call := range d.list("message.tool_calls") {
			choice.Calls = append(choice.Calls, chatCallOf(call))
		}
		reply.Choices = append(reply.Choices, choice)
	}
	return reply
}

func chatCallOf(call document) chatCall {
	return chatCall{ID: call.text("id"), Name: call.text("function.name"), Arguments: call.text("function.arguments")}
}

// collectChat joins a stream, and fails on anything out of the order that clients depend on.
func collectChat(events []sseEvent) (reply chatReply, err error) {
	if len(events) < 2 || events[len(events)-1] != (sseEvent{Data: "[DONE]"}) {
		return reply, fmt.Errorf("the stream does not end with [DONE]: %.600v", events[max(0, len(events)-2):])
	}
	var identity string
	for i, event := range events[:len(events)-1] {
		chunk, err := decodeDocument([]byte(event.Data))
		if err != nil {
			return reply, err
		}
		own := fmt.Sprint(chunk.at("id"), chunk.at("created"), chunk.at("model"), chunk.has("usage"))
		if i == 0 {
			identity = own
		}
		if own != identity || event.Name != "" || chunk.text("object") != "chat.completion.chunk" {
			return reply, fmt.Errorf("a chunk is unlike the first: %v", event)
		}
		if err := reply.add(chunk); err != nil {
			return reply, fmt.Errorf("%w: %s", err, event.Data)
		}
	}
	if slices.ContainsFunc(reply.Choices, func(c chatChoice) bool { return c.Finish == "" }) {
		return reply, errors.New("a choice has no finish chunk")
	}
	return reply, nil
}

func (r *chatReply) add(chunk document) error {
	if r.Usage.value != nil {
		return errors.New("a chunk follows the usage")
	}
	r.Usage = chunk.at("usage")
	if (r.Usage.value != nil) != (chunk.at("choices").String() == "[]") {
		return errors.New("exactly the chunk with the usage must have no choices")
	}
	for _, choice := range chunk.list("choices") {
		index := choice.integer("index")
		opens := index == len(r.Choices)
		switch {
		case !choice.has("index") || !choice.has("delta") || !choice.has("finish_reason"):
			return errors.New("a choice lacks a field")
		case index > len(r.Choices) || opens != choice.has("delta.role"):
			return errors.New("exactly a choice's first chunk must have the role")
		case opens:
			r.Choices = append(r.Choices, chatChoice{joined: new(strings.Builder)})
		}
		if err := r.Choices[index].add(choice); err != nil {
			return err
		}
	}
	return nil
}

func (c *chatChoice) add(choice document) error {
	if c.Finish != "" {
		return errors.New("a chunk follows its choice's finish")
	}
	c.Finish = choice.text("finish_reason")
	c.joined.WriteString(choice.text("delta.content"))
	c.Content = c.joined.String()
	c.Reasoning += choice.text("delta.reasoning_content")
	c.Logprobs = append(c.Logprobs, choice.list("logprobs.content")...)
	for _, delta := range choice.list("delta.tool_calls") {
		switch call, index := chatCallOf(delta), delta.integer("index"); {
		case index == len(c.Calls) && call.ID != "" && call.Name != "" && delta.text("type") == "function":
			c.Calls = append(c.Calls, call)
		case index == len(c.Calls)-1 && !delta.has("id") && !delta.has("function.name"):
			c.Calls[index].Arguments += call.Arguments
		default:
			return errors.New("exactly a call's first delta must have its id and name")
		}
	}
	return nil
}
