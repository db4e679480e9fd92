package toolparsers

// llama3JSON is a turn that is a bare {"name": NAME, "parameters": ARGS}, or the same after <|python_tag|>.
func llama3JSON(p *probe) family {
	const tag = "<|python_tag|>"
	plain := callObject("", "name", "parameters", "")
	typed := callObject(`"type":{ }"function",{ }`, "name", "parameters", "")
	other := callObject("", "name", "arguments", "")
	return family{
		signed: containsAll(p.offered, `"parameters": dictionary`, "<|start_header_id|>"),
		syntax: Syntax{
			Call:      []string{plain, typed, other, tag + plain, tag + typed, tag + other},
			Separator: ";{ }",
			Triggers:  []string{tag},
			Bare:      true,
		},
		openers: []opener{marked(tag+" {", readEnvelope)},
		first:   []opener{unmarked("{", readEnvelope)},
		next:    []opener{unmarked("?; {", readEnvelope)},
		closer:  words("?;"),
	}
}
