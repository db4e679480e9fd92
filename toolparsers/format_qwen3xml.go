package toolparsers

var qwen3Tags = &tagging{
	key: words("<parameter= KEY >"),
	valueEnds: []pattern{
		words("</parameter> & <parameter="),
		words("</parameter> & </function>"),
		words("</parameter> & </tool_call>"),
		words("</parameter> $"),
		words("& </function> </tool_call> $"), // the model forgot to close its last value
	},
	callEnds: []pattern{words("</function>"), words("& </tool_call>"), words("$")},
	newlines: true,
}

// qwen3XML is <tool_call><function=NAME><parameter=KEY>VALUE</parameter></function></tool_call>, a tag to a line.
func qwen3XML(p *probe) family {
	tags := Tags{BeforeKey: "<parameter=", AfterKey: ">\n", AfterValue: "\n</parameter>\n"}
	spell := func(call string, unmarked bool) Spelling {
		return Spelling{Call: []string{call}, Separator: "{\n}", Unmarked: unmarked, Values: TaggedValues, Tags: tags}
	}
	return family{
		signed: p.mentions("<tool_call>", "<function=", "<parameter="),
		usual:  spell("<tool_call>\n<function={name}>\n{arguments}</function>\n</tool_call>", false),
		others: []Spelling{
			spell(loosely("<tool_call> <function= {name} > {arguments} </function> </tool_call>"), false),
			spell(loosely("<function= {name} > {arguments} </function> {?</tool_call>}"), true),
		},
		openers: []opener{
			marked("<tool_call> <function= NAME >", qwen3Tags.read),
			unmarked("<function= NAME > & <parameter=", qwen3Tags.read),
			unmarked("<function= NAME > & </function>", qwen3Tags.read),
		},
		closer: words("?</tool_call>"),
	}
}
