package toolparsers_test

import (
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	tp "verbatim/toolparsers"
)

// templatesOf lists the shared templates by the format that they must be given.
var templatesOf = map[string]string{
	"hermes": `NousResearch-Hermes-2-Pro-Llama-3-8B-tool_use NousResearch-Hermes-3-Llama-3.1-8B-tool_use Qwen-Qwen2.5-7B-Instruct
		Qwen-Qwen3-0.6B Qwen-QwQ-32B Bielik-11B-v3.0-Instruct MiMo-VL Reka-Edge
		HuggingFaceTB-SmolLM3-3B google-gemma-2-2b-it llama-cpp-rwkv-world microsoft-Phi-3.5-mini-instruct
		newer/ibm-granite-granite-4.0 newer/ibm-granite-granite-4.1`,
	"llama3_json":  "meta-llama-Llama-3.1-8B-Instruct meta-llama-Llama-3.2-3B-Instruct meta-llama-Llama-3.3-70B-Instruct",
	"mistral":      "mistralai-Mistral-Nemo-Instruct-2407 mistralai-Ministral-3-14B-Reasoning-2512 unsloth-mistral-Devstral-Small-2507 Mistral-Small-3.2-24B-Instruct-2506",
	"qwen3_xml":    "Qwen3-Coder Qwen3.5-4B NVIDIA-Nemotron-3-Nano-30B-A3B-BF16 StepFun3.5-Flash stepfun-ai-Step-3.5-Flash newer/LFM3",
	"pythonic":     "LFM2-8B-A1B LFM2.5-Instruct newer/LFM2.5-8B-A1B newer/LFM2.5-VL",
	"deepseek_v3":  "deepseek-ai-DeepSeek-R1-Distill-Llama-8B deepseek-ai-DeepSeek-R1-Distill-Qwen-32B llama-cpp-deepseek-r1",
	"deepseek_v31": "deepseek-ai-DeepSeek-V3.1",
	"harmony":      "openai-gpt-oss-120b newer/llm-jp-llm-jp-4.1-8b-thinking",
	"glm4": `GLM-4.6 GLM-4.7-Flash GLM-5.2 newer/Spark2.5 newer/inclusionai-ling-3.0-flash newer/poolside-Laguna-S-2.1
		newer/poolside-Laguna-XS-2.1 newer/poolside-Laguna-XS.2`,
	"kimi_k2":     "moonshotai-Kimi-K2 Kimi-K2-Instruct Kimi-K2-Thinking",
	"granite":     "ibm-granite-granite-3.3-2B-Instruct",
	"command_r7b": "CohereForAI-c4ai-command-r7b-12-2024-tool_use Cohere2MoE",
	"gemma4":      "google-gemma-4-31B-it google-gemma-4-31B-it-interleaved",
	"muse":        "newer/muse-glimmer newer/muse-spark",
	"inkling":     "newer/thinkingmachines-Inkling newer/thinkingmachines-Inkling-2-Small",
	"learned": `Apertus-8B-Instruct Apriel-1.6-15b-Thinker-fixed unsloth-Apriel-1.5 ByteDance-Seed-OSS
		CohereForAI-c4ai-command-r-plus-tool_use GigaChat3-10B-A1.8B GigaChat3.1-10B-A1.8B deepseek-ai-DeepSeek-V3.2
		deepseek-ai-DeepSeek-V4 fireworks-ai-llama-3-firefunction-v2 meetkai-functionary-medium-v3.1 meetkai-functionary-medium-v3.2
		newer/IFM-K2-Horizon newer/Kimi-K3 newer/MiniMax-M2 newer/MiniMax-M3 newer/deepseek-ai-DeepSeek-V4-Flash-0731
		newer/upstage-Solar-Open-100B`,
	"unknown": "MiroThinker",
}

func forKnownTemplates(t *testing.T, test func(*testing.T, tp.Model, tp.Format)) {
	for _, format := range append([]string{"learned"}, builtinNames...) {
		for _, name := range strings.Fields(templatesOf[format]) {
			t.Run(name, func(t *testing.T) {
				m := model(sharedTemplate(t, name), nil)
				test(t, m, tp.Detect(m))
			})
		}
	}
}

func TestDetectsEverySharedTemplate(t *testing.T) {
	listed := 0
	for want, names := range templatesOf {
		for _, name := range strings.Fields(names) {
			listed++
			f := tp.Detect(model(sharedTemplate(t, name), nil))
			if f.Name() != want || (len(f.Syntax(tp.Turn{}).Call) == 0) != (want == "unknown") {
				t.Errorf("%s: got %s, want %s", name, f.Name(), want)
			}
		}
	}
	if all := slices.Concat(must(filepath.Glob(sharedTemplates+"/*.jinja")), must(filepath.Glob(sharedTemplates+"/*/*.jinja"))); len(all) != listed {
		t.Errorf("%d of %d templates are listed", listed, len(all))
	}
}

