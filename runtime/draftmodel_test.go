package runtime

import (
	"slices"
	"testing"
	"time"
)

// unforeseen follows from the last few tokens, and seldom repeats them.
func unforeseen(tokens []Token) Token {
	var sum Token
	for i, token := range tokens[max(0, len(tokens)-5):] {
		sum += token * []Token{3, 1, 0, 0, 1}[i]
	}
	return (sum + 1) % fakeEnd
}

// smallModel is a fake engine that takes a sixth of a large one's time, on that one's clock.
type smallModel struct {
	*fakeEngine
	large *fakeEngine
}

func (m smallModel) Decode(batch []Input) error {
	m.large.clock = m.large.clock.Add((stepTime + rowTime*time.Duration(len(batch))) / 6)
	return m.fakeEngine.Decode(batch)
}

func (b *bench) addDraftModel(rewind Rewind, next func([]Token) Token) *fakeEngine {
	slots := b.cache.Slots
	small := newFakeEngine(b.t, Shape{Cells: 128 * slots, Slots: slots, BatchSize: 32, Rewind: rewind})
	small.next = next
	b.draftModel = newDraftModel(smallModel{small, b.engine}, slots)
	return small
}

func TestADraftModelChangesOnlyTheSpeed(t *testing.T) {
	mostlyRight := func(tokens []Token) Token {
		if slices.Equal(tokens[len(tokens)-1:], []Token{3}) && tokens[len(tokens)-2] < 4 {
			return 0
		}
		return unforeseen(tokens)
	}
	wrong := func(tokens []Token) Token { return (unforeseen(tokens) + 1) % fakeEnd }
	run := func(streams int, temperature float32, rewind Rewind, next func([]Token) Token) (replies []Token, took time.Duration) {
		b := newBench(t, Shape{Cells: 4096, Slots: 2, BatchSize: 64}, Config{Speculate: true})
		b.engine.next = unforeseen
		if next != nil {
			b.addDraftModel(rewind, next)
		}
		var clients []*client
		for i := range streams {
			sampling := Sampling{Temperature: temperature, TopP: 1, Seed: uint64(i), Bias: map[Token]float32{fakeEnd: -100}}
			clients = append(clients, b.submit(Request{Prompt: []Token{1, 2, 3, 4, 5, Token(i)}, MaxTokens: 600, Sampling: sampling}))
		}
		b.finish(clients...)
		for _, c := range clients {
			replies = append(replies, c.reply(0)...)
		}
		return replies, b.engine.clock.Sub(time.Time{})
	}
	for name, c := range map[string]struct {
		streams     int
		temperature float32
		rewind      Rewind
		next        func([]Token) Token
		leastGain   float64
	}{
		"greedy":      {1, 0, RewindAnywhere, mostlyRight, 1.25},
		"sampled":     {1, 1, RewindAnywhere, mostlyRight, 1.4},
		"two streams": {2, 1, RewindAnywhere, mostlyRight, 1.2},
		"a window":    {1, 0, RewindLastBatch, mostlyRight, 1.25},
		"recurrent":   {1, 0, RewindNever, mostlyRight, 1.25},
		"never right": {1, 0, RewindAnywhere, wrong, 0.96},
	} {
		want, alone := run(c.streams, c.temperature, c.rewind, nil)
		got, assisted := run(c.streams, c.temperature, c.rewind, c.next)
		gain := float64(alone) / float64(assisted)
		t.Logf("%s: %.2f", name, gain)
		if !slices.Equal(got, want) || gain < c.leastGain {
			t.Errorf("%s: the replies are equal: %t; the gain on the fake clock is %.2f, want %v", name, slices.Equal(got, want), gain, c.leastGain)
		}
	}
}
