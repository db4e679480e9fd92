package prompt

import (
	"strings"
	"testing"
)

func (t *Template) thinking(asked Thinking) string {
	variables, _ := t.Variables(nil, asked, nil)
	return t.question(variables)
}

func TestThinkingReachesTheTemplatesOwnVariable(t *testing.T) {
	for _, condition := range []string{
		`enable_thinking`, `thinking`, `not disable_reasoning`, `thinking_mode == "enabled"`, `think_mode != "off"`,
		`thinking_budget != 0`, `reasoning_effort != "no_think"`, `use_cot`,
	} {
		template := newDialogue(t, `{{ messages[0].content }}{{ "on" if `+condition+` else "off" }}`).Template
		on, off := template.thinking(Thinking{On: new(true)}), template.thinking(Thinking{On: new(false)})
		if none := template.thinking(Thinking{Effort: "none"}); on != "?on" || off != "?off" || none != off {
			t.Errorf("%s: on is %q, off is %q, and no effort is %q", condition, on, off, none)
		}
	}
}

func TestARefusedEffortBecomesTheNearest(t *testing.T) {
	template := newDialogue(t, `{% set level = thinking_effort | default("low") %}`+
		`{% if level not in ["low", "medium", "xhigh"] %}{{ raise_exception("No such effort") }}{% endif %}{{ level }}`).Template
	for asked, want := range map[string]string{"": "low", "minimal": "low", "medium": "medium", "high": "xhigh", "max": "xhigh"} {
		if got := template.thinking(Thinking{Effort: asked}); got != want {
			t.Errorf("%q became %q, want %q", asked, got, want)
		}
	}
}

func TestEveryTemplateTakesEveryEffort(t *testing.T) {
	forSharedTemplates(t, func(t *testing.T, d *Dialogue) {
		if d.Template.thinking(Thinking{}) == "" { // it needs tools
			return
		}
		for _, effort := range efforts {
			for _, on := range []*bool{nil, new(true), new(false)} {
				if d.Template.thinking(Thinking{On: on, Effort: effort}) == "" {
					t.Errorf("the effort %s is refused", effort)
				}
			}
		}
	})
}

func TestMakersTemplatesHearThatThinkingIsOff(t *testing.T) {
	for name := range strings.FieldsSeq(`Qwen-Qwen3-0.6B ByteDance-Seed-OSS deepseek-ai-DeepSeek-V3.1 deepseek-ai-DeepSeek-V4 Cohere2MoE
		ibm-granite-granite-3.3-2B-Instruct google-gemma-4-31B-it newer/Kimi-K3 newer/MiniMax-M3 newer/thinkingmachines-Inkling`) {
		template := newDialogue(t, string(readShared(t, name+".jinja"))).Template
		_, unheard := template.Variables(nil, Thinking{On: new(false)}, nil)
		if unheard || template.thinking(Thinking{On: new(true)}) == template.thinking(Thinking{On: new(false)}) {
			t.Errorf("%s has one prompt for both", name)
		}
	}
}
