package responses

import (
	"encoding/json"
	"math/rand/v2"
	"strings"
	"testing"
)

func TestInputIsTheSameWhereverItIsCut(t *testing.T) {
	units := []string{"a", "u", "é", "😀", "}", `\"`, `\\`, `\n`, `\/`, `\u00e9`, `\ud83d\ude00`, `\uD83D\uDE00`, `\ud83d`, `\ude00`}
	random := rand.New(rand.NewPCG(1, 1))
	for range 3000 {
		arguments := ` { "input" : "`
		for range random.IntN(8) {
			arguments += units[random.IntN(len(units))]
		}
		arguments += `", "other": "x"}`
		var want struct{ Input string }
		if err := json.Unmarshal([]byte(arguments), &want); err != nil {
			t.Fatal(err)
		}
		var reader inputReader
		var got strings.Builder
		for rest := []rune(arguments); len(rest) > 0; {
			size := min(len(rest), 1+random.IntN(7))
			got.WriteString(reader.feed(string(rest[:size])))
			rest = rest[size:]
		}
		got.WriteString(reader.flush())
		if got.String() != want.Input {
			t.Fatalf("%s: got %q, want %q", arguments, &got, want.Input)
		}
	}
}

func TestUnexpectedArgumentsBecomeTheInput(t *testing.T) {
	var reader inputReader
	if got := reader.feed(`{"patch": `) + reader.feed(`"x"}`) + reader.flush(); got != `{"patch": "x"}` {
		t.Errorf("got %q", got)
	}
}
