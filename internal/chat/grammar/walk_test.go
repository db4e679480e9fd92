package grammar

import (
	"bytes"
	"encoding/json"
	"errors"
	"flag"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"verbatim/internal/chat/grammar/grammartest"
)

var schemaCount = flag.Int("schemas", 300, "the number of random schemas to try")

var (
	small      = grammartest.NewVocabulary()
	smallIndex = func() *Vocabulary {
		kinds := make([]TokenKind, small.Size())
		kinds[grammartest.End], kinds[small.Token("<unused>")] = EndToken, ControlToken
		return NewVocabulary(small.Pieces, kinds)
	}()
)

func compile(schema string, strictness Strictness) (*Machine, error) {
	rule, err := NewCompiler().Compile([]byte(schema), strictness, JSON)
	if err != nil {
		return nil, err
	}
	return NewMachine(rule, smallIndex, ""), nil
}

func mustCompile(t *testing.T, schema string) *Machine {
	t.Helper()
	m, err := compile(schema, Strict)
	if err != nil {
		t.Fatalf("%.200s: %v", schema, err)
	}
	return m
}

func mustValidator(t *testing.T, schema string) func(string) error {
	t.Helper()
	validate, err := grammartest.Validator([]byte(schema))
	if err != nil {
		t.Fatalf("%s: %v", schema, err)
	}
	return validate
}

func TestWalksUnderRandomSchemasValidate(t *testing.T) {
	var finished, endless int
	for seed := range uint64(*schemaCount) {
		r := rand.New(rand.NewPCG(seed, 1))
		schema := string(grammartest.Schema(r))
		m, err := compile(schema, Strict)
		if err != nil {
			if !strings.Contains(err.Error(), "no value satisfies") && !strings.Contains(err.Error(), `"oneOf"`) {
				t.Errorf("seed %d: %s: %v", seed, schema, err)
			}
			continue
		}
		validate := mustValidator(t, schema)
		for range 4 {
			text, err := small.Walk(r, m.Start())
			if errors.Is(err, grammartest.ErrEndless) {
				endless++
				continue
			}
			finished++
			if err == nil {
				err = validate(text)
			}
			if err != nil {
				t.Fatalf("seed %d: %s\nwrote %q: %v", seed, schema, text, err)
			}
			var indented bytes.Buffer
			if json.Indent(&indented, []byte(strings.TrimSpace(text)), "", "\t") == nil && !grammartest.Accepts(m.Start(), indented.String()) {
				t.Fatalf("seed %d: %s\nrefuses its own output, indented: %q", seed, schema, &indented)
			}
		}
	}
	if finished < 2**schemaCount || endless > finished/50 {
		t.Errorf("%d walks finished and %d did not", finished, endless)
	}
}

// The matcher and the validator must agree both ways, which also shows that a schema that is called
// unsatisfiable has none of these values.
func TestAgreesWithValidator(t *testing.T) {
	values := strings.Fields(`null true false 0 1 -1 3 7 12 30 120 121 -35 -36 1000 1001 0.5 0.25 -0.25 -0.26 -3.5 1.5 99.99 99.991
		0.001 0.0009 9007199254740991 9007199254740992 "" "a" "b" "ab" "abab青" "B42" "B4" "xxy" "red" "redd" "redder" "\u9752" "kS!"
		"\ud83d\udfe2" "αβ" "\"\\\n" "2024-02-29" "2023-02-29" "1900-02-29" "::1" "10.0.0.255" "10.0.0.256" "P1DT2H" "a@b.org"
		[] [1] [1,1] [null] ["a","b","a"] [[],[]] [1,{"a":true}] [1,12,1,12,1] {} {"a":1} {"a":"a"} {"ab":null,"a":true}
		{"n":[],"k":"v"} {"v":1} {"v":"a","next":{"v":"b"}} {"name":"a","größe":7} {"b":1,"ba":1,"bb":1} {"青":"a"}`)
	for seed := range uint64(*schemaCount) {
		schema := string(grammartest.Schema(rand.New(rand.NewPCG(seed, 2))))
		m, err := compile(schema, Strict)
		// Only the usual spellings of these formats are allowed.
		if err != nil && strings.Contains(err.Error(), `"oneOf"`) || strings.Contains(schema, `"uri`) {
			continue
		}
		validate := mustValidator(t, schema)
		for _, value := range values {
			if got, why := m != nil && grammartest.Accepts(m.Start(), value), validate(value); got != (why == nil) {
				t.Fatalf("seed %d: %s\naccepts %s: %t, but the validator says %v", seed, schema, value, got, why)
			}
		}
	}
}

