package toolparsers

import "slices"

// internLM2 is <|action_start|><|plugin|>{"name": NAME, "parameters": ARGS}<|action_end|>. Its template is
// plain ChatML, so tools and results travel in roles of their own.
func internLM2(p *probe) family {
	start := "<|action_start|>"
	plugin := "<|plugin|>"
	end := "<|action_end|>"
	inVocabulary := p.HasToken(start) && p.HasToken(plugin)
	if !inVocabulary && p.HasToken("[UNUSED_TOKEN_144]") { // files converted before mid-July 2024
		start = "[UNUSED_TOKEN_144]"
		plugin = "[UNUSED_TOKEN_141]"
		end = "[UNUSED_TOKEN_143]"
	}
	call := func(key string) string {
		return start + "{_}" + plugin + "{\n}" + callObject("", "name", key, "") + "{_}" + end
	}
	f := family{
		signed:  (p.Architecture == "internlm2" || inVocabulary) && (!p.knowsTools() || p.mentions(start)),
		usual:   Spelling{Call: []string{call("parameters"), call("arguments")}, Separator: "{_}"},
		others:  []Spelling{{Call: around(loosely(start+" "+plugin+" "), envelopes(), "{_}"+end), Separator: "{_}"}},
		openers: []opener{marked(start+" "+plugin+" {", readEnvelope)},
		closer:  words("?" + end),
	}
	if p.printsRoles() {
		f.offer = func(messages []Message, tools []Tool) []Message {
			at := 0
			for startsWithSystem(messages[at:]) {
				at++
			}
			return slices.Insert(messages, at, Message{Role: "system name=" + plugin, Content: bareDefinitions(tools)})
		}
		f.result = func(m Message) Message { return Message{Role: "environment name=" + plugin, Content: m.Content} }
	}
	return f
}
