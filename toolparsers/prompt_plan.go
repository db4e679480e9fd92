package toolparsers

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
)

// plan is what Prepare has to do for one format on one template. The zero plan does nothing.
type plan struct {
	// Tools.
	describeTools   bool // the template does not show them, or asks for another format
	remindHowToCall bool // a client's system message displaces the template's instruction
	needDescription bool // the template fails on a tool without one
	plainTypes      bool // the template recurses for ever on a type that it has no Python name for
	fullSchemas     bool // the template fails on a schema that is true, or on parameters without properties
	noSystem        bool // the template refuses or loses a system message
	lastSystemWins  bool

	// Calls.
	inlineCalls     bool // they are written into the content
	stringArguments bool
	wrapBroken      bool // arguments that are not an object fail or vanish
	oneCall         bool // per message
	textAsReasoning bool // text beside calls would land after their results
	textApart       bool // it would be dropped, and gets a message of its own
	textInResult    bool // or, where the template refuses that, goes before their first result
	shortIDs        bool // the template refuses ids that are not nine characters long
	uniqueIDs       bool // it drops a result whose id an earlier one had

	// Results.
	rewriteResults bool
	alternate      bool // the template refuses two user messages in a row
	// bridge, if set, is the empty answer that the template demands between a result and a user message.
	bridge *Message

	// carryReasoning, if set, puts a message's reasoning where the template reads it.
	carryReasoning func(Message) Message
}

// makePlan probes the template. Each step renders through the plan so far.
func (f *format) makePlan(p *probe) {
	known := len(f.family.usual.Call) > 0
	form := cmp.Or(f.family.arguments, p.argumentsFor(f.family.usual))
	own := !known || form != notShown || f.family.signed // the template was written for this format
	if !known && !strings.Contains(p.called[asObject], sampleValue) && p.showsCalls() {
		form = asString
	}
	f.plan.inlineCalls = known && (form == notShown || f.family.inline)
	f.plan.stringArguments = form == asString
	f.plan.describeTools = known && (!own || !p.showsTools())
	f.planTools(p)
	f.planCalls(p)
	f.planReasoning(p)
	if known {
		f.plan.alternate = p.ask(sampleUser) == ""
		loop := slices.Concat(sampleRound("", "1"), sampleRound("", "2"), []Message{{Role: "assistant", Content: sampleText}, sampleUser})
		f.plan.rewriteResults = !own || f.plan.inlineCalls && f.family.result != nil ||
			!containsAll(f.try(p, loop...), sampleResult+"1", sampleResult+"2")
	}
	f.planBridge(p)
	f.planTextBesideCalls(p)
}

func (f *format) planTextBesideCalls(p *probe) {
	round := sampleRound(sampleText, "1")
	if text := f.try(p, round...); text == "" || strings.Contains(text, sampleText) {
		return
	}
	f.plan.textApart = true
	loop := slices.Concat(round, []Message{{Role: "assistant", Content: sampleThought}, sampleUser})
	if !containsAll(f.try(p, loop...), sampleText, sampleResult, sampleThought) {
		f.plan.textApart, f.plan.textInResult = false, true
	}
}

func (f *format) planBridge(p *probe) {
	interrupted := append(sampleRound("", "1"), sampleUser)
	for _, bridge := range []*Message{nil, {Role: "assistant"}, {Role: "assistant", Content: " "}} {
		f.plan.bridge = bridge
		if f.try(p, interrupted...) != "" {
			return
		}
	}
	f.plan.bridge = nil
}

// try renders the sample question and messages as Prepare would leave them.
func (f *format) try(p *probe, messages ...Message) string {
	return p.render(f.Prepare(Conversation{Messages: append([]Message{sampleUser}, messages...), Tools: sampleTools}))
}

