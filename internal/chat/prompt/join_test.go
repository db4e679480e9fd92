package prompt

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"verbatim/internal/conversation"
)

// historyOf adds a piece for each letter: system, user, assistant's text, call or result. Its text is its place.
func historyOf(pieces string) []conversation.Message {
	roles := map[rune]string{'s': "system", 'u': "user", 'a': "assistant", 'c': "assistant", 'r': "tool"}
	var messages []conversation.Message
	for i, letter := range pieces {
		piece := conversation.Message{Role: roles[letter], Content: fmt.Sprintf("<%d>", i)}
		if letter == 'c' {
			piece.Calls, piece.Content = []conversation.Call{{Name: piece.Content}}, ""
		}
		messages = append(messages, piece)
	}
	return joinPieces(messages)
}

func spell(messages []conversation.Message) (text string) {
	for _, m := range messages {
		text += m.Role + ":" + strings.ReplaceAll(m.Content, "\n\n", "+")
		for _, call := range m.Calls {
			text += "!" + call.Name
		}
		text += " "
	}
	return text
}

func TestHistoryFoldsPiecesInPlace(t *testing.T) {
	for pieces, want := range map[string]string{
		"ssuus":   "system:<0>+<1> user:<2>+<3>+<4> ",
		"uasu":    "user:<0> assistant:<1> user:<2>+<3> ",
		"uacacrr": "user:<0> assistant:<1><3>!<2>!<4> tool:<5> tool:<6> ",
		"ucsrs":   "user:<0> assistant:!<1> tool:<3>+<2>+<4> ",
		"ucs":     "user:<0> assistant:!<1> user:<2> ",
	} {
		if got := spell(historyOf(pieces)); got != want {
			t.Errorf("%s: got %q, want %q", pieces, got, want)
		}
	}
}

func TestHistoryOnlyGrows(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 300 {
		pieces, before := "", ""
		for range 5 {
			pieces += []string{"u", "su", "us", "uu", "r", "rs", "sr", "rru", "s"}[random.IntN(9)]
			messages := historyOf(pieces)
			now := spell(messages)
			if !strings.HasPrefix(now, before) || strings.Count(now, "<") != len(pieces) {
				t.Fatalf("%s: %q lacks a piece, or does not begin with %q", pieces, now, before)
			}
			for i, m := range messages[1:] {
				if m.Role == "system" || m.Role != "tool" && m.Role == messages[i].Role {
					t.Fatalf("%s: a strict template refuses %q", pieces, now)
				}
			}
			pieces += []string{"a", "c", "acc", "ca"}[random.IntN(4)]
			before = spell(historyOf(pieces))
		}
	}
}
