package constraint

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"verbatim/internal/chat/grammar/grammartest"
	"verbatim/internal/chat/prompt"
	"verbatim/toolparsers"
)

var walks = flag.Int("walks", 10, "the number of random replies to try in each format")

// formatOf fits a format to a model that can reason, and whose template shows the given markers.
func formatOf(t testing.TB, name string, markers ...string) toolparsers.Format {
	t.Helper()
	format, err := toolparsers.ByName(name, toolparsers.Model{
		Template: "<think></think>" + strings.Join(markers, ""),
		HasToken: func(string) bool { return false },
		Render:   func(toolparsers.Conversation) (string, error) { return "", nil },
	})
	if err != nil {
		t.Fatal(err)
	}
	return format
}

func syntaxOf(t testing.TB, name string) toolparsers.Syntax {
	return formatOf(t, name).Syntax(toolparsers.Turn{})
}

var controlShape = regexp.MustCompile(`<[|｜][^<>]+[|｜]>|</｜DSML｜\w+>|</?(?:think|tool_call)>|<\|tool_call>|<tool_call\|>|\[[A-Z_]+\]`)

// vocabularyFor returns a vocabulary with a syntax's markers as control tokens.
func vocabularyFor(s toolparsers.Syntax) *grammartest.Vocabulary {
	controls := controlShape.FindAllString(markers(s), -1)
	slices.Sort(controls)
	return grammartest.NewVocabulary(slices.Compact(controls)...)
}

type parsed struct {
	content, reasoning string
	calls              []toolparsers.Call
	ended              int
}

func parse(format toolparsers.Format, turn toolparsers.Turn, pieces ...string) (p parsed) {
	parser := format.NewParser(turn)
	var deltas []toolparsers.Delta
	for _, piece := range pieces {
		deltas = append(deltas, parser.Feed(piece)...)
	}
	for _, delta := range append(deltas, parser.Flush(true)...) {
		switch delta.Kind {
		case toolparsers.Reasoning:
			p.reasoning += delta.Text
		case toolparsers.Content:
			p.content += delta.Text
		case toolparsers.CallStart:
			p.calls = append(p.calls, toolparsers.Call{Name: delta.Text})
		case toolparsers.Arguments:
			p.calls[len(p.calls)-1].Arguments += delta.Text
		case toolparsers.CallEnd:
			p.ended++
		}
	}
	return p
}

func validate(schema []byte, text string) error {
	validator, err := grammartest.Validator(schema)
	if err != nil {
		return err
	}
	return validator(text)
}

// judge tells how a parsed reply breaks a spec.
func judge(spec Spec, p parsed) error {
	switch {
	case p.ended != len(p.calls):
		return errors.New("a call is unfinished")
	case spec.SingleCall && len(p.calls) > 1, spec.Choice == Required && len(p.calls) == 0, spec.Choice == None && len(p.calls) > 0:
		return fmt.Errorf("%d calls", len(p.calls))
	case spec.Schema != nil && len(p.calls) == 0:
		return validate(spec.Schema, p.content)
	case (spec.Choice == Required || spec.Schema != nil) && strings.TrimSpace(p.content) != "":
		return fmt.Errorf("content %q beside a call", p.content)
	}
	for _, call := range p.calls {
		i := slices.IndexFunc(spec.Tools, func(tool toolparsers.Tool) bool { return tool.Name == call.Name && spec.mayCall(tool) })
		schema := []byte(`{"type":"object"}`)
		if i >= 0 && (spec.Tools[i].Strict || spec.Choice == Required) {
			schema = spec.Tools[i].Parameters
		} else if spec.Choice == Required {
			return fmt.Errorf("a call to %q", call.Name)
		}
		if err := validate(schema, call.Arguments); err != nil {
			return fmt.Errorf("%s\n%s: %w", schema, call.Arguments, err)
		}
	}
	return nil
}

// randomSpec returns a spec, and what the model says before it begins to sample at random.
func randomSpec(r *rand.Rand, s toolparsers.Syntax) (spec Spec, opening string) {
	spec = Spec{Syntax: s, Strict: true, SingleCall: r.IntN(2) == 0}
	for _, name := range []string{"get", "get-more"} {
		spec.Tools = append(spec.Tools, toolparsers.Tool{Name: name, Parameters: grammartest.Parameters(r), Strict: true})
	}
	if s.InReasoning {
		opening = "Hm." + s.ReasoningClose
	} else if r.IntN(3) == 0 && s.ReasoningClose != "" {
		opening = s.ReasoningOpen + "Hm." + s.ReasoningClose
	}
	switch r.IntN(8) {
	case 0:
		spec.Schema = grammartest.Schema(r)
	case 1:
		spec.Choice, spec.Schema = None, grammartest.Schema(r)
	case 2, 3:
		if triggers := triggersOf(s.Openers); s.Headers == nil && triggers != nil {
			opening += triggers[r.IntN(len(triggers))]
		}
	case 4:
		spec.Choice, spec.Only = Required, "get"
	default:
		spec.Choice = Required
	}
	return spec, opening
}

