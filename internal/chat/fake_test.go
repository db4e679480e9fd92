package chat

import (
	"errors"
	"log/slog"
	"slices"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"verbatim/internal/chat/prompt"
	"verbatim/runtime"
	"verbatim/tokenizer/vocab"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const contextSize = 1024

// The fake vocabulary is the bytes, these control tokens, and then the pieces of the one reply.
const (
	bos Token = 256 + iota
	beginTurn
	endTurn
	separator
	fillPrefix
	fillSuffix
	fillGap
	firstPiece
)

func fakeVocabulary(roles vocab.Roles, reply ...string) *vocab.Vocabulary {
	source := vocab.Source{Roles: roles, Traits: make([]vocab.Traits, int(firstPiece)+len(reply))}
	for b := range 256 {
		source.Pieces = append(source.Pieces, string([]byte{byte(b)}))
	}
	source.Pieces = slices.Concat(source.Pieces, strings.Fields("<s> <|im_start|> <|im_end|> <sep> <pre> <suf> <gap>"), reply)
	for token := bos; token < firstPiece; token++ {
		source.Traits[token] = vocab.Control
	}
	source.Traits[endTurn] |= vocab.End
	source.Tokenize = func(text string) (tokens []Token, _ error) {
		for _, b := range []byte(text) {
			tokens = append(tokens, Token(b))
		}
		return tokens, nil
	}
	return vocab.New(source)
}

func fakeRoles() vocab.Roles {
	return vocab.Roles{BOS: bos, EOS: endTurn, Separator: vocab.None, FillPrefix: fillPrefix, FillSuffix: fillSuffix, FillGap: fillGap}
}

var errEngine = errors.New("the engine broke")

// fakeEngine says its vocabulary's pieces in order. It fails on reading the piece "FAIL", and waits on "WAIT"
// until the test ends. The last token tells it what comes next, so it keeps no state.
type fakeEngine struct {
	*vocab.Vocabulary
	batch    []runtime.Input
	released chan struct{}
}

func (e *fakeEngine) Shape() runtime.Shape {
	return runtime.Shape{Cells: contextSize, Slots: 2, BatchSize: 64}
}

func (e *fakeEngine) Decode(batch []runtime.Input) error {
	e.batch = batch
	for _, input := range batch {
		switch e.Piece(input.Token) {
		case "FAIL":
			return errEngine
		case "WAIT":
			<-e.released
		}
	}
	return nil
}

func (e *fakeEngine) Logits(index int) []float32 {
	logits, next := make([]float32, e.Size()), max(firstPiece, e.batch[index].Token+1)
	if !e.Has(next) {
		next = endTurn
	}
	logits[next] = 50
	return logits
}

func (*fakeEngine) Truncate(_, _ int)                 {}
func (*fakeEngine) Copy(_, _, _ int)                  {}
func (*fakeEngine) Save(int) ([]byte, error)          { return []byte{0}, nil }
func (*fakeEngine) Restore(int, []byte) error         { return nil }
func (*fakeEngine) Checkpoint(int) ([]byte, error)    { return []byte{0}, nil }
func (*fakeEngine) Rollback(_, _ int, _ []byte) error { return nil }

// newService completes a configuration with a fake engine that says a reply. It has two slots and no queue.
func newService(t testing.TB, config Config, reply ...string) *Service {
	t.Helper()
	if config.Vocabulary == nil {
		config.Vocabulary = fakeVocabulary(fakeRoles(), reply...)
	}
	if config.Template == "" {
		config.Template = prompt.ChatML
	}
	config.Name, config.ContextSize = "fake", contextSize
	engine := &fakeEngine{Vocabulary: config.Vocabulary, released: make(chan struct{})}
	if config.Scheduler == nil {
		config.Scheduler = got(runtime.NewScheduler(engine, runtime.Config{Log: slog.New(slog.DiscardHandler)}))
		t.Cleanup(func() {
			close(engine.released)
			config.Scheduler.Close()
		})
	}
	return got(New(config))
}

// got returns the result of a call that must not fail.
func got[T any](result T, err error) T {
	if err != nil {
		panic(err)
	}
	return result
}

func errorOf[T any](_ T, err error) error { return err }

func hello() *Request { return &Request{Messages: []Message{{Role: "user", Content: "Hello"}}} }

func expectError(t *testing.T, err error, kind ErrorKind, field string) {
	t.Helper()
	if fault, ok := errors.AsType[*Error](err); !ok || fault.Kind != kind || fault.Field != field {
		t.Errorf("got %#v, want %s at %q", err, kind, field)
	}
}
