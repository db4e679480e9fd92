package wire

import (
	"slices"
	"strconv"
	"strings"
)

// Lacking is a field that would change a reply's meaning, and that the server cannot honour.
type Lacking struct {
	Name string
	// Idle are the values that ask for nothing, beside false, 0 and what is empty. Many clients send every default.
	Idle      []string
	EmptyAsks bool   // even {} turns it on
	Instead   string // what to do instead, if anything helps
}

const useSchema = "use a JSON Schema, a regular expression or a list of choices"

// lacking are the extensions of other servers that no route has.
var lacking = []Lacking{
	{Name: "grammar", Instead: useSchema},
	{Name: "guided_grammar", Instead: useSchema},
	{Name: "ebnf", Instead: useSchema},
	{Name: "structural_tag", Instead: useSchema},
	{Name: "typical_p", Idle: []string{"1"}},
	{Name: "tfs_z", Idle: []string{"1"}},
	{Name: "top_n_sigma", Idle: []string{"-1"}},
	{Name: "adaptive_target", Idle: []string{"-1"}},
	{Name: "top_a"},
	{Name: "mirostat"},
	{Name: "dynatemp_range"},
	{Name: "xtc_probability"},
	{Name: "dry_multiplier"},
	{Name: "use_beam_search"},
	{Name: "min_tokens", Instead: "ignore_eos bans the end altogether"},
	{Name: "bad_words", Instead: "logit_bias bans tokens"},
	{Name: "allowed_token_ids", Instead: "use logit_bias"},
	{Name: "logits_processors"},
	{Name: "include_stop_str_in_output"},
	{Name: "truncate_prompt_tokens", Instead: "a prompt is never cut"},
	{Name: "prompt_logprobs", Instead: "use echo and logprobs on /v1/completions"},
	{Name: "prompt_embeds"},
	{Name: "n_probs", Instead: "use logprobs"},
	{Name: "lora"},
	{Name: "chat_template", Instead: "start the server with --chat-template-file"},
	{Name: "documents", Instead: "send them in chat_template_kwargs"},
	{Name: "reasoning_format", Idle: []string{"auto", "deepseek"}, Instead: "reasoning always comes apart from the answer"},
}

// Refuse records a fault if an object asks for something with one of the fields.
func Refuse(object Object, fields ...Lacking) {
	for _, field := range fields {
		v := object.Get(field.Name)
		if !v.Present() || isIdle(v, field.Idle) && (!field.EmptyAsks || !v.IsObject()) {
			continue
		}
		v.Failf("%s", strings.TrimSuffix("is not supported; "+field.Instead, "; "))
	}
}

func isIdle(v Value, idle []string) bool {
	const longest = 64
	if len(v.raw) > longest {
		return false
	}
	spelled := strings.ToLower(strings.Join(strings.Fields(v.scalar()), ""))
	if number, err := strconv.ParseFloat(spelled, 64); err == nil {
		spelled = strconv.FormatFloat(number, 'f', -1, 64)
	}
	return slices.Contains(idle, spelled) || slices.Contains([]string{"", "0", "false", "[]", "{}"}, spelled)
}
