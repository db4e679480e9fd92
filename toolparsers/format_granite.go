package toolparsers

// granite is <|tool_call|> before a JSON array of calls. Granite 3.1 writes the plain text <tool_call>.
func granite(p *probe) family {
	marker := "<|tool_call|>"
	own := p.mentions("<|start_of_role|>") && !p.showsCalls()
	if own && !p.mentions(marker) && p.mentions("<tool_call>") {
		marker = "<tool_call>"
	}
	f := callArray(marker, "", callObject("", "name", "arguments", ""))
	f.signed = own && p.mentions(marker)
	f.syntax.Call = append(f.syntax.Call, `{{_}"arguments":{ }{arguments},{ }"name":{ }"{name}"{_}}`)
	f.openers = []opener{marked("<|tool_call|> ?[ {", readEnvelope), marked("<tool_call> ?[ {", readEnvelope)}
	f.wrapper = pair{"<response>", "</response>"}
	return f
}

// callArray is a JSON array of call objects after a marker, and before another unless end is empty.
func callArray(begin, end, object string) family {
	closer := "?, ?]"
	if end != "" {
		closer += " ?" + end
	}
	return family{
		syntax:  Syntax{Open: begin + "{_}[{_}", Call: []string{object}, Separator: ",{ }", Close: "{_}]" + end, Triggers: []string{begin}},
		openers: []opener{marked(begin+" ?[ {", readEnvelope)},
		next:    []opener{marked(", {", readEnvelope)},
		closer:  words(closer),
	}
}
