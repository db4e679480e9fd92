package wire

import (
	"math"

	"verbatim/internal/chat"
)

// budgetFields are the names that other servers have for a budget of reasoning.
var budgetFields = []string{
	"thinking_token_budget", "thinking_budget_tokens", "thinking_budget", "max_thinking_tokens", "reasoning_budget_tokens", "reasoning_budget",
}

// Thinking reads how much the model is to reason, in the spellings of all dialects and of other servers.
func Thinking(body Object) (t chat.Thinking) {
	thinking := body.Get("thinking")
	reasoning := objectIfAny(body.Get("reasoning"))
	t.On = readSwitch(thinking.Or(body.Get("enable_thinking")).Or(reasoning.Get("enabled")))
	t.Effort = body.Get("reasoning_effort").Or(reasoning.Get("effort")).Keyword()
	t.EffortTurnsOn = t.Effort != ""
	budget := objectIfAny(thinking).Get("budget_tokens").Or(reasoning.Get("max_tokens"))
	for _, name := range budgetFields {
		budget = budget.Or(body.Get(name))
	}
	t.Budget = budget.Or(objectIfAny(body.Get("custom_params")).Get("thinking_budget")).Int(-1, math.MaxInt)
	return t
}

// objectIfAny reads a field that only means something to us when it is an object.
func objectIfAny(v Value) Object {
	if !v.IsObject() {
		v.raw = nil
	}
	return v.Object()
}

// readSwitch reads a boolean, or Anthropic's type of thinking, which may be given as only that.
func readSwitch(v Value) *bool {
	if v.IsObject() {
		v = v.Object().Get("type")
	}
	if !v.IsString() {
		return v.OptionalBool()
	}
	switch v.Keyword() {
	case "":
	case "enabled", "adaptive", "auto", "true", "1":
		return new(true)
	case "disabled", "false", "0":
		return new(false)
	default:
		v.Failf("must be true, false, enabled, adaptive or disabled, not %.40s", v.Raw())
	}
	return nil
}
