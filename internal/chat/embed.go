package chat

import (
	"cmp"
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
	Dimensions int // to keep of each vector; zero for all
	Truncation Truncation
	Raw        bool // leave vectors at the length that the model gives them, instead of one
}

// Truncation asks for inputs that are too long to be cut, instead of refused. Its zero value cuts nothing.
type Truncation struct {
	On       bool
	Limit    int  // the most tokens of an input, the model's own included; zero for the context
	Document int  // the most tokens of a document; zero for what its query leaves
	KeepEnd  bool // instead of the start
}

// room returns how many tokens an input may have, beside some others.
func (s *Service) room(t Truncation, others int) int {
	return max(0, min(cmp.Or(t.Limit, s.config.ContextSize), s.config.ContextSize)-others)
}

func (t Truncation) cut(tokens []Token, limit int) []Token {
	limit = min(limit, len(tokens))
	if t.KeepEnd {
		return tokens[len(tokens)-limit:]
	}
	return tokens[:limit]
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
		input, truncation := inputs[i], options.Truncation
		if input.Tokens != nil {
			if truncation.On {
				input.Tokens = truncation.cut(input.Tokens, s.room(truncation, 0))
			}
			return s.inputTokens(field, input)
		}
		tokens, err = s.textTokens(field, input.Text, truncation, s.room(truncation, len(vocabulary.Enclose(nil))))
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

// textTokens keeps at most limit tokens of a text that may be cut, and tokenizes little more. It reads on to twice
// that, so that the cut in the text cannot change a token that is kept.
func (s *Service) textTokens(field, text string, truncation Truncation, limit int) ([]Token, error) {
	if !truncation.On {
		return s.inputTokens(field, Input{Text: text})
	}
	for size := 16 * (limit + 1); ; size *= 2 {
		part := text[:min(size, len(text))]
		if truncation.KeepEnd {
			part = text[len(text)-len(part):]
		}
		tokens, err := s.tokensOf(field, Input{Text: part}, s.config.Vocabulary.Encode)
		if err != nil || size >= len(text) || len(tokens) > 2*limit {
			return truncation.cut(tokens, limit), err
		}
	}
}

// Score is a document's relevance.
type Score struct {
	Raw         float64 // the model's output
	Probability float64
}

// Rerank returns the score of each document for a query, and the tokens read. Where a pair is cut, the document
// gives way until it is down to half.
func (s *Service) Rerank(ctx context.Context, query string, documents []string, truncation Truncation) ([]Score, int, error) {
	if err := s.require(models.Reranking); err != nil {
		return nil, 0, err
	}
	var question []Token
	room := 0
	vectors, read, err := s.pool(ctx, "documents", len(documents), func(field string, i int) (_ []Token, err error) {
		if i == 0 {
			markup, _ := s.pair(nil, nil) // its fault shows below
			room = s.room(truncation, len(markup))
			if question, err = s.textTokens("query", query, truncation, room); err != nil {
				return nil, err
			}
		}
		limit := min(cmp.Or(truncation.Document, room), max(room-len(question), room/2))
		document, err := s.textTokens(field, documents[i], truncation, limit)
		if err != nil {
			return nil, err
		}
		if !truncation.On {
			return s.pair(question, document)
		}
		return s.pair(truncation.cut(question, room-len(document)), document)
	})
	scores := make([]Score, len(vectors))
	for i, vector := range vectors {
		raw := float64(vector[0])
		scores[i] = Score{Raw: raw, Probability: 1 / (1 + math.Exp(-raw))}
		if strings.HasPrefix(s.config.Architecture, "qwen3") { // whose graph ends with a softmax
			scores[i].Probability = raw
		}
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
	kept := s.account.newHolding(ctx)
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stopWatching := context.AfterFunc(s.aborted, func() { cancel(ErrShuttingDown) })
	defer stopWatching()
	vectors, err = s.config.Scheduler.Embed(ctx, func() (inputs [][]Token, err error) {
		// A turn for each text, so that a large request holds up no small one.
		for i := 0; i < count && err == nil; i++ {
			err = s.account.prepare(ctx, func() error {
				item := fmt.Sprintf("%s[%d]", field, i)
				tokens, err := tokensOf(item, i)
				switch {
				case err != nil:
					return err
				case len(tokens) == 0:
					return Invalidf(item, "is empty")
				case len(tokens) > s.config.ContextSize:
					return tooLong(item, len(tokens), s.config.ContextSize)
				}
				inputs = append(inputs, tokens)
				total += len(tokens)
				return kept.add(4 * (cap(tokens) + s.config.Width))
			})
		}
		return inputs, err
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
