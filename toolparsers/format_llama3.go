package toolparsers

// llama3JSON is a turn that is a bare {"name": NAME, "parameters": ARGS}, or the same after <|python_tag|>.
func llama3JSON(p *probe) family {
	const tag = "<|python_tag|>"
	plain := callObject("", "name", "parameters", "")
	typed := callObject(`"type":{ }"function",{ }`, "name", "parameters", "")
	other := callObject("", "name", "arguments", "")
	return family{
		signed: containsAll(p.offered, `"parameters": dictionary`, "<|start_header_id|>"),
		usual: Spelling{
			Call:      []string{plain, typed, other, tag + plain, tag + typed, tag + other},
			Separator: ";{ }",
			First:     true,
			Unmarked:  true,
		},
		others: []Spelling{
			{Open: tag + "{_}", Call: envelopes(), Separator: "{_}{?;}"},
			{Call: envelopes(), Separator: "{_}{?;}", First: true, Unmarked: true},
		},
		openers: []opener{marked(tag+" {", readEnvelope)},
		first:   unmarkedEnvelopes(""),
		next:    unmarkedEnvelopes("?;"),
		closer:  words("?;"),
	}
}
