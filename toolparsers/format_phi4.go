package toolparsers

import "slices"

// phi4Mini is a JSON array of calls between <|tool_call|> and <|/tool_call|>, or after the word functools.
func phi4Mini(p *probe) family {
	f := callArray("<|tool_call|>", "<|/tool_call|>", callObject("", "name", "arguments", ""))
	f.signed = p.mentions("<|tool|>", "<|/tool|>")
	f.acceptArray("functools[", "")
	if f.signed { // the official template reads the tools from the system message
		f.offer = func(messages []Message, tools []Tool) []Message {
			if !startsWithSystem(messages) {
				messages = slices.Insert(messages, 0, Message{Role: "system", Content: "You are a helpful assistant with some tools."})
			}
			messages[0] = withField(messages[0], "tools", quote(bareDefinitions(tools)))
			return messages
		}
	}
	return f
}
