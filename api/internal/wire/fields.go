package wire

import (
	"encoding/json"
	"hash/fnv"
	"math"
	"strconv"
	"strings"
	"unicode"

	"verbatim/internal/chat"
)

// ModelName reads the name of a request's model. It never fails, since a server with one model takes any.
func ModelName(body Object) string {
	name := body.Get("model")
	if name.IsString() {
		return name.Text()
	}
	return string(name.raw)
}

// Sampling reads the sampling fields, which all dialects spell alike.
func Sampling(body Object) chat.Sampling {
	return chat.Sampling{
		Temperature:      body.Get("temperature").Float(0, 100),
		TopP:             body.Get("top_p").Float(0, 1),
		MinP:             body.Get("min_p").Float(0, 1),
		TopK:             body.Get("top_k").Int(-1, math.MaxInt),
		RepeatPenalty:    body.Get("repeat_penalty").Or(body.Get("repetition_penalty")).Float(0, 100),
		RepeatLastN:      body.Get("repeat_last_n").Int(-1, math.MaxInt),
		PresencePenalty:  OrZero(body.Get("presence_penalty").Float(-2, 2)),
		FrequencyPenalty: OrZero(body.Get("frequency_penalty").Float(-2, 2)),
		Bias:             bias(body.Get("logit_bias")),
		IgnoreEnd:        body.Get("ignore_eos").Bool(),
		Seed:             seed(body.Get("seed")),
	}
}

// seed takes -1 for a random seed, as llama-server does.
func seed(v Value) *int64 {
	switch value := v.Int(math.MinInt, math.MaxInt); {
	case value == nil || *value == -1:
		return nil
	case *value == math.MaxInt: // so that seeds beyond 63 bits stay apart
		hash := fnv.New64()
		hash.Write(v.raw)
		return new(int64(hash.Sum64()))
	default:
		return new(int64(*value))
	}
}

// bias reads OpenAI's object, or llama-server's array of pairs. False bans a token.
func bias(v Value) map[chat.Token]float32 {
	biases := map[chat.Token]float32{}
	set := func(token, amount Value) {
		if id := OrZero(token.Int(0, math.MaxInt32)); string(amount.raw) == "false" {
			biases[chat.Token(id)] = -100
		} else {
			biases[chat.Token(id)] = OrZero(amount.Float(-100, 100))
		}
	}
	if !v.IsList() {
		for _, amount := range v.Object().Fields {
			token := v
			token.raw, _ = json.Marshal(amount.key)
			set(token, amount)
		}
		return biases
	}
	for _, item := range v.List() {
		if pair := item.List(); len(pair) == 2 {
			set(pair[0].Required(), pair[1])
		} else {
			item.Failf("must be a token and its bias")
		}
	}
	return biases
}

// MaxTokens reads a limit on a reply. As in llama-server, -1 means none.
func MaxTokens(v Value, lowest int) *int {
	if number, err := strconv.ParseFloat(v.scalar(), 64); err == nil && number == -1 {
		return nil
	}
	return v.Int(lowest, math.MaxInt)
}

// Strings reads an array of strings, or one string.
func Strings(v Value) (texts []string) {
	for _, item := range v.OneOrMany() {
		texts = append(texts, item.Text())
	}
	return texts
}

// Tokens reads an array of token ids. The result is not nil.
func Tokens(v Value) []chat.Token {
	items := v.List()
	tokens := make([]chat.Token, len(items))
	for i, item := range items {
		tokens[i] = chat.Token(OrZero(item.Required().Int(0, math.MaxInt32)))
	}
	return tokens
}

// Inputs reads a text, an array of token ids, or an array of either.
func Inputs(v Value) (inputs []chat.Input) {
	items := v.Required().OneOrMany()
	if v.IsList() && len(items) > 0 && !items[0].IsString() && !items[0].IsList() {
		items = []Value{v}
	}
	for _, item := range items {
		if item.IsList() {
			inputs = append(inputs, chat.Input{Tokens: Tokens(item)})
		} else if item.Required().is(item.IsString(), "a string or an array of tokens") {
			inputs = append(inputs, chat.Input{Text: item.Text()})
		}
	}
	return inputs
}

// Variables reads an object of template variables.
func Variables(v Value) map[string]json.RawMessage {
	variables := map[string]json.RawMessage{}
	for _, field := range v.Object().Fields {
		if field.Present() {
			variables[field.key] = field.raw
		}
	}
	return variables
}

// ToolName reads a function's name. It refuses the characters that the formats use to end one.
func ToolName(v Value) string {
	const maxLength = 256
	name := v.Required().Text()
	unfit := func(r rune) bool {
		return unicode.IsControl(r) || strings.ContainsRune("\"'\\<>[]{}()", r)
	}
	if strings.TrimSpace(name) == "" || len(name) > maxLength || strings.ContainsFunc(name, unfit) {
		v.Failf("must be a name of 1 to %d bytes without quotes, brackets or control characters", maxLength)
	}
	return name
}

// Arguments reads those of an earlier call, as JSON or as a string of it. It takes any: they are what the model
// once wrote, right or wrong.
func Arguments(v Value) string {
	if v.IsString() {
		return v.Text()
	}
	return string(v.raw)
}

// WithField returns an object without its null fields, and with one field replaced or added.
func WithField(object Object, key string, value json.RawMessage) json.RawMessage {
	var fields []string
	add := func(key string, value json.RawMessage) {
		fields = append(fields, string(Encode(key))+": "+string(value))
	}
	for _, field := range object.Fields {
		if field.Present() && field.Key() == key {
			add(key, value)
		} else if field.Present() {
			add(field.Key(), field.Raw())
		}
	}
	if !object.Get(key).Present() {
		add(key, value)
	}
	return json.RawMessage("{" + strings.Join(fields, ", ") + "}")
}

// NoParameters is the schema of a function that takes no arguments.
var NoParameters = json.RawMessage(`{"type": "object", "properties": {}}`)

// Parameters reads a function's schema, which may be absent or empty.
func Parameters(v Value) json.RawMessage {
	if len(v.Object().Fields) == 0 {
		return NoParameters
	}
	return v.raw
}

// NewTool returns a tool, with the definition that templates expect.
func NewTool(name, description string, parameters json.RawMessage, strict bool) chat.Tool {
	definition := `{"type": "function", "function": {"name": ` + string(Encode(name)) +
		`, "description": ` + string(Encode(description)) + `, "parameters": ` + string(parameters) + `}}`
	return chat.Tool{Name: name, Description: description, Parameters: parameters, Strict: strict, Definition: json.RawMessage(definition)}
}
