package runtime

import (
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var cpuShape = Shape{Cells: 8192, Slots: 4, BatchSize: 512, SpansPool: true}

// endlessBench has a model that never ends, and that n-grams cannot predict.
func endlessBench(t *testing.T, shape Shape) *bench {
	b := newBench(t, shape, Config{MaxQueue: 16, Speculate: true, Cache: CacheConfig{RAMBytes: 1 << 20, TokenBytes: 8}})
	b.engine.next = func(tokens []Token) Token { return text(uint64(len(tokens)), 1)[0] }
	return b
}

func text(seed uint64, length int) []Token {
	random, tokens := rand.New(rand.NewPCG(seed, 0)), make([]Token, length)
	for i := range tokens {
		tokens[i] = Token(random.IntN(int(fakeEnd)))
	}
	return tokens
}

func ask(maxTokens int, parts ...[]Token) Request {
	return Request{Prompt: slices.Concat(parts...), MaxTokens: maxTokens}
}

func TestEightConversationsOnFourSlotsReadOnlyNewTokens(t *testing.T) {
	for _, rewind := range []Rewind{RewindAnywhere, RewindNever} {
		shape := cpuShape
		shape.Rewind = rewind
		b := endlessBench(t, shape)
		histories := make([][]Token, 8)
		for turn := range uint64(3) {
			for i, history := range histories {
				c := b.submit(ask(10, history, text(8*turn+uint64(i), 100)))
				b.finish(c)
				if cached := c.outputs[0][0].Cached; turn > 0 && cached != len(history)-1 {
					t.Fatalf("turn %d of conversation %d: %d of %d tokens were cached", turn, i, cached, len(history))
				}
				histories[i] = slices.Concat(c.requests[0].Prompt, c.reply(0))
			}
		}
	}
}

func TestANewConversationEvictsTheOldestSlotNotTheOneItBranchesFrom(t *testing.T) {
	b, system := endlessBench(t, Shape{Cells: 8192, Slots: 2, BatchSize: 512}), text(1, 50)
	b.finish(b.submit(ask(1, text(2, 30))))
	b.finish(b.submit(ask(1, system, text(3, 3000))))
	b.finish(b.submit(ask(1, system, text(4, 30))))
	if stats := b.Stats(); stats.PoolUsed < 3050 || stats.FromPool < 50 {
		t.Errorf("got %+v", stats)
	}
}

func TestAPrefixThatArrivesTogetherIsReadOnce(t *testing.T) {
	b, system := endlessBench(t, cpuShape), text(1, 400)
	var clients []*client
	for i := range Token(4) {
		clients = append(clients, b.submit(ask(5, system, []Token{i, i, i})))
	}
	b.finish(clients...)
	if read := b.Stats().Read; read != 400+4*3 {
		t.Errorf("four requests read %d tokens", read)
	}
	b = endlessBench(t, cpuShape)
	b.finish(b.submit(slices.Repeat([]Request{ask(5, system)}, 6)...))
	if read := b.Stats().Read; read != 400+5 {
		t.Errorf("six choices read %d tokens", read)
	}
}

func TestACancelledPromptStaysCachedAsFarAsItGot(t *testing.T) {
	b, request := endlessBench(t, cpuShape), ask(5, text(1, 2000))
	first := b.submit(request)
	b.advance()
	b.advance()
	first.Close()
	if b.advance() {
		t.Error("the prompt is still being read")
	}
	again := b.submit(request)
	b.finish(again)
	if read := len(b.engine.batches[0]) + len(b.engine.batches[1]); again.outputs[0][0].Cached != read {
		t.Errorf("%d tokens were cached, want the %d of two batches", again.outputs[0][0].Cached, read)
	}
}

func TestAStreamKeepsFlowingWhileAPromptIsRead(t *testing.T) {
	b := endlessBench(t, cpuShape)
	stream := b.submit(ask(1000, text(1, 20)))
	b.advance()
	long := b.submit(ask(1, text(2, 3000)))
	for !long.read() {
		before, had := b.engine.clock, len(stream.outputs[0])
		b.advance()
		stream.read()
		if b.engine.clock.Sub(before) > pause+rowGroup*rowTime || len(stream.outputs[0]) == had {
			t.Fatalf("a step took %v and gave the stream %d tokens", b.engine.clock.Sub(before), len(stream.outputs[0])-had)
		}
	}
	if len(b.engine.batches) > 3000/25 {
		t.Errorf("the prompt took %d steps, so its chunks were smaller than the pause allows", len(b.engine.batches))
	}
}

func TestShortAndLongRequestsDoNotStarveEachOther(t *testing.T) {
	b := endlessBench(t, cpuShape)
	long := b.submit(ask(1, text(1, 4000)))
	b.advance()
	start := b.engine.clock
	b.finish(b.submit(ask(1, text(2, 20))))
	if long.read() || b.engine.clock.Sub(start) > 3*time.Second {
		t.Errorf("a short request took %v", b.engine.clock.Sub(start))
	}
	for seed := uint64(3); !long.read(); seed++ {
		if seed > 100 {
			t.Fatal("the long request is starved")
		}
		b.finish(b.submit(ask(1, text(seed, 600))))
	}
}

func TestAStalledReaderGivesUpItsSlotAndLosesNothing(t *testing.T) {
	b := endlessBench(t, Shape{Cells: 4096, Slots: 1, BatchSize: 64})
	stalled := b.submit(ask(2*maxBacklog, text(1, 10)))
	b.finish(b.submit(ask(3, text(2, 10))))
	if stalled.read() {
		t.Fatal("the other request had to wait for the whole reply")
	}
	b.finish(stalled)
	if len(stalled.reply(0)) != 2*maxBacklog || b.Stats().Read > 20 {
		t.Errorf("got %d tokens, and %d were read", len(stalled.reply(0)), b.Stats().Read)
	}
}

func TestIdleCacheDoesNotWidenTheSpanOfARunningStream(t *testing.T) {
	b := endlessBench(t, cpuShape)
	b.finish(b.submit(ask(1, text(1, 3000))))
	long := b.submit(ask(30, text(2, 2000)))
	for len(long.outputs[0]) == 0 {
		b.advance()
		long.read()
	}
	if b.cache.span > 2100 {
		t.Errorf("beside an idle slot the span is %d", b.cache.span)
	}
	b.finish(b.submit(ask(100, text(3, 20))), long)
	if b.cache.span > spanStep {
		t.Errorf("after a long neighbour has ended the span is %d", b.cache.span)
	}
}

func TestSpeculationPaysOrBacksOff(t *testing.T) {
	file := text(1, 400)
	b := endlessBench(t, cpuShape)
	b.finish(b.submit(ask(400, file)))
	plain := stepTime + 400*rowTime + 399*(stepTime+rowTime)
	if took := b.engine.clock.Sub(time.Time{}); took > plain*103/100 {
		t.Errorf("unpredictable text took %v, and would take %v without speculation", took, plain)
	}
	b = endlessBench(t, cpuShape)
	b.engine.next = func(tokens []Token) Token { return tokens[max(0, len(tokens)-400)] }
	copying := b.submit(ask(400, file))
	b.finish(copying)
	if took := b.engine.clock.Sub(time.Time{}); took > plain/2 || !slices.Equal(copying.reply(0), file) {
		t.Errorf("copying took %v, and would take %v without speculation", took, plain)
	}
}

// spelling forces a text, and then the end.
type spelling struct{ rest []Token }

func (s *spelling) Allows(token Token) bool { return token == s.rest[0] }
func (s *spelling) Accept(Token)            { s.rest = s.rest[1:] }
func (s *spelling) Forced() []Token         { return s.rest }

func (s *spelling) Mask(logits []float32) {
	for token := range logits {
		if !s.Allows(Token(token)) {
			logits[token] = float32(math.Inf(-1))
		}
	}
}

func TestForcedTextIsEnforcedAndDrafted(t *testing.T) {
	b, want := endlessBench(t, cpuShape), append(text(5, 60), fakeEnd)
	request := ask(100, text(1, 10))
	request.Constraint = &spelling{want}
	c := b.submit(request)
	b.finish(c)
	if !slices.Equal(c.reply(0), want) || len(b.engine.batches) > 25 {
		t.Errorf("got %v in %d steps", c.reply(0), len(b.engine.batches))
	}
}

func TestAConstraintThatPanicsFailsOnlyItsRequest(t *testing.T) {
	b, broken := endlessBench(t, cpuShape), ask(5, text(1, 10))
	broken.Constraint = &spelling{}
	c := b.submit(broken, ask(5, text(2, 10)))
	b.finish(c)
	if c.outputs[0][0].Finish != Failed || len(c.reply(1)) != 5 {
		t.Errorf("got %+v", c.outputs)
	}
}

func TestTheQueueIsBoundedAndClosingFailsWhatIsLeft(t *testing.T) {
	b := newBench(t, Shape{Cells: 100, Slots: 1, BatchSize: 8}, Config{MaxQueue: 1})
	request := ask(5, text(1, 10))
	first, second := b.submit(request), b.submit(request)
	if _, err := b.Submit(request); !errors.Is(err, ErrQueueFull) {
		t.Errorf("a third request got %v", err)
	}
	second.Close()
	b.submit(request)
	b.closed = true
	go b.run()
	b.Close()
	if _, err := b.Submit(request); !first.read() || !errors.Is(first.outputs[0][0].Err, ErrClosed) || !errors.Is(err, ErrClosed) {
		t.Errorf("after Close, a request got %+v and a new one %v", first.outputs, err)
	}
}

func TestALonePromptIsReadInShortSteps(t *testing.T) {
	b := endlessBench(t, Shape{Cells: 8192, Slots: 4, BatchSize: 4096})
	b.finish(b.submit(ask(1, text(1, 5000))))
	longest := slices.MaxFunc(b.engine.batches, func(a, b []Input) int { return len(a) - len(b) })
	if took := stepTime + rowTime*time.Duration(len(longest)); took > 2*time.Second || took < time.Second {
		t.Errorf("the longest step took %v", took)
	}
}

func TestChoicesLeaveRoomForAnotherRequest(t *testing.T) {
	for _, shape := range []Shape{{Cells: 8192, Slots: 4}, {Cells: 8192, Slots: 1}, {Cells: 700, Slots: 8}} {
		shape.BatchSize = 512
		b := endlessBench(t, shape)
		greedy := b.submit(slices.Repeat([]Request{ask(150, text(1, 20))}, 16)...)
		for range 100 {
			b.advance()
			greedy.read()
		}
		b.finish(b.submit(ask(3, text(2, 200))))
		greedy.read()
		finished := 0
		for _, outputs := range greedy.outputs {
			finished += len(outputs) / 150
		}
		if b.finish(greedy); finished > 1/shape.Slots {
			t.Errorf("%+v: the other request waited for %d choices", shape, finished)
		}
	}
}

func TestAPlaceIsTakenBeforeARequestIsPrepared(t *testing.T) {
	b := newBench(t, Shape{Cells: 64, Slots: 1, BatchSize: 8}, Config{})
	_, err := b.SubmitAfter(func() ([]Request, error) {
		return nil, errorOf(b.SubmitAfter(func() ([]Request, error) { return nil, errMishap }))
	})
	if !errors.Is(err, ErrQueueFull) {
		t.Errorf("got %v", err)
	}
	b.finish(b.submit(ask(1, text(1, 5))))
}

func errorOf[T any](_ T, err error) error { return err }