// systemTools reads tools from the system message, between Phi-4's markers.
const systemTools = "{% for m in messages %}<|{{ m.role }}|>{{ m.content }}" +
	"{% if m.tools is defined %}<|tool|>{{ m.tools }}<|/tool|>{% endif %}<|end|>{% endfor %}<|assistant|>"

// wrappedJSON writes a Llama 3 call inside markers of its own.
const wrappedJSON = "{% for m in messages %}<turn>{{ m.role }}: {{ m.content }}{% for c in m.tool_calls or [] %}" +
	`<run>{"name": "{{ c.function.name }}", "parameters": {{ c.function.arguments | tojson }}}</run>` +
	"{% endfor %}{% endfor %}<turn>assistant: "

// namesOnly writes calls in a way from which their arguments cannot be read back.
const namesOnly = "{% for m in messages %}<turn>{{ m.role }}: {{ m.content }}{% for c in m.tool_calls or [] %}" +
	`<run>{{ c.function.name }} {{ c.function.arguments.values() | join(" ") }}</run>` +
	"{% endfor %}{% endfor %}<turn>assistant: "

func TestDetectsByOtherSigns(t *testing.T) {
	byArchitecture := model(chatML, nil)
	byArchitecture.Architecture = "internlm2"
	retrained := model(wrappedJSON, nil, "<|action_start|>", "<|plugin|>")
	for i, c := range []struct {
		model tp.Model
		want  string
	}{
		{tp.Model{}, "hermes"},
		{model(chatML, nil), "hermes"},
		{byArchitecture, "internlm2"},
		{model(chatML, nil, "<|action_start|>", "<|plugin|>"), "internlm2"},
		{model(systemTools, nil), "phi4_mini"},
		{model("{% for m in messages %}[INST]{{ m.content }}[/INST]{% endfor %}", nil, "[TOOL_CALLS]"), "mistral"},
		{model(wrappedJSON, nil), "learned"},
		{retrained, "learned"},
		{model(namesOnly, nil), "unknown"},
	} {
		if got := tp.Detect(c.model).Name(); got != c.want {
			t.Errorf("model %d: got %s, want %s", i, got, c.want)
		}
	}
}

func TestUnknownFormatSeparatesOnlyReasoning(t *testing.T) {
	f := tp.Detect(model(namesOnly, nil, "<seed:think>"))
	text := "<seed:think>a</seed:think>" + hermesCall
	expect(t, text, parseCut(t, f, withTools(mixedTool), true, text), hermesCall, "a", nil)

	f = tp.Detect(model(sharedTemplate(t, "unsloth-Apriel-1.5"), nil))
	text = "Here are my reasoning steps:\na\n[BEGIN FINAL RESPONSE]\nb\n[END FINAL RESPONSE]"
	expect(t, text, parseCut(t, f, tp.Turn{}, true, text), "b", "a", nil)
}

func TestOldInternLM2Markers(t *testing.T) {
	m := model(chatML, nil, "[UNUSED_TOKEN_144]")
	m.Architecture = "internlm2"
	text := `[UNUSED_TOKEN_144][UNUSED_TOKEN_141]{"name": "f", "parameters": {}}[UNUSED_TOKEN_143]`
	expect(t, text, parseCut(t, tp.Detect(m), withTools(mixedTool), true, text), "", "", []wantedCall{{"f", map[string]any{}}})
}

func TestByNameListsTheNames(t *testing.T) {
	_, err := tp.ByName("hermez", tp.Model{})
	if err == nil || !strings.Contains(err.Error(), `"hermez"`) || !strings.Contains(err.Error(), strings.Join(tp.Names(), ", ")) {
		t.Errorf("got %v", err)
	}
}

type renamed struct{ tp.Format }

func (renamed) Name() string { return "mine" }

var registerMine = sync.OnceFunc(func() {
	tp.Register("mine", func(m tp.Model) bool { return m.Architecture == "mine" },
		func(m tp.Model) tp.Format { return renamed{must(tp.ByName("hermes", m))} })
})

func TestRegister(t *testing.T) {
	registerMine()
	if !slices.Contains(tp.Names(), "mine") || tp.Detect(tp.Model{Architecture: "mine"}).Name() != "mine" ||
		must(tp.ByName("mine", tp.Model{})).Name() != "mine" || tp.Detect(tp.Model{}).Name() != "hermes" {
		t.Error("the format is not found where it should be, or is where it should not")
	}
	defer func() {
		if recover() == nil {
			t.Error("a taken name was accepted")
		}
	}()
	tp.Register("hermes", nil, nil)
}

// BenchmarkDetect times all that a start spends on each template.
func BenchmarkDetect(b *testing.B) {
	for _, names := range templatesOf {
		for _, name := range strings.Fields(names) {
			source := sharedTemplate(b, name)
			b.Run(name, func(b *testing.B) {
				for b.Loop() {
					tp.Detect(model(source, nil))
				}
			})
		}
	}
}
