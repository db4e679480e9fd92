package chat

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"verbatim/models"
	"verbatim/runtime"
	"verbatim/tokenizer/vocab"
)

// fakeEmbedder takes two inputs a batch. An input's vector is its length, 4 and 12.
type fakeEmbedder struct {
	seen [][]Token
	hold func() // if set, runs within each batch
}

// newPooler completes a configuration with an embedder. One request may wait.
func newPooler(t *testing.T, engine *fakeEmbedder, config Config) *Service {
	config.Kind, config.Width = cmp.Or(config.Kind, models.Embedding), 3
	config.Scheduler = got(runtime.NewEmbeddingScheduler(engine, runtime.Config{MaxQueue: 1}))
	t.Cleanup(config.Scheduler.Close)
	return newService(t, config)
}

func (e *fakeEmbedder) Embed(inputs [][]Token) (vectors [][]float32, _ error) {
	if e.hold != nil {
		e.hold()
	}
	for _, input := range inputs[:min(2, len(inputs))] {
		e.seen, vectors = append(e.seen, input), append(vectors, []float32{float32(len(input)), 4, 12})
	}
	return vectors, nil
}

func bertVocabulary() *vocab.Vocabulary {
	roles := fakeRoles()
	roles.Separator, roles.AddBOS, roles.AddSeparator = separator, true, true
	return fakeVocabulary(roles)
}

func TestEmbedKeepsOrderAndNormalizesAfterCutting(t *testing.T) {
	engine := &fakeEmbedder{}
	s := newPooler(t, engine, Config{Vocabulary: bertVocabulary()})
	vectors, read, err := s.Embed(t.Context(), []Input{{Text: "a"}, {Tokens: []Token{1, 2, 3, 4}}, {Text: "<s>"}}, EmbedOptions{Dimensions: 2})
	if text := fmt.Sprintf("%.2f %d %v", vectors, read, err); text != "[[0.60 0.80] [0.71 0.71] [0.78 0.62]] 12 <nil>" {
		t.Errorf("got %s", text)
	}
	if want := [][]Token{{bos, 'a', separator}, {1, 2, 3, 4}, {bos, '<', 's', '>', separator}}; fmt.Sprint(engine.seen) != fmt.Sprint(want) {
		t.Errorf("the engine saw %v, want %v", engine.seen, want)
	}
}

func TestEmbedCutsOnlyWhenAskedAndKeepsTheEnclosingTokens(t *testing.T) {
	engine := &fakeEmbedder{}
	s := newPooler(t, engine, Config{Vocabulary: bertVocabulary()})
	inputs := []Input{{Text: strings.Repeat("é", 100*contextSize)}, {Text: "a"}}
	vectors, _, err := s.Embed(t.Context(), inputs, EmbedOptions{Truncation: Truncation{On: true}, Raw: true})
	if want := fmt.Sprint([][]int{{contextSize, 4, 12}, {3, 4, 12}}, nil); fmt.Sprint(vectors, err) != want {
		t.Fatalf("got %v, %v; want %s", vectors, err, want)
	}
	if long := engine.seen[0]; long[0] != bos || long[contextSize-1] != separator {
		t.Errorf("the cut input runs from %d to %d", long[0], long[contextSize-1])
	}
	expectError(t, embedError(t.Context(), s, 0, inputs...), TooLong, "input[0]")
}

func embedError(ctx context.Context, s *Service, dimensions int, inputs ...Input) error {
	_, _, err := s.Embed(ctx, inputs, EmbedOptions{Dimensions: dimensions})
	return err
}

func TestEmbedChecksAllInputsFirst(t *testing.T) {
	engine, good := &fakeEmbedder{}, Input{Text: "a"}
	s, ctx := newPooler(t, engine, Config{Vocabulary: bertVocabulary()}), t.Context()
	expectError(t, embedError(ctx, s, 0), Invalid, "input")
	expectError(t, embedError(ctx, s, 0, make([]Input, MaxInputs+1)...), Invalid, "input")
	expectError(t, embedError(ctx, s, 4, good), Invalid, "dimensions")
	expectError(t, embedError(ctx, s, 0, good, good, Input{Tokens: []Token{}}), Invalid, "input[2]")
	expectError(t, embedError(ctx, s, 0, good, Input{Tokens: []Token{firstPiece}}), Invalid, "input[1]")
	expectError(t, embedError(ctx, s, 0, good, Input{Text: strings.Repeat("a", contextSize-1)}), TooLong, "input[1]")
	if len(engine.seen) > 0 {
		t.Errorf("the engine ran %d inputs of refused requests", len(engine.seen))
	}
	if err := embedError(ctx, s, 0, Input{Text: strings.Repeat("a", contextSize-2)}); err != nil {
		t.Errorf("an input that fills the context: %v", err)
	}
}

