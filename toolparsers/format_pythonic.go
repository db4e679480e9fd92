package toolparsers

// pythonic is [NAME(key=VALUE), NAME()], bare or between a family's markers.
func pythonic(p *probe) family {
	const start, end = "<|tool_call_start|>", "<|tool_call_end|>"
	read := readLiteral(Spelling{Values: PythonValues}, "")
	liquid := containsAll(p.offered, "List of tools:") && (!p.showsCalls() || p.writes(start))
	list := func(before, after string) Spelling {
		call := []string{loosely("{name} ({arguments})")}
		return Spelling{Open: before, Call: call, Separator: "{_},{_}", Close: "{_}{?,}" + after, Values: PythonValues}
	}
	bare := list("[{_}", "]")
	bare.First, bare.Unmarked = true, true
	usual := Spelling{Open: "[", Call: []string{"{name}({arguments})"}, Separator: ",{ }", Close: "]", Values: PythonValues}
	if liquid || p.mentions(start) || p.HasToken(start) {
		usual.Open = start + "["
		usual.Close = "]" + end
	} else {
		usual.First, usual.Unmarked = true, true
	}
	return family{
		signed: liquid || p.mentions("<|python_start|>"),
		usual:  usual,
		others: []Spelling{
			list("<|python_start|>{_}[{_}", "]{_}{?<|python_end|>}"),
			list("<|python_tag|>{_}[{_}", "]"),
			list(start+"{_}{?[}", "{?]}"+end),
			bare,
			{Call: around("<|python_start|>{_}", envelopes(), "{_}{?<|python_end|>}")},
			{Call: envelopes(), Separator: "{_}", First: true, Unmarked: true},
		},
		openers: []opener{
			marked(start+" ?[ NAME (", read),
			marked("<|python_start|> [ NAME (", read),
			marked("<|python_tag|> [ NAME (", read),
			marked("<|python_start|> {", readEnvelope),
		},
		// Llama 4 sometimes answers as Llama 3 does.
		first:  append(unmarkedEnvelopes(""), unmarked("[ NAME ( & WORD =", read), unmarked("[ NAME ( & )", read)),
		next:   append(unmarkedEnvelopes(""), marked(", NAME (", read)),
		closer: words("?, ?] ?" + end + " ?<|python_end|>"),
	}
}