func TestMaskOffersExactlyWhatIsAllowed(t *testing.T) {
	for _, c := range []struct{ schema, text string }{
		{`{"type":"string","minLength":2,"maxLength":9}`, `"a青\n\ud83d\ude00bcde`},
		{`{"anyOf":[{"type":"string","maxLength":1},{"enum":["name"]},{"type":"integer"}]}`, `"name"`},
		{`{"items":{"type":["number","string","array"]}}`, `[1.5, "x",[{"a":null}]]`},
	} {
		m := mustCompile(t, c.schema).Start()
		for i := range len(c.text) {
			m.Accept(int32(c.text[i]))
			offered := small.Offered(m)
			for token := range int32(small.Size()) {
				piece := small.Piece(token)
				unoffered := strings.Contains(piece, `\`) || len(piece) > reach || strings.Contains(piece, `1,"a`)
				if is, allowed := slices.Contains(offered, token), m.Allows(token); is && !allowed || allowed && !is && !unoffered {
					t.Errorf("%s after %s: %q is offered: %t, allowed: %t", c.schema, c.text[:i+1], piece, is, allowed)
				}
			}
		}
	}
}

func TestMaskSteersToDeclaredKeys(t *testing.T) {
	m := mustCompile(t, `{"properties":{"name":{"type":"null"}}}`).Start()
	grammartest.Feed(m, `{"`)
	if offered := small.Offered(m); !slices.Equal(offered, []int32{'n', small.Token("name")}) {
		t.Errorf("offered %v", offered)
	}
	if got := m.Forced(20); got != `name"` {
		t.Errorf("forced %q", got)
	}
	if got := m.Forced(2); got != `na` {
		t.Errorf("forced %q within a limit of 2", got)
	}
	if !grammartest.Accepts(m, `other":1}`) {
		t.Error("a key that the schema allows is refused")
	}
}

func TestMaskAlwaysLeavesAToken(t *testing.T) {
	machine := mustCompile(t, `{"const":7}`)
	logits := slices.Repeat([]float32{minusInfinity}, small.Size()+3)
	logits['8'], logits[small.Size()+1] = 1, 1
	machine.Start().Mask(logits)
	if slices.Max(logits) != 0 || logits['7'] != 0 {
		t.Errorf("with the only token ruled out, its logit is %v and the highest %v", logits['7'], slices.Max(logits))
	}

	m := machine.Start()
	m.Accept('8')
	if offered := small.Offered(m); !slices.Equal(offered, []int32{grammartest.End}) || m.Allows(-1) || m.Allows(1<<20) {
		t.Errorf("after a refused token, offered %v", offered)
	}

	rule, _ := NewCompiler().Compile([]byte(`{"const":7}`), Strict, JSON)
	logits = []float32{1, 1}
	NewMachine(rule, NewVocabulary([]string{"a", "7"}, []TokenKind{TextToken, EndToken}), "").Start().Mask(logits)
	if !slices.Equal(logits, []float32{minusInfinity, 1}) {
		t.Errorf("with a vocabulary that cannot spell the value, the logits are %v", logits)
	}
}

func TestAmbiguityDoesNotMultiply(t *testing.T) {
	machine := mustCompile(t, `{"anyOf":[{"type":"array","items":{"$ref":"#"}},{"type":"array","items":{"$ref":"#"},"maxItems":1},{"type":"string"}]}`)
	m := machine.Start()
	const depth = 2000
	grammartest.Feed(m, strings.Repeat("[", depth)+`"`)
	if perByte := machine.work / depth; perByte > 1000 {
		t.Errorf("%d steps for each byte", perByte)
	}
	if !grammartest.Accepts(m, `"`+strings.Repeat(`,[]]`, depth)) {
		t.Error("refused")
	}
}

func TestWorkAndMemoryAreBounded(t *testing.T) {
	var options []string
	for i := range maxReadings {
		options = append(options, `{"type":"string","pattern":"^[^`+string(rune(0x4e00+i))+`]*$"}`)
	}
	machine := mustCompile(t, `{"anyOf":[`+strings.Join(options, ",")+`]}`)
	m := machine.Start()
	m.Accept('"')
	if offered := small.Offered(m); !slices.Contains(offered, ' ') || machine.work > 3*maxWork {
		t.Errorf("%d tokens offered for %d steps", len(offered), machine.work)
	}

	machine = mustCompile(t, `{"type":"string","maxLength":100000}`)
	m = machine.Start()
	text := `"` + strings.Repeat("a", 100000)
	if n := grammartest.Feed(m, text+"a"); n != len(text) || !grammartest.Accepts(m, `"`) {
		t.Errorf("took %d bytes", n)
	}
	if len(machine.states) > 50000 {
		t.Errorf("%d states are kept", len(machine.states))
	}
}

func TestMachineIsShared(t *testing.T) {
	const schema = `{"type":"object","additionalProperties":{"type":"string","maxLength":50},"minProperties":2}`
	m, validate := mustCompile(t, schema), mustValidator(t, schema)
	var walks sync.WaitGroup
	for seed := range uint64(8) {
		walks.Go(func() {
			text, err := small.Walk(rand.New(rand.NewPCG(seed, 3)), m.Start())
			err = errors.Join(err, validate(text))
			if err != nil {
				t.Errorf("%q: %v", text, err)
			}
		})
	}
	walks.Wait()
}
