package grammar

import (
	"encoding/json"
	"errors"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"verbatim/internal/chat/grammar/grammartest"
)

func TestSchemasOfPydanticAndZod(t *testing.T) {
	lines, err := os.ReadFile("testdata/libraries.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(lines)) {
		var c struct {
			Name, Unenforced string
			Schema, Value    json.RawMessage
		}
		if err := json.Unmarshal([]byte(line), &c); err != nil {
			t.Fatal(err)
		}
		t.Run(c.Name, func(t *testing.T) {
			if c.Unenforced != "" {
				_, strictErr := compile(string(c.Schema), Strict)
				m, err := compile(string(c.Schema), Relaxed)
				if bad, ok := errors.AsType[*Error](strictErr); !ok || bad.Path != c.Unenforced || err != nil || !grammartest.Accepts(m.Start(), string(c.Value)) {
					t.Errorf("strict: %v; relaxed: %v", strictErr, err)
				}
				return
			}
			m := mustCompile(t, string(c.Schema))
			if n := grammartest.Feed(m.Start(), string(c.Value)); !grammartest.Accepts(m.Start(), string(c.Value)) {
				t.Errorf("refused %s after %s", c.Value[n:], c.Value[:n])
			}
			validate, err := grammartest.Validator(c.Schema)
			if err != nil && strings.Contains(string(c.Schema), "(?") {
				return // Go's regexp has no lookaheads
			} else if err != nil {
				t.Fatal(err)
			}
			for seed := range uint64(3) {
				text, err := small.Walk(rand.New(rand.NewPCG(seed, 0)), m.Start())
				if errors.Is(err, grammartest.ErrEndless) {
					continue
				}
				err = errors.Join(err, validate(text))
				if err != nil {
					t.Errorf("%s: %v", text, err)
				}
			}
		})
	}
}
