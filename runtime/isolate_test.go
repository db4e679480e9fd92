package runtime

import (
	"errors"
	"log/slog"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

// overflow is a token that leaves a value in its cell which spoils all logits, until the pool is erased.
const overflow Token = 100

type overflowingEngine struct {
	*fakeEngine
	spoiled bool
}

func (e *overflowingEngine) Decode(batch []Input) error {
	e.spoiled = e.spoiled || slices.ContainsFunc(batch, func(in Input) bool { return in.Token == overflow })
	return e.fakeEngine.Decode(batch)
}

func (e *overflowingEngine) Logits(index int) []float32 {
	logits := e.fakeEngine.Logits(index)
	if e.spoiled {
		logits[index%len(logits)] = float32(math.NaN())
	}
	return logits
}

func (e *overflowingEngine) Save(slot int) ([]byte, error) {
	e.require(!slices.Contains(e.tokens(slot), overflow), "a spoiled state is saved")
	return e.fakeEngine.Save(slot)
}

func (e *overflowingEngine) Erase() {
	e.require(e.used() == 0, "erasing cells that are in use")
	e.spoiled = false
}

func TestAnOverflowFailsOnlyItsOwnRequest(t *testing.T) {
	for seed := range uint64(60) {
		random := rand.New(rand.NewPCG(seed, 12))
		shape := Shape{Cells: 2048, Slots: 3, BatchSize: 16 << random.IntN(4), Rewind: Rewind(seed % 3)}
		b := newBench(t, shape, Config{Log: slog.New(slog.DiscardHandler), MaxQueue: 16, Speculate: true, Cache: CacheConfig{RAMBytes: 1 << 20, TokenBytes: 8}})
		b.cache.engine = &overflowingEngine{fakeEngine: b.engine}
		b.engine.next = func(tokens []Token) Token { return hashed(tokens) % fakeVocabulary }
		var clients []*client
		for i := range uint64(8) {
			request := ask(30, text(1, 40), text(seed+i, 1+random.IntN(150)))
			if i%3 == 1 {
				request.Prompt[random.IntN(len(request.Prompt))] = overflow
			}
			clients = append(clients, b.submit(request))
			for range random.IntN(6) {
				b.advance()
			}
		}
		b.finish(clients...)
		for i, c := range clients {
			tokens := slices.Clone(c.requests[0].Prompt)
			err := c.outputs[0][len(c.outputs[0])-1].Err
			if errors.Is(err, errNotFinite) != slices.Contains(tokens, overflow) {
				t.Fatalf("seed %d, request %d: %v", seed, i, err)
			}
			for _, token := range c.reply(0) {
				if token != hashed(tokens) {
					t.Fatalf("seed %d, request %d: a wrong token after %d", seed, i, len(tokens))
				}
				tokens = append(tokens, token)
			}
		}
	}
}

func TestASpoiledStoredStateIsOnlyAMiss(t *testing.T) {
	b := endlessBench(t, Shape{Cells: 2048, Slots: 1, BatchSize: 64})
	engine := &overflowingEngine{fakeEngine: b.engine}
	first := b.submit(ask(5, text(1, 100)))
	b.finish(first)
	b.finish(b.submit(ask(5, text(2, 100))))
	b.cache.engine = spoiledOnRestore{engine}
	again := b.submit(first.requests...)
	b.finish(again)
	if !slices.Equal(again.reply(0), first.reply(0)) {
		t.Errorf("got %+v", again.outputs)
	}
}

type spoiledOnRestore struct{ *overflowingEngine }

func (e spoiledOnRestore) Restore(slot int, state []byte) error {
	e.spoiled = true
	return e.fakeEngine.Restore(slot, state)
}
