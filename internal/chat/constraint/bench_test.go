package constraint

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"verbatim/internal/chat/grammar/grammartest"
	"verbatim/toolparsers"
)

// largeVocabulary has 150,000 tokens in the proportions of a multilingual model: mostly words, a sixth of
// them Chinese, all numbers of up to three digits, and some thousands of runs of punctuation and spaces.
func largeVocabulary() *grammartest.Vocabulary {
	r, v := rand.New(rand.NewPCG(1, 1)), grammartest.NewVocabulary("<tool_call>", "</tool_call>")
	run := func(alphabet string, most int) string {
		letters := []rune(alphabet)
		var piece []rune
		for range 1 + r.IntN(most) {
			piece = append(piece, letters[r.IntN(1+r.IntN(len(letters)))])
		}
		return string(piece)
	}
	var hanzi strings.Builder
	for i := range 3000 {
		hanzi.WriteRune(0x4e00 + rune(i)*6)
	}
	known := map[string]bool{}
	for len(v.Pieces) < 150_000 {
		var piece string
		switch n := r.IntN(100); {
		case n < 4:
			piece = run("0123456789", 3)
		case n < 12:
			piece = run("\n\" ,.):'(;{}[]\\<>=/-_*\t", 4)
		case n < 13:
			piece = run(" ", 80) + run("\n ", 2)
		case n < 28:
			piece = run(hanzi.String(), 3)
			if n == 27 {
				piece = piece[1:]
			}
		default:
			piece = []string{"", " ", " ", " S", "_", "."}[r.IntN(6)] + run("etaoinshrdlcumwfgypbvkjxqz", 8)
		}
		if !known[piece] {
			known[piece], v.Pieces = true, append(v.Pieces, piece)
		}
	}
	return v
}

const orderSchema = `{"type":"object","additionalProperties":false,"required":["id","note","email","lines"],"properties":{
	"id":{"type":"string","pattern":"^[A-C]\\d{6}$"},"note":{"type":"string","maxLength":200},"email":{"type":"string","format":"email"},
	"lines":{"type":"array","minItems":2,"maxItems":20,"items":{"type":"object","additionalProperties":false,"required":["name","count","unit"],
		"properties":{"name":{"type":"string"},"count":{"type":"integer","minimum":1,"maximum":9999},"price":{"type":"number"},
		"unit":{"enum":["kg","piece","litre"]}}}}}}`

// BenchmarkStep measures what a constraint adds to a token in the worst case: every step needs a mask, and
// the model picks at random. A cold run compiles the spec anew for each reply, so no mask is cached.
func BenchmarkStep(b *testing.B) {
	vocab := largeVocabulary()
	compiler := NewCompiler(vocab)
	tools := []toolparsers.Tool{{Name: "order", Parameters: []byte(orderSchema), Strict: true}}
	for _, c := range []struct {
		name string
		spec Spec
	}{
		{"schema", Spec{Schema: []byte(orderSchema)}},
		{"object", Spec{Schema: []byte(`{"type":"object"}`)}},
		{"string", Spec{Schema: []byte(`{"type":"string","maxLength":5000}`)}},
		{"hermes", Spec{Syntax: syntaxOf(b, "hermes"), Tools: tools, Choice: Required}},
		{"tagged", Spec{Syntax: syntaxOf(b, "qwen3_xml"), Tools: tools, Choice: Required}},
	} {
		for _, cache := range []string{"cold", "warm"} {
			b.Run(c.name+"/"+cache, func(b *testing.B) {
				benchmarkSteps(b, vocab, func() *State {
					if cache == "cold" {
						compiler.recent = nil
					}
					constraint, err := compiler.Compile(c.spec)
					if err != nil {
						b.Fatal(err)
					}
					return constraint.Start()
				})
			})
		}
	}
}

func benchmarkSteps(b *testing.B, vocab *grammartest.Vocabulary, start func() *State) {
	const replyLength = 300
	r, logits := rand.New(rand.NewPCG(2, 2)), make([]float32, vocab.Size())
	var state *State
	var offered []int32
	var times []time.Duration
	var total time.Duration
	for left := 0; b.Loop(); left-- {
		if left <= 0 {
			state, left = start(), replyLength
		}
		clear(logits)
		began := time.Now()
		state.Allows(int32(r.IntN(len(logits))))
		state.Mask(logits)
		took := time.Since(began)

		offered = offered[:0]
		for token, logit := range logits {
			if logit == 0 {
				offered = append(offered, int32(token))
			}
		}
		token := offered[r.IntN(len(offered))]
		if r.IntN(12) == 0 && state.Allows('"') { // strings of a usual length
			token = '"'
		}
		if vocab.IsEnd(token) {
			left = 0
		}
		began = time.Now()
		state.Accept(token)
		took += time.Since(began)
		times, total = append(times, took), total+took
	}
	slices.Sort(times)
	b.ReportMetric(float64(total)/float64(len(times)), "ns/op")
	b.ReportMetric(float64(times[len(times)/2]), "median-ns")
	b.ReportMetric(float64(times[len(times)*99/100]), "p99-ns")
}

func BenchmarkIndex(b *testing.B) {
	vocab := largeVocabulary()
	for b.Loop() {
		index(vocab)
	}
}
