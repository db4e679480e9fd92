package toolparsers

// granite is <|tool_call|> before a JSON array of calls. Granite 3.1 writes the plain text <tool_call>.
func granite(p *probe) family {
	marker, other := "<|tool_call|>", "<tool_call>"
	own := p.mentions("<|start_of_role|>") && !p.showsCalls()
	if own && !p.mentions(marker) && p.mentions(other) {
		marker, other = other, marker
	}
	f := callArray(marker, "", callObject("", "name", "arguments", ""))
	f.signed = own && p.mentions(marker)
	f.usual.Call = append(f.usual.Call, `{{_}"arguments":{ }{arguments},{ }"name":{ }"{name}"{_}}`)
	f.acceptArray(other+" ?[", "")
	f.wrapper = pair{"<response>", "</response>"}
	return f
}
