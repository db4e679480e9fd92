package wire

import (
	"bytes"
	"encoding/json"
	"hash/fnv"
	"math"
	"strconv"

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
		PresencePenalty:  body.Get("presence_penalty").Float(-2, 2),
		FrequencyPenalty: body.Get("frequency_penalty").Float(-2, 2),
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
	if !v.is(v.IsList() || v.IsObject(), "an object") {
		return biases
	}
	const largestVocabulary = 1 << 19
	for item := range v.children(largestVocabulary) {
		if v.IsObject() {
			token := v
			token.raw = Encode(item.key)
			set(token, item)
		} else if pair := item.List(); len(pair) == 2 {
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
func Strings(v Value, limit int) (texts []string) {
	for _, item := range v.OneOrAtMost(limit) {
		texts = append(texts, item.Text())
	}
	return texts
}

// Tokens reads an array of token ids. The result is not nil.
func Tokens(v Value) []chat.Token {
	tokens := []chat.Token{}
	if v.is(v.IsList(), "an array") {
		for item := range v.children(MaxValues) {
			tokens = append(tokens, chat.Token(OrZero(item.Required().Int(0, math.MaxInt32))))
		}
	}
	return tokens
}

// Inputs reads a text, an array of token ids, or an array of either.
func Inputs(v Value, limit int) (inputs []chat.Input) {
	items := []Value{v}
	if !v.Required().IsList() || bytes.IndexAny(bytes.TrimSpace(v.raw[1:]), `"[]`) == 0 {
		items = v.OneOrAtMost(limit)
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