func (f *format) planTools(p *probe) {
	system := Message{Role: "system", Content: sampleSystem}
	answer := Message{Role: "assistant", Content: sampleText}
	withSystem := p.render(Conversation{Messages: []Message{system, sampleUser}, Tools: sampleTools})
	f.plan.noSystem = !strings.Contains(withSystem, sampleSystem)
	late := p.render(Conversation{Messages: []Message{system, sampleUser, answer, {Role: "system", Content: "probe_late"}, sampleUser}})
	f.plan.lastSystemWins = strings.Contains(late, "probe_late") && !strings.Contains(late, sampleSystem)
	if len(f.family.openers) > 0 && !f.plan.noSystem {
		marker := f.family.openers[0].pattern.lead()
		f.plan.remindHowToCall = strings.Contains(p.offered, marker) && !strings.Contains(withSystem, marker)
	}
	f.plan.plainTypes = p.mentions("json_to_python_type") // not safe to find out by rendering
	loses := func(function, text string) bool {
		tool := sampleTools[0]
		tool.Definition = json.RawMessage(`{"type": "function", "function": {"name": "` + sampleName + `", ` + function + `}}`)
		return p.showsTools() && !strings.Contains(p.render(Conversation{Messages: []Message{sampleUser}, Tools: []Tool{tool}}), text)
	}
	f.plan.needDescription = loses(`"parameters": `+sampleParameters, sampleUser.Content)
	f.plan.fullSchemas = loses(`"description": "A tool."`, sampleUser.Content) ||
		loses(`"description": "A tool.", "parameters": {"type": "object", "properties": {"probe_key": true}}`, "probe_key")
}

func (f *format) planCalls(p *probe) {
	if !f.plan.inlineCalls && p.showsCalls() {
		withText := f.try(p, sampleRound(sampleText, "1")...)
		if len(f.family.usual.Call) > 0 && !strings.Contains(withText, sampleValue) {
			f.plan.inlineCalls = true
		}
		result := strings.Index(withText, sampleResult)
		f.plan.textAsReasoning = result >= 0 && strings.Index(withText, sampleText) > result
	}
	if f.plan.inlineCalls {
		f.plan.wrapBroken = true
		f.plan.oneCall = f.family.syntax.SingleCall
	} else if p.showsCalls() {
		f.plan.oneCall = !containsAll(f.try(p, sampleRound("", "1", "2")...), sampleValue+"1", sampleValue+"2")
		f.plan.shortIDs = f.try(p, sampleRound("", "1_of_a_client")...) == ""
		again := sampleRound("", "2")
		again[1].Content = sampleText
		repeated := f.try(p, append(sampleRound("", "1", "2"), again...)...)
		f.plan.uniqueIDs = strings.Contains(repeated, sampleResult) && !strings.Contains(repeated, sampleText)
		broken := sampleRound("", "1")
		broken[0].Calls[0].Arguments = `{"probe_key": "` + sampleValue
		f.plan.wrapBroken = !strings.Contains(f.try(p, broken...), sampleValue)
	}
}

// planReasoning finds the first place where the template shows the reasoning of a call or of an answer.
func (f *format) planReasoning(p *probe) {
	round := sampleRound("", "1")
	round[0].Reasoning = sampleThought
	answer := Message{Role: "assistant", Content: sampleText, Reasoning: sampleThought}
	shows := func(carry func(Message) Message, text string) bool {
		f.plan.carryReasoning = carry
		return strings.Contains(f.try(p, round...), text) || strings.Contains(f.try(p, answer, sampleUser), text)
	}
	if shows(nil, sampleThought) {
		return
	}
	for _, field := range p.reasoningFields() {
		if shows(reasoningIn(field), sampleThought) {
			return
		}
	}
	// Any template may print a list of parts; only the marker shows that it understood them.
	if f.framing.reasoning.close == "" || !shows(reasoningAsPart, sampleThought+f.framing.reasoning.close) {
		f.plan.carryReasoning = nil
	}
}

func reasoningIn(field string) func(Message) Message {
	return func(m Message) Message { return withField(m, field, quote(m.Reasoning)) }
}

func reasoningAsPart(m Message) Message {
	return withField(m, "content", `[{"type": "thinking", "thinking": `+quote(m.Reasoning)+`}, {"type": "text", "text": `+quote(m.Content)+`}]`)
}
