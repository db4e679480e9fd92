package toolparsers

const (
	deepSeekCallsBegin = "<｜tool▁calls▁begin｜>"
	deepSeekCallsEnd   = "<｜tool▁calls▁end｜>"
	deepSeekCallBegin  = "<｜tool▁call▁begin｜>"
	deepSeekCallEnd    = "<｜tool▁call▁end｜>"
	deepSeekSeparator  = "<｜tool▁sep｜>"
)

// deepSeekV3 writes each call's arguments in a code fence.
func deepSeekV3(p *probe) family {
	f := deepSeek("function"+deepSeekSeparator+"{name}\n```json\n{arguments}\n```{_}", "function "+deepSeekSeparator+" NAME ``` ?json", "```")
	f.signed = p.mentions(deepSeekCallsBegin, "```json")
	f.usual.Separator = "{\n}"
	f.inline = true // these templates leave sections unclosed or unopened, and add empty turns
	return f
}

// deepSeekV31 writes the name, a separator and the arguments.
func deepSeekV31(p *probe) family {
	f := deepSeek("{name}"+deepSeekSeparator+"{arguments}", "NAME "+deepSeekSeparator, "")
	f.signed = p.mentions(deepSeekCallsBegin) && !p.mentions("```json")
	return f
}

// deepSeek is what both share: a section of marked calls. Call is the usual pattern between a call's
// markers, head the words before its arguments, and tail those after them.
func deepSeek(call, head, tail string) family {
	loose := words(head + " {arguments} " + tail + " " + deepSeekCallEnd).published("{name}")
	end := "{_}{?" + deepSeekCallsEnd + "}"
	return family{
		usual: Spelling{Open: deepSeekCallsBegin, Call: []string{deepSeekCallBegin + call + deepSeekCallEnd}, Close: deepSeekCallsEnd},
		others: []Spelling{
			{Open: "{?" + deepSeekCallsBegin + "}", Call: []string{deepSeekCallBegin + "{_}" + loose}, Separator: "{_}", Close: end},
			{Call: []string{deepSeekCallsBegin + "{_}" + loose}, Close: end},
		},
		openers: []opener{
			marked(deepSeekCallsBegin+" ?"+deepSeekCallBegin+" "+head, readJSON),
			marked(deepSeekCallBegin+" "+head, readJSON),
		},
		closer: words("?``` ?" + deepSeekCallEnd + " ?" + deepSeekCallsEnd),
	}
}
