package toolparsers

// These formats are only a spelling, which is what Detect learns from their own templates. They have names so
// that a model whose template does not write calls can be given one.

// qwen3XML is <tool_call><function=NAME><parameter=KEY>VALUE</parameter></function></tool_call>, a tag to a line.
func qwen3XML(p *probe) family {
	return p.spelled(p.mentions("<tool_call>", "<function=", "<parameter="), Spelling{
		Call:      []string{"<tool_call>\n<function={name}>\n{arguments}</function>\n</tool_call>"},
		Separator: "{\n}",
		Values:    TaggedValues,
		Tags:      Tags{BeforeKey: "<parameter=", AfterKey: ">\n", AfterValue: "\n</parameter>\n"},
	})
}

// glm4 is <tool_call>NAME<arg_key>KEY</arg_key><arg_value>VALUE</arg_value></tool_call>.
func glm4(p *probe) family {
	return p.spelled(p.mentions("<tool_call>", "<arg_key>"), Spelling{
		Call:      []string{"<tool_call>{name}{arguments}{_}</tool_call>"},
		Separator: "{_}",
		Values:    TaggedValues,
		Tags:      Tags{BeforeKey: "{_}<arg_key>", AfterKey: "</arg_key>{_}<arg_value>", AfterValue: "</arg_value>"},
	})
}

// gemma4 is <|tool_call>call:NAME{key:<|"|>text<|"|>,other:1}<tool_call|>.
func gemma4(p *probe) family {
	f := p.spelled(false, Spelling{Call: []string{"<|tool_call>call:{name}{arguments}<tool_call|>"}, Values: GemmaValues})
	f.closer = f.closer.then(words("?<|tool_response>")) // which some files do not count as the end of a turn
	return f
}

const deepSeekCallsBegin = "<｜tool▁calls▁begin｜>"

// deepSeekV3 writes each call's arguments in a code fence.
func deepSeekV3(p *probe) family {
	s := deepSeek("function<｜tool▁sep｜>{name}\n```json\n{arguments}\n```{_}")
	s.Separator = "{\n}"
	f := familyOf(s, withCall(s, deepSeek("function<｜tool▁sep｜>{name}\n```\n{arguments}\n```").Call[0]))
	f.signed = p.mentions(deepSeekCallsBegin, "```json")
	f.inline = true // these templates leave sections unclosed or unopened, and add empty turns
	return f
}

// deepSeekV31 writes the name, a separator and the arguments.
func deepSeekV31(p *probe) family {
	return p.spelled(p.mentions(deepSeekCallsBegin) && !p.mentions("```json"), deepSeek("{name}<｜tool▁sep｜>{arguments}"))
}

func deepSeek(call string) Spelling {
	return Spelling{Open: deepSeekCallsBegin, Call: []string{"<｜tool▁call▁begin｜>" + call + "<｜tool▁call▁end｜>"}, Close: "<｜tool▁calls▁end｜>"}
}

// spelled returns the family of a spelling, in the template's own layout if that writes it.
func (p *probe) spelled(signed bool, s Spelling) family {
	f := familyOf(s)
	if form := p.argumentsFor(s); form != notShown && p.readsBack(f, form) && p.learned() != nil && p.learned().arguments == form {
		f = *p.learned()
	}
	f.signed = signed
	return f
}
