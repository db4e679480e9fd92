package toolparsers

import "strings"

// hermes is <tool_call>{"name": NAME, "arguments": ARGS}</tool_call>.
func hermes(p *probe) family {
	asked := containsAll(p.offered, "<tool_call>", "arguments")
	f := family{
		signed: asked && (!p.showsCalls() || strings.Contains(squeeze(p.called[asObject]), `<tool_call>{"arguments":{"probe_key"`)),
		usual: Spelling{
			Call:      []string{"<tool_call>{\n}" + callObject("", "name", "arguments", "") + "{\n}</tool_call>"},
			Separator: "{\n}",
		},
		next:   append(unmarkedEnvelopes(""), marked(", {", readEnvelope)),
		closer: words("?} ?] ?</tool_call>"),
	}
	f.acceptArray("<tool_call> ?[", "</tool_call>")
	return f
}
