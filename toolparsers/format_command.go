package toolparsers

// commandR7B is a JSON array of calls between <|START_ACTION|> and <|END_ACTION|>. Answers have markers too.
func commandR7B(p *probe) family {
	f := callArray("<|START_ACTION|>", "<|END_ACTION|>", callObject(`"tool_call_id":{ }"{index}",{ }`, "tool_name", "parameters", ""))
	f.others[0].Call = append(f.others[0].Call, callObject("", "tool_name", "parameters", ""))
	f.signed = p.mentions("<|START_ACTION|>")
	f.noise = []pattern{exactly("<|START_RESPONSE|>"), exactly("<|END_RESPONSE|>"), exactly("<|START_TEXT|>"), exactly("<|END_TEXT|>")}
	f.syntax.AnswerOpen = "<|START_RESPONSE|>"
	f.syntax.AnswerClose = "<|END_RESPONSE|>"
	if p.mentions("<|START_TEXT|>") {
		f.syntax.AnswerOpen = "<|START_TEXT|>"
		f.syntax.AnswerClose = "<|END_TEXT|>"
	}
	return f
}
