package prompt

import (
	"errors"
	"fmt"
	"slices"

	"verbatim/internal/conversation"
)

// Source is a conversation as a dialect has translated it, with nothing joined, moved or added.
type Source struct {
	conversation.Conversation
	// InPieces tells that a turn may be spread over several messages, and that system text may stand anywhere.
	InPieces bool
	// Prefill tells that the reply continues the last message, which must be the assistant's. PrefillIfOpen
	// asks for that only if the last turn is the assistant's and has no calls.
	Prefill, PrefillIfOpen bool
	// DefaultSystem, unless empty, comes before a conversation that does not begin with a system message.
	DefaultSystem string
}

// Arranged is a conversation in whole turns, with every result linked to its call.
type Arranged struct {
	conversation.Conversation
	// Prefill is the start of the reply, if the client wrote it. It is not among the messages.
	Prefill conversation.Message
}

// Arrange does the part of fitting that is the same for every template. It does not change its argument.
func Arrange(source Source) (Arranged, error) {
	messages := source.Messages
	if source.InPieces {
		messages = joinPieces(messages)
	}
	if len(messages) == 0 {
		return Arranged{}, errors.New("at least one message is required")
	}
	if source.DefaultSystem != "" && messages[0].Role != "system" {
		messages = slices.Concat([]conversation.Message{{Role: "system", Content: source.DefaultSystem}}, messages)
	}
	arranged := Arranged{Conversation: conversation.Conversation{Messages: linkCalls(messages), Tools: source.Tools}}
	last := messages[len(messages)-1]
	if source.Prefill && last.Role != "assistant" {
		return Arranged{}, errors.New("only a last message of the assistant can be continued")
	}
	if source.Prefill || source.PrefillIfOpen && last.Role == "assistant" && len(last.Calls) == 0 {
		arranged.Prefill = arranged.Messages[len(messages)-1]
		arranged.Messages = arranged.Messages[:len(messages)-1]
	}
	return arranged, nil
}

// linkCalls gives each call an id, and each result the id and name of its call. Results without an id answer
// the calls before them in order. Made-up ids depend only on what precedes them, so prompts keep their prefix.
func linkCalls(original []conversation.Message) []conversation.Message {
	messages := slices.Clone(original)
	names := map[string]string{}
	var latest []conversation.Call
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
