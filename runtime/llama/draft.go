package llama

import (
	"fmt"
	"math"
	"slices"

	"verbatim/runtime"
	"verbatim/tokenizer/vocab"
)

// mostPadding is by how many tokens the models of one family may differ, which pad their vocabularies to various sizes.
const mostPadding = 512

// Draft is a small model's context in the vocabulary of a larger one, for runtime.Config.
type Draft struct {
	*Context
	size   int // of the larger model's vocabulary
	batch  []runtime.Input
	padded []float32
}

// NewDraft makes a context of a model that is to draft for c. The two share their threads, so one goroutine must use both.
func (c *Context) NewDraft(model *Model, options ContextOptions) (*Draft, error) {
	if err := compareVocabularies(c.model.vocabulary, model.vocabulary); err != nil {
		return nil, fmt.Errorf("its vocabulary is not the model's: %w", err)
	}
	options.threads = c.threads
	context, err := model.NewContext(options)
	if err != nil {
		return nil, err
	}
	return &Draft{Context: context, size: c.model.vocabulary.Size()}, nil
}

// compareVocabularies lets special tokens differ, as they do between a base model and a tuned one.
func compareVocabularies(target, draft *vocab.Vocabulary) error {
	if gap := target.Size() - draft.Size(); max(gap, -gap) > mostPadding {
		return fmt.Errorf("it has %d tokens, and the model %d", draft.Size(), target.Size())
	}
	for token := range runtime.Token(min(target.Size(), draft.Size())) {
		theirs, ours := draft.Piece(token), target.Piece(token)
		if theirs != ours && isText(target, token) && isText(draft, token) {
			return fmt.Errorf("its token %d is %q, and the model's %q", token, theirs, ours)
		}
	}
	return nil
}

// isText is false for markers, and for padding, which has no piece.
func isText(vocabulary *vocab.Vocabulary, token runtime.Token) bool {
	piece := vocabulary.Piece(token)
	return piece != "" && !vocabulary.HasSpecial(piece)
}

// Decode reads the first token in place of one that the small model lacks.
func (d *Draft) Decode(batch []runtime.Input) error {
	d.batch = append(d.batch[:0], batch...)
	for i, input := range d.batch {
		if !d.model.vocabulary.Has(input.Token) {
			d.batch[i].Token = 0
		}
	}
	return d.Context.Decode(d.batch)
}

// Logits returns one for each token of the larger model, until the next call.
func (d *Draft) Logits(index int) []float32 {
	logits := d.Context.Logits(index)
	if len(logits) >= d.size {
		return logits[:d.size]
	}
	d.padded = append(d.padded[:0], logits...)
	d.padded = append(d.padded, slices.Repeat([]float32{float32(math.Inf(-1))}, d.size-len(logits))...)
	return d.padded
}
