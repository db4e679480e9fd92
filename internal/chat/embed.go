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

// EmbedOptions adjust a request for vectors.
type EmbedOptions struct {
	Dimensions int  // to keep of each vector; zero for all
	Truncate   bool // cut a text that is too long, instead of refusing it
	Raw        bool // leave vectors at the length that the model gives them, instead of one
}

// Embed returns a vector for each input, and the number of tokens in all.
func (s *Service) Embed(ctx context.Context, inputs []Input, options EmbedOptions) ([][]float32, int, error) {
	if err := s.require(models.Embedding); err != nil {
		return nil, 0, err
	}
	if options.Dimensions > s.config.Width {
		return nil, 0, Invalidf("dimensions", "%s has only %d", s.config.Name, s.config.Width)
	}
	vocabulary := s.config.Vocabulary
	vectors, total, err := s.pool(ctx, "input", len(inputs), func(field string, i int) (tokens []Token, err error) {
		switch input := inputs[i]; {
		case input.Tokens != nil:
			return s.inputTokens(field, input)
		case options.Truncate:
			tokens, err = s.firstTokens(field, input.Text, max(0, s.config.ContextSize-len(vocabulary.Enclose(nil))))
		default:
			tokens, err = s.inputTokens(field, input)
		}
		return vocabulary.Enclose(tokens), err
	})
	for i := range vectors {
		if options.Dimensions > 0 {
			vectors[i] = vectors[i][:options.Dimensions]
		}
		if !options.Raw {
			normalize(vectors[i])
		}
	}
	return vectors, total, err
}

// firstTokens tokenizes little more of a text than it keeps. It reads on to twice that, so that the cut in the text
// cannot change a token that is kept.
func (s *Service) firstTokens(field, text string, limit int) ([]Token, error) {
	for size := 16 * (limit + 1); ; size *= 2 {
		tokens, err := s.tokensOf(field, Input{Text: text[:min(size, len(text))]}, s.config.Vocabulary.Encode)
		if err != nil || size >= len(text) || len(tokens) > 2*limit {
			return tokens[:min(limit, len(tokens))], err
		}
	}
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

func normalize(vector []float32) {
	sum := 0.0
	for _, x := range vector {
		sum += float64(x) * float64(x)
	}
	if sum > 0 {
		for i, x := range vector {
			vector[i] = float32(float64(x) / math.Sqrt(sum))
		}
	}
}
