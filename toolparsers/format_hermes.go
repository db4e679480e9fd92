package toolparsers

import "strings"

// hermes is <tool_call>{"name": NAME, "arguments": ARGS}</tool_call>.
func hermes(p *probe) family {
	asked := containsAll(p.offered, "<tool_call>", "arguments")
	return family{
		signed: asked && (!p.showsCalls() || strings.Contains(squeeze(p.called[asObject]), `<tool_call>{"arguments":{"probe_key"`)),
		syntax: Syntax{
			Call:      []string{"<tool_call>{\n}" + callObject("", "name", "arguments", "") + "{\n}</tool_call>"},
			Separator: "{\n}",
			Triggers:  []string{"<tool_call>"},
		},
		openers: []opener{marked("<tool_call> ?[ {", readEnvelope)},
		next:    []opener{unmarked("?, {", readEnvelope)},
		closer:  words("?} ?] ?</tool_call>"),
	}
}
