package runtime

import (
	"encoding/binary"
	"errors"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"verbatim/internal/vision"
)

const (
	fakeVocabulary = 8
	fakeEnd        = Token(7)
	// A fake step costs as a small model's does on a CPU.
	stepTime, rowTime = 20 * time.Millisecond, 4 * time.Millisecond
)

// fakeEngine is a model whose next token is a function of all before it. It fails the test on any use that
// would trip the real engine, and keeps its own account of the cells.
type fakeEngine struct {
	t       *testing.T
	shape   Shape
	next    func(tokens []Token) Token
	slots   [][]*Token // a cell is a pointer, shared by copies
	written []int      // by slot: its length before the last batch
	logits  map[int][]float32
	clock   time.Time
	batches [][]Input
	// mishaps, if set, makes one in ten calls that may fail do so.
	mishaps *rand.Rand
}

func newFakeEngine(t *testing.T, shape Shape) *fakeEngine {
	return &fakeEngine{t: t, shape: shape, next: hashed, slots: make([][]*Token, shape.Slots), written: make([]int, shape.Slots)}
}

// hashed mostly repeats with a period, so that guesses often hold, yet one wrong cached token soon shows.
func hashed(tokens []Token) Token {
	hash := uint64(len(tokens))
	for _, token := range tokens {
		hash = (hash ^ uint64(token)) * 0x100000001b3
	}
	hash >>= 24
	switch {
	case hash%97 == 0:
		return fakeEnd
	case hash%5 > 0 && len(tokens) > 5 && !vision.IsTile(tokens[len(tokens)-5]):
		return tokens[len(tokens)-5]
	default:
		return Token(hash % uint64(fakeEnd))
	}
}

func (e *fakeEngine) Shape() Shape           { return e.shape }
func (e *fakeEngine) IsEnd(token Token) bool { return token == fakeEnd }
func (e *fakeEngine) mishap() bool           { return e.mishaps != nil && e.mishaps.IntN(10) == 0 }

func (e *fakeEngine) tokens(slot int) (tokens []Token) {
	for _, cell := range e.slots[slot] {
		tokens = append(tokens, *cell)
	}
	return tokens
}

func (e *fakeEngine) used() int {
	cells := map[*Token]bool{}
	for _, slot := range e.slots {
		for _, cell := range slot {
			cells[cell] = true
		}
	}
	return len(cells)
}

func (e *fakeEngine) require(holds bool, what string) {
	if !holds {
		e.t.Fatal("the engine was misused: " + what)
	}
}

func (e *fakeEngine) Decode(batch []Input) error {
	for _, input := range batch {
		e.require(!vision.IsTile(input.Token), "a tile without its rows")
	}
	return e.read(batch)
}

func (e *fakeEngine) read(batch []Input) error {
	e.require(len(batch) > 0 && len(batch) <= e.shape.BatchSize, "batch size")
	e.require(e.used()+len(batch) <= e.shape.Cells, "pool overflow")
	if slices.ContainsFunc(batch, func(in Input) bool { return in.Slot != batch[0].Slot }) && e.mishap() && e.mishap() {
		return ErrNoRoom
	}
	for slot := range e.slots {
		e.written[slot] = len(e.slots[slot])
	}
	e.logits, e.batches = map[int][]float32{}, append(e.batches, slices.Clone(batch))
	for i, input := range batch {
		e.require(vision.IsTile(input.Token) || input.Position == positions(e.tokens(input.Slot)), "position")
		e.slots[input.Slot] = append(e.slots[input.Slot], new(input.Token))
		if input.Logits {
			e.logits[i] = make([]float32, fakeVocabulary)
			e.logits[i][e.next(e.tokens(input.Slot))] = 2
		}
	}
	e.clock = e.clock.Add(stepTime + rowTime*time.Duration(len(batch)))
	return nil
}

func (e *fakeEngine) Logits(index int) []float32 {
	e.require(e.logits[index] != nil, "logits that were not asked for")
	return e.logits[index]
}

