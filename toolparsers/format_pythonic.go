package toolparsers

// pythonic is [NAME(key=VALUE), NAME()], bare or between a family's markers.
func pythonic(p *probe) family {
	const start, end = "<|tool_call_start|>", "<|tool_call_end|>"
	read := readLiteral(PythonValues)
	liquid := containsAll(p.offered, "List of tools:") && (!p.showsCalls() || p.writes(start))
	syntax := Syntax{Open: "[", Call: []string{"{name}({arguments})"}, Separator: ",{ }", Close: "]", Values: PythonValues, Bare: true}
	if liquid || p.mentions(start) || p.HasToken(start) {
		syntax.Open, syntax.Close, syntax.Triggers = start+"[", "]"+end, []string{start}
	}
	return family{
		signed: liquid || p.mentions("<|python_start|>"),
		syntax: syntax,
		openers: []opener{
			marked(start+" ?[ NAME (", read),
			marked("<|python_start|> [ NAME (", read),
			marked("<|python_tag|> [ NAME (", read),
			marked("<|python_start|> {", readEnvelope),
		},
		first: []opener{
			unmarked("[ NAME ( & WORD =", read),
			unmarked("[ NAME ( & )", read),
			unmarked("{", readEnvelope), // Llama 4 sometimes answers as Llama 3 does
		},
		next:   []opener{marked(", NAME (", read)},
		closer: words("?, ?] ?" + end + " ?<|python_end|>"),
	}
}
