package toolparsers

// gemma4 is <|tool_call>call:NAME{key:<|"|>text<|"|>,other:1}<tool_call|>.
func gemma4(*probe) family {
	return family{
		usual:   Spelling{Call: []string{"<|tool_call>call:{name}{arguments}<tool_call|>"}, Values: GemmaValues},
		others:  []Spelling{{Call: []string{loosely("<|tool_call> call: {name} {arguments} <tool_call|>")}, Values: GemmaValues}},
		openers: []opener{marked("<|tool_call> call: NAME & {", readLiteral(GemmaValues))},
		closer:  words("?<tool_call|> ?<|tool_response>"),
	}
}
