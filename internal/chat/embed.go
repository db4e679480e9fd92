package chat

import (
	"context"
	"fmt"
	"math"
	"strings"

	"verbatim/models"
	"verbatim/tokenizer/vocab"
)

// MaxInputs bounds the texts of one request to embed or rerank.
const MaxInputs = 2048

// Embed returns a unit vector for each input, cut to so many dimensions unless that is zero, and the tokens read.
func (s *Service) Embed(ctx context.Context, inputs []Input, dimensions int) ([][]float32, int, error) {
	if err := s.require(models.Embedding); err != nil {
		return nil, 0, err
	}
	width := s.config.Width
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
	if err := s.require(models.Reranking); err != nil {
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
func (s *Service) pool(ctx context.Context, field string, count int, tokensOf func(field string, i int) ([]Token, error)) (vectors [][]float32, total int, err error) {
	if count == 0 || count > MaxInputs {
		return nil, 0, Invalidf(field, "there are %d texts, and must be from 1 to %d", count, MaxInputs)
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stopWatching := context.AfterFunc(s.aborted, func() { cancel(ErrShuttingDown) })
	defer stopWatching()
	vectors, err = s.config.Scheduler.Embed(ctx, func() (inputs [][]Token, _ error) {
		for i := range count {
			item := fmt.Sprintf("%s[%d]", field, i)
			tokens, err := tokensOf(item, i)
			switch {
			case err != nil:
				return nil, err
			case len(tokens) == 0:
				return nil, Invalidf(item, "is empty")
			case len(tokens) > s.config.ContextSize:
				return nil, tooLong(item, len(tokens), s.config.ContextSize)
			}
			inputs = append(inputs, tokens)
			total += len(tokens)
		}
		return inputs, nil
	})
	if err != nil {
		return nil, 0, AsError(err)
	}
	ReportIn(ctx).Prompt = total
	return vectors, total, nil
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
