package wire

import (
	"cmp"
	"encoding/json"
	"math"
	"slices"

	"verbatim/internal/chat"
)

// Generation reads what every route that generates takes beside the dialect's own limit and stop strings: sampling,
// and the extensions of llama-server and vLLM. docs/fields.md lists them.
func Generation(body Object, limit Value, fewestTokens int, stop Value) chat.Generation {
	Refuse(body, lacking...)
	g := chat.Generation{
		MaxTokens:  MaxTokens(limit.Or(body.Get("max_tokens")).Or(body.Get("n_predict")), fewestTokens),
		Stop:       Strings(stop, chat.MaxStops),
		StopTokens: Tokens(body.Get("stop_token_ids")),
		Sampling:   Sampling(body),
	}
	if len(g.StopTokens) > chat.MaxStops {
		body.Get("stop_token_ids").Failf("has more than the limit of %d items", chat.MaxStops)
	}
	keepSamplers(&g.Sampling, body.Get("samplers"))
	return g
}

// keepSamplers turns off the samplers that llama-server's list leaves out.
func keepSamplers(s *chat.Sampling, list Value) {
	names := Strings(list, MaxItems)
	if len(names) == 0 || !list.IsList() {
		list.is(list.IsList(), "an array of names")
		return
	}
	for name, turnOff := range map[string]func(){
		"top_k": func() { s.TopK = new(0) },
		"top_p": func() { s.TopP = new(float32(1)) },
		"min_p": func() { s.MinP = new(float32(0)) },
		"penalties": func() {
			s.RepeatLastN, s.PresencePenalty, s.FrequencyPenalty = new(0), new(float32(0)), new(float32(0))
		},
		"temperature": func() {
			if *cmp.Or(s.Temperature, new(float32(1))) > 0 {
				s.Temperature = new(float32(1))
			}
		},
	} {
		if !slices.Contains(names, name) {
			turnOff()
		}
	}
}

// Constraint reads the ways in which llama-server, vLLM and SGLang hold an answer to a form. Format has what the
// dialect's own field said.
func Constraint(body Object, format *chat.AnswerFormat) {
	outputs := body.Get("structured_outputs").Object()
	Refuse(outputs, Lacking{Name: "grammar", Instead: useSchema}, Lacking{Name: "structural_tag", Instead: useSchema})
	set := func(v Value, read func(Value) chat.AnswerFormat) {
		if !v.Present() {
			return
		}
		switch f := read(v); {
		case !f.IsSet():
		case format.IsSet():
			v.Failf("cannot be used with %s", format.SchemaField)
		default:
			*format = f
			format.SchemaField = v.Path()
		}
	}
	for _, v := range []Value{body.Get("json_schema"), body.Get("guided_json"), outputs.Get("json")} {
		set(v, readSchema)
	}
	for _, v := range []Value{body.Get("regex"), body.Get("guided_regex"), outputs.Get("regex")} {
		set(v, func(v Value) chat.AnswerFormat { return chat.AnswerFormat{Pattern: v.Text()} })
	}
	for _, v := range []Value{body.Get("guided_choice"), outputs.Get("choice")} {
		set(v, readTexts)
	}
	set(outputs.Get("json_object"), func(v Value) (f chat.AnswerFormat) {
		if v.Bool() {
			f.Schema = chat.AnyObject
		}
		return f
	})
}

// readSchema takes an object, or a string that holds one. These fields have no way to ask for a loose reading.
func readSchema(v Value) chat.AnswerFormat {
	schema := v.Raw()
	if v.IsString() {
		schema = json.RawMessage(v.Text())
	}
	if len(schema) == 0 {
		return chat.AnswerFormat{}
	}
	parsed := Parse(schema)
	v.is(parsed.Err() == nil, "a JSON Schema")
	return chat.AnswerFormat{Schema: parsed.Raw(), StrictSchema: true}
}

func readTexts(v Value) chat.AnswerFormat {
	const maxBytes = 1 << 20
	texts := Strings(v, MaxItems)
	v.is(v.IsList() && len(texts) > 0 && len(v.Raw()) <= maxBytes, "an array of strings, of 1 MiB at most")
	return chat.AnswerFormat{Texts: texts}
}

// Truncation reads how a request to embed or rerank asks for long inputs to be cut, in the spellings of Cohere, Jina,
// Voyage, vLLM and Hugging Face.
func Truncation(body Object) (t chat.Truncation) {
	v := body.Get("truncate").Or(body.Get("truncation"))
	side := body.Get("truncation_side").Or(body.Get("truncation_direction"))
	if v.IsString() && slices.Contains([]string{"none", "start", "end", "left", "right"}, v.Keyword()) {
		t.On, side = v.Keyword() != "none", v
	} else {
		t.On = v.Bool()
	}
	t.KeepEnd = side.Keyword() == "start" || side.Keyword() == "left"
	side.is(t.KeepEnd || slices.Contains([]string{"none", "end", "right"}, side.Keyword()), "left or right")
	limit := body.Get("truncate_prompt_tokens").Int(-1, math.MaxInt)
	t.Limit = max(0, OrZero(limit))
	t.Document = OrZero(body.Get("max_tokens_per_doc").Int(0, math.MaxInt))
	t.On = t.On || limit != nil || t.Document > 0
	return t
}