func (e *fakeEngine) Truncate(slot, position int) {
	length := e.lengthAt(slot, position)
	inLastBatch := length >= e.written[slot]
	last := e.batches[max(0, len(e.batches)-1):]
	inSnapshots := len(last) > 0 && len(last[0]) == len(e.slots[slot])-e.written[slot] && len(last[0]) <= e.shape.Snapshots+1
	e.require(length == 0 || e.shape.Rewind == RewindAnywhere || inLastBatch && (e.shape.Rewind == RewindLastBatch || inSnapshots), "rewind")
	e.slots[slot] = e.slots[slot][:length]
}

func (e *fakeEngine) Copy(from, to, position int) {
	length := e.lengthAt(from, position)
	e.require(len(e.slots[to]) == 0 && (e.shape.Rewind == RewindAnywhere || length == len(e.slots[from])), "copy")
	e.slots[to] = slices.Clone(e.slots[from][:length])
}

var errMishap = errors.New("a mishap")

func (e *fakeEngine) Save(slot int) ([]byte, error) {
	if e.mishap() {
		return nil, errMishap
	}
	return binary.Append([]byte{}, binary.LittleEndian, e.tokens(slot))
}

func (e *fakeEngine) Restore(slot int, state []byte) error {
	e.require(len(e.slots[slot]) == 0 && e.used()+len(state)/4 <= e.shape.Cells, "restore")
	for chunk := range slices.Chunk(state, 4) {
		e.slots[slot] = append(e.slots[slot], new(Token(binary.LittleEndian.Uint32(chunk))))
		if len(e.slots[slot]) == 1 && e.mishap() {
			return errMishap
		}
	}
	return nil
}

func (e *fakeEngine) Checkpoint(slot int) ([]byte, error) { return e.Save(slot) }

func (e *fakeEngine) Rollback(slot, position int, checkpoint []byte) error {
	length := e.lengthAt(slot, position)
	start, _ := binary.Append([]byte{}, binary.LittleEndian, e.tokens(slot)[:length])
	e.require(slices.Equal(start, checkpoint), "another sequence's checkpoint")
	if e.mishap() {
		return errMishap
	}
	e.slots[slot] = e.slots[slot][:length]
	return nil
}

// bench steps a scheduler by hand, so that tests do not depend on timing.
type bench struct {
	*Scheduler
	t      *testing.T
	engine *fakeEngine
}

func newBench(t *testing.T, shape Shape, config Config) *bench {
	engine := newFakeEngine(t, shape)
	s, err := newScheduler(newPool(engine), config)
	if err != nil {
		t.Fatal(err)
	}
	s.now = func() time.Time { return engine.clock }
	return &bench{s, t, engine}
}

// client reads one stream.
type client struct {
	*Stream
	requests []Request
	outputs  [][]Output
}

func (b *bench) submit(requests ...Request) *client {
	stream, err := b.Submit(requests...)
	if err != nil {
		b.t.Fatal(err)
	}
	return &client{stream, requests, make([][]Output, len(requests))}
}

func (b *bench) advance() bool {
	stepped := b.receive() && b.step()
	return b.encodeNext() || stepped
}

// finish steps until the clients have their replies.
func (b *bench) finish(clients ...*client) {
	for slices.ContainsFunc(clients, func(c *client) bool { return !c.read() }) {
		if !b.advance() {
			b.t.Fatal("the scheduler is idle, and a reply is unfinished")
		}
	}
	b.advance()
}

// read takes what is ready, and reports whether all replies are whole.
func (c *client) read() bool {
	select {
	case <-c.Ready():
		for _, output := range c.Take(nil) {
			c.outputs[output.Index] = append(c.outputs[output.Index], output)
		}
	default:
	}
	whole := !slices.ContainsFunc(c.outputs, func(o []Output) bool { return len(o) == 0 || o[len(o)-1].Finish == NotFinished })
	if whole {
		c.Close()
	}
	return whole
}

func (c *client) reply(index int) (tokens []Token) {
	for _, output := range c.outputs[index] {
		if !output.InPrompt && output.Token != NoToken {
			tokens = append(tokens, output.Token)
		}
	}
	return tokens
}
