package chat

import (
	"context"
	"fmt"
	"math"
	"strings"

	"verbatim/tokenizer/vocab"
)

// MaxInputs bounds the texts of one request to embed or rerank.
const MaxInputs = 2048

// Embedder is an engine that pools. Only one goroutine uses it at a time.
type Embedder interface {
	// Width is the length of each vector.
	Width() int
	// Embed returns the vectors of the first inputs: as many as fit one batch.
	Embed(inputs [][]Token) ([][]float32, error)
}

// embedQueue gives requests turns on the engine, a batch at a time, so that a large one starves no other.
type embedQueue struct {
	places chan struct{} // a request that finds none is refused
	engine chan struct{}
}

func newEmbedQueue(waiting int) embedQueue {
	return embedQueue{places: make(chan struct{}, waiting+1), engine: make(chan struct{}, 1)}
}

func (q embedQueue) waiting() int { return max(0, len(q.places)-1) }

// Embed returns a unit vector for each input, cut to so many dimensions unless that is zero, and the tokens read.
func (s *Service) Embed(ctx context.Context, inputs []Input, dimensions int) ([][]float32, int, error) {
	if err := s.require(embeds); err != nil {
		return nil, 0, err
	}
	width := s.config.Embedder.Width()
	if dimensions > width {
		return nil, 0, Invalidf("dimensions", "%s has only %d", s.config.Name, width)
	}
	vectors, read, err := s.pool(ctx, "input", len(inputs), func(field string, i int) ([]Token, error) {
		tokens, err := s.inputTokens(field, inputs[i])
		if inputs[i].Tokens == nil {
			tokens = s.config.Vocabulary.Enclose(tokens)
		}
		return tokens, err
	})
	for i, vector := range vectors {
		if dimensions > 0 {
			vector = vector[:dimensions]
		}
		vectors[i] = normalize(vector)
	}
	return vectors, read, err
}

// Rerank returns the model's raw score of each document for a query, and the tokens read.
func (s *Service) Rerank(ctx context.Context, query string, documents []string) ([]float32, int, error) {
	if err := s.require(reranks); err != nil {
		return nil, 0, err
	}
	question, err := s.inputTokens("query", Input{Text: query})
	if err != nil {
		return nil, 0, err
	}
	vectors, read, err := s.pool(ctx, "documents", len(documents), func(field string, i int) ([]Token, error) {
		document, err := s.inputTokens(field, Input{Text: documents[i]})
		if err != nil {
			return nil, err
		}
		return s.pair(question, document)
	})
	scores := make([]float32, len(vectors))
	for i, vector := range vectors {
		scores[i] = vector[0]
	}
	return scores, read, err
}

func (s *Service) inputTokens(field string, input Input) ([]Token, error) {
	if err := s.refuseEarly(field, input.Text); err != nil {
		return nil, err
	}
	return s.tokensOf(field, input, s.config.Vocabulary.Encode)
}

// pair joins a query and a document as the model's template says, or else as BERT and RoBERTa want them.
func (s *Service) pair(query, document []Token) ([]Token, error) {
	vocabulary := s.config.Vocabulary
	head, rest, hasQuery := strings.Cut(s.config.RerankTemplate, "{query}")
	middle, tail, hasDocument := strings.Cut(rest, "{document}")
	if !hasQuery || !hasDocument {
		tokens := vocabulary.Enclose(query)
		if !vocabulary.AddSeparator && vocabulary.Separator != vocab.None {
			tokens = append(tokens, vocabulary.Separator)
		}
		return vocabulary.Enclose(append(tokens, document...)), nil
	}
	var tokens []Token
	for i, text := range [][]Token{query, document, nil} {
		markup, err := vocabulary.EncodeMarkup([]string{head, middle, tail}[i], nil)
		if err != nil {
			return nil, err
		}
		tokens = append(append(tokens, markup...), text...)
	}
	return tokens, nil
}

// pool checks all inputs and then runs them.
func (s *Service) pool(ctx context.Context, field string, count int, tokensOf func(field string, i int) ([]Token, error)) (vectors [][]float32, read int, err error) {
	if count == 0 || count > MaxInputs {
		return nil, 0, Invalidf(field, "there are %d texts, and must be from 1 to %d", count, MaxInputs)
	}
	select {
	case s.embedding.places <- struct{}{}:
		defer func() { <-s.embedding.places }()
	default:
		return nil, 0, errBusy
	}
	inputs := make([][]Token, count)
	for i := range inputs {
		item := fmt.Sprintf("%s[%d]", field, i)
		inputs[i], err = tokensOf(item, i)
		switch {
		case err != nil:
			return nil, 0, err
		case len(inputs[i]) == 0:
			return nil, 0, Invalidf(item, "is empty")
		case len(inputs[i]) > s.config.ContextSize:
			return nil, 0, tooLong(item, len(inputs[i]), s.config.ContextSize)
		}
		read += len(inputs[i])
	}
	for len(vectors) < count {
		batch, err := s.embedBatch(ctx, inputs[len(vectors):])
		if err != nil {
			return nil, 0, err
		}
		vectors = append(vectors, batch...)
	}
	reportIn(ctx).Prompt = read
	return vectors, read, nil
}

func (s *Service) embedBatch(ctx context.Context, inputs [][]Token) ([][]float32, error) {
	select {
	case s.embedding.engine <- struct{}{}:
		defer func() { <-s.embedding.engine }()
		return s.config.Embedder.Embed(inputs)
	case <-ctx.Done():
		return nil, ctx.Err()
	case <-s.aborted:
		return nil, errShuttingDown
	}
}

func normalize(vector []float32) []float32 {
	sum := 0.0
	for _, x := range vector {
		sum += float64(x) * float64(x)
	}
	if sum > 0 {
		for i, x := range vector {
			vector[i] = float32(float64(x) / math.Sqrt(sum))
		}
	}
	return vector
}