// learnedTemplates are one of each kind of makers' templates whose format is learned.
var learnedTemplates = []string{
	"Apertus-8B-Instruct", "ByteDance-Seed-OSS", "CohereForAI-c4ai-command-r-plus-tool_use", "GigaChat3-10B-A1.8B",
	"deepseek-ai-DeepSeek-V4", "fireworks-ai-llama-3-firefunction-v2", "meetkai-functionary-medium-v3.1", "meetkai-functionary-medium-v3.2",
	"newer/IFM-K2-Horizon", "newer/Kimi-K3", "newer/MiniMax-M3", "newer/upstage-Solar-Open-100B", "GLM-4.6",
}

func learnShared(t *testing.T, name string) toolparsers.Format {
	const folder = "../../../../shared/templates/"
	if _, err := os.Stat(folder); err != nil {
		t.Skipf("the model makers' templates are not at %s", folder)
	}
	source, err := os.ReadFile(folder + name + ".jinja")
	if err != nil {
		t.Fatal(err)
	}
	format, _ := learn(t, string(source), "<|end_of_msg|>", "<|calls|>", "<|eom_id|>")
	return format
}

func learn(t *testing.T, source string, endTokens ...string) (toolparsers.Format, toolparsers.Model) {
	template, err := prompt.Compile(source, "<s>", "</s>")
	if err != nil {
		t.Fatalf("%v in %s", err, source)
	}
	model := template.Model(nil)
	model.EndTokens = endTokens
	return toolparsers.Detect(model), model
}

func forEachFormat(t *testing.T, test func(*testing.T, toolparsers.Format)) {
	variants := [][]string{{"mistral", "[ARGS]"}, {"mistral", "[ARGS]", "[CALL_ID]"}, {"pythonic", "<|tool_call_start|>"}}
	for _, name := range toolparsers.Names() {
		variants = append(variants, []string{name})
	}
	for _, variant := range variants {
		t.Run(strings.Join(variant, "+"), func(t *testing.T) { test(t, formatOf(t, variant[0], variant[1:]...)) })
	}
	for _, name := range learnedTemplates {
		t.Run(name, func(t *testing.T) { test(t, learnShared(t, name)) })
	}
}

func TestWalksParseBackInEveryFormat(t *testing.T) {
	stream := uint64(0)
	forEachFormat(t, func(t *testing.T, format toolparsers.Format) {
		calls := 0
		for seed := range uint64(*walks) {
			calls += walkOnce(t, format, rand.New(rand.NewPCG(seed, stream)))
		}
		stream++
		if calls < *walks/10 {
			t.Errorf("only %d calls were made", calls)
		}
	})
}

func walkOnce(t *testing.T, format toolparsers.Format, r *rand.Rand) (calls int) {
	t.Helper()
	turn := toolparsers.Turn{Prompt: []string{"", format.Syntax(toolparsers.Turn{}).ReasoningOpen}[r.IntN(2)]}
	spec, opening := randomSpec(r, format.Syntax(turn))
	turn.Tools, turn.Structured = spec.Tools, spec.Schema != nil
	spec.Syntax = format.Syntax(turn)
	vocab := vocabularyFor(spec.Syntax)
	constraint, err := NewCompiler(vocab).Compile(spec)
	if err != nil {
		if !strings.Contains(err.Error(), "no value satisfies") && !strings.Contains(err.Error(), `"oneOf"`) {
			t.Fatal(err)
		}
		return 0
	}
	state := constraint.Start()
	if n := grammartest.Feed(state, opening); n < len(opening) {
		t.Fatalf("refused %q after %q", opening[n:], opening[:n])
	}
	text, err := vocab.Walk(r, state)
	if errors.Is(err, grammartest.ErrEndless) {
		return 0
	}
	p := parse(format, turn, opening+text)
	err = errors.Join(err, judge(spec, p))
	if err != nil {
		t.Fatalf("%v\nafter the prompt %q, wrote %q", err, turn.Prompt, opening+text)
	}
	return len(p.calls)
}
