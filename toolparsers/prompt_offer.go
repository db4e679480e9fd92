package toolparsers

import (
	"slices"
	"strings"
)

// offerTools makes sure that the prompt lists the tools and says how to call them.
func (f *format) offerTools(messages []Message, tools []Tool) Conversation {
	switch {
	case f.plan.describeTools && f.family.offer != nil:
		return Conversation{Messages: f.family.offer(messages, tools)}
	case f.plan.describeTools:
		return Conversation{Messages: f.instruct(messages, listTools(tools)+"\n\n"+f.howToCall())}
	case f.plan.remindHowToCall && startsWithSystem(messages):
		messages = f.instruct(messages, f.howToCall())
	}
	return Conversation{Messages: messages, Tools: f.plan.repairTools(tools)}
}

func startsWithSystem(messages []Message) bool {
	return len(messages) > 0 && messages[0].Role == "system"
}

// instruct adds text to the system message, or to the first user message if the template has no system role.
func (f *format) instruct(messages []Message, text string) []Message {
	if f.plan.noSystem {
		if i := slices.IndexFunc(messages, func(m Message) bool { return m.Role == "user" }); i >= 0 {
			messages[i].Content = paragraphs(text, messages[i].Content)
			return messages
		}
		return slices.Insert(messages, 0, Message{Role: "user", Content: text})
	}
	for i, m := range slices.Backward(messages) {
		if m.Role == "system" && (i == 0 || f.plan.lastSystemWins) {
			messages[i].Content = paragraphs(m.Content, text)
			return messages
		}
	}
	return slices.Insert(messages, 0, Message{Role: "system", Content: text})
}

func listTools(tools []Tool) string {
	lines := []string{"# Tools\n\nYou can call these functions to help the user:\n<tools>"}
	for _, tool := range tools {
		lines = append(lines, `{"type": "function", "function": `+bareDefinition(tool)+`}`)
	}
	return strings.Join(append(lines, "</tools>"), "\n")
}

func (f *format) howToCall() string {
	s := f.family.usual
	example := Call{ID: "a1B2c3D4e", Name: "function_name", Arguments: `{"argument_name": "value"}`}
	return "To call a function, write its name and arguments in exactly this form:\n" + s.writeCalls(s.Call[0], []Call{example}, 0)
}

// bareDefinition returns a tool without the type and function wrapper.
func bareDefinition(tool Tool) string {
	for _, m := range members(string(tool.Definition)) {
		if m.key == "function" {
			return spaced(m.value)
		}
	}
	return `{"name": ` + quote(tool.Name) + `, "description": ` + quote(tool.Description) +
		`, "parameters": ` + spaced(string(tool.Parameters)) + `}`
}

// bareDefinitions returns a JSON array of the tools' bare definitions.
func bareDefinitions(tools []Tool) string {
	definitions := make([]string, len(tools))
	for i, tool := range tools {
		definitions[i] = bareDefinition(tool)
	}
	return "[" + strings.Join(definitions, ", ") + "]"
}