func TestEmbedQueueIsBounded(t *testing.T) {
	entered, released := make(chan struct{}), make(chan struct{})
	s := newPooler(t, &fakeEmbedder{hold: func() {
		close(entered)
		<-released
	}}, Config{})
	defer close(released)
	embed := func(ctx context.Context) <-chan error {
		ended := make(chan error, 1)
		go func() { ended <- embedError(ctx, s, 0, Input{Text: "a"}) }()
		return ended
	}
	running := embed(t.Context())
	<-entered
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	queued := embed(ctx)
	for s.Stats().Waiting == 0 {
		time.Sleep(time.Millisecond)
	}
	expectError(t, <-embed(t.Context()), Busy, "")
	cancel()
	expectError(t, AsError(<-queued), Cancelled, "")
	s.Abort()
	expectError(t, <-embed(t.Context()), Unavailable, "")
	expectError(t, <-running, Unavailable, "")
}

func TestEmbeddingRequestsTakeTurns(t *testing.T) {
	entered, released := make(chan struct{}), make(chan struct{})
	engine := &fakeEmbedder{hold: sync.OnceFunc(func() {
		close(entered)
		<-released
	})}
	s := newPooler(t, engine, Config{})
	var requests sync.WaitGroup
	requests.Go(func() { _ = embedError(t.Context(), s, 0, slices.Repeat([]Input{{Text: "a"}}, MaxInputs)...) })
	<-entered
	requests.Go(func() { _ = embedError(t.Context(), s, 0, Input{Text: "b"}) })
	for s.Stats().Waiting == 0 {
		time.Sleep(time.Millisecond)
	}
	engine.hold = func() { time.Sleep(50 * time.Microsecond) }
	close(released)
	requests.Wait()
	if at := slices.IndexFunc(engine.seen, func(input []Token) bool { return input[0] == 'b' }); at < 0 || at == MaxInputs {
		t.Errorf("the small request was input %d of %d", at, len(engine.seen))
	}
}

func TestRerankPairs(t *testing.T) {
	for template, want := range map[string][]Token{
		"":                                     {bos, 'q', separator, '<', 's', '>', separator},
		"<|im_start|>{query}:{document}<sep>!": {beginTurn, 'q', ':', '<', 's', '>', separator, '!'},
	} {
		engine := &fakeEmbedder{}
		s := newPooler(t, engine, Config{Vocabulary: bertVocabulary(), Kind: models.Reranking, RerankTemplate: template})
		scores, read, err := s.Rerank(t.Context(), "q", []string{"<s>"}, Truncation{})
		if fmt.Sprint(engine.seen, scores[0].Raw, read, err) != fmt.Sprint([][]Token{want}, len(want), len(want), nil) {
			t.Errorf("under %q the engine saw %v, want %v; got %v, %d, %v", template, engine.seen, want, scores, read, err)
		}
	}
}

func TestModelRefusesWhatItCannotDo(t *testing.T) {
	generator, embedder := newService(t, Config{}), newPooler(t, &fakeEmbedder{}, Config{})
	_, _, rerankError := embedder.Rerank(t.Context(), "q", []string{"a"}, Truncation{})
	for _, err := range []error{
		embedError(t.Context(), generator, 0, Input{Text: "a"}),
		rerankError,
		errorOf(embedder.Chat(t.Context(), hello())),
		errorOf(embedder.Complete(t.Context(), &Completion{Prompts: []Input{{Text: "a"}}})),
		errorOf(embedder.CountTokens(t.Context(), hello())),
	} {
		expectError(t, err, Invalid, "model")
	}
}
