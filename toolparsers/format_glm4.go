package toolparsers

var glm4Tags = &tagging{
	key: words("<arg_key> KEY </arg_key> <arg_value>"),
	valueEnds: []pattern{
		words("</arg_value> & <arg_key>"),
		words("</arg_value> & </tool_call>"),
		words("</arg_value> $"),
	},
	callEnds: []pattern{words("& </tool_call>"), words("$")},
}

// glm4 is <tool_call>NAME<arg_key>KEY</arg_key><arg_value>VALUE</arg_value></tool_call>. GLM-4.5 and 4.6
// put a newline after the name and after each inner closing tag.
func glm4(p *probe) family {
	newline := ""
	if p.writes("</arg_key>\n") {
		newline = "\n"
	}
	tags := Tags{BeforeKey: "<arg_key>", AfterKey: "</arg_key>" + newline + "<arg_value>", AfterValue: "</arg_value>" + newline}
	spell := func(call string) Spelling {
		return Spelling{Call: []string{call}, Separator: "{_}", Values: TaggedValues, Tags: tags}
	}
	return family{
		signed: p.mentions("<tool_call>", "<arg_key>"),
		usual:  spell("<tool_call>{name}" + newline + "{arguments}</tool_call>"),
		others: []Spelling{spell(loosely("<tool_call> {name} {arguments} </tool_call>"))},
		openers: []opener{
			marked("<tool_call> NAME & <arg_key>", glm4Tags.read),
			marked("<tool_call> NAME & </tool_call>", glm4Tags.read),
			unmarked("<tool_call> NAME $", glm4Tags.read),
		},
		closer: words("?</tool_call>"),
	}
}
