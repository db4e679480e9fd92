package runtime

import (
	"fmt"
	"slices"

	"verbatim/internal/vision"
	"verbatim/runtime/internal/draft"
	"verbatim/runtime/internal/sampling"
	"verbatim/runtime/internal/store"
)

// sequence is a request on its way through the scheduler. It waits while it has no slot and runs while it has one.
type sequence struct {
	Request
	stream  *Stream
	index   int
	arrival uint64

	tokens []Token // the prompt and what was generated; the slot holds a shorter prefix of them
	limit  int     // on len(tokens)
	slot   *slot
	origin *store.Entry // from which the slot was restored, until a step has shown that sound
	stops  []int        // lengths at which a chunk of the prompt must end, in order

	cached   int  // prompt tokens found in the cache when it first ran
	started  bool // it has had a slot
	scored   int  // prompt positions whose logits ScorePrompt has used
	passed   int  // how often younger sequences were admitted while it lacked room
	crowded  bool // the engine ran out of room beside it, so nobody joins until it is over
	finished bool

	tiles       []tile
	encoding    vision.Encoding // of the picture that it is reading, or nil
	encodingKey vision.Key
	lastEncoded uint64 // the step at which a picture was last encoded for it
	setbacks    int    // how often a spoiled step has sent it back before a picture

	sampler   *sampling.Sampler
	drafter   draft.Drafter
	fromModel draft.FromModel
}

func newSequence(request Request, stream *Stream, index, cells int) *sequence {
	return &sequence{
		Request: request,
		stream:  stream,
		index:   index,
		tokens:  slices.Clip(request.Prompt),
		limit:   len(request.Prompt) + min(request.MaxTokens, cells-len(request.Prompt)),
		sampler: sampling.New(request.Sampling, len(request.Prompt)),
	}
}

// pending is the number of tokens that the engine has yet to see, at least one.
func (q *sequence) pending() int { return len(q.tokens) - len(q.slot.Tokens) }

func (q *sequence) isOver() bool { return q.finished || q.stream.stopped[q.index].Load() }

func (q *sequence) generated() int { return len(q.tokens) - len(q.Prompt) }

func (q *sequence) decoding() bool { return q.generated() > 0 && q.pending() == 1 }

func (q *sequence) scoringPrompt() bool { return q.ScorePrompt && q.scored < len(q.Prompt)-1 }

func (q *sequence) scores(position int) bool { return q.scoringPrompt() && position >= q.scored }

// wanted returns the tokens that may come from the cache: all but those whose logits are needed.
func (q *sequence) wanted() []Token {
	if q.scoringPrompt() {
		return q.tokens[:q.scored]
	}
	return q.tokens[:len(q.tokens)-1]
}

// settled returns how much of the sequence its next turn is expected to repeat.
func (q *sequence) settled() int {
	if len(q.Boundaries) > 0 {
		return q.Boundaries[len(q.Boundaries)-1]
	}
	return len(q.Prompt) - 1
}

func (q *sequence) addStop(length int) {
	if at, found := slices.BinarySearch(q.stops, length); !found {
		q.stops = slices.Insert(q.stops, at, length)
	}
}

// maxChunk returns how many tokens the next chunk of the prompt may have. It is all text, or all of one tile.
func (q *sequence) maxChunk() int {
	held, end := len(q.slot.Tokens), len(q.tokens)
	if t := q.nextTile(); t != nil && t.start <= held {
		return t.end - held
	} else if t != nil {
		end = t.start
	}
	if at, _ := slices.BinarySearch(q.stops, held+1); at < len(q.stops) {
		end = min(end, q.stops[at])
	}
	return end - held
}

func (q *sequence) emit(output Output) {
	output.Index, output.Cached = q.index, q.cached
	q.finished = output.Finish != NotFinished
	q.stream.put(output)
}

func (q *sequence) fail(err error) { q.emit(Output{Token: NoToken, Finish: Failed, Err: err}) }

// scorePrompt emits the next prompt token with its scores.
func (q *sequence) scorePrompt(logits []float32) {
	q.scored++
	token := q.Prompt[q.scored]
	q.emit(Output{Token: token, InPrompt: true, Scores: sampling.Score(logits, token, q.Alternatives)})
}

// generate picks the next token and emits it.
func (q *sequence) generate(logits []float32, workspace *sampling.Workspace, isEnd func(Token) bool) {
	if len(q.tokens) == q.limit {
		q.emit(Output{Token: NoToken, Finish: Limit})
		return
	}
	var unchanged []float32
	if q.Score {
		unchanged = workspace.Keep(logits)
	}
	token, err := q.pick(logits, workspace)
	if err != nil {
		q.fail(err)
		return
	}
	output := Output{Token: token}
	if q.Score {
		output.Scores = sampling.Score(unchanged, token, q.Alternatives)
	}
	q.tokens = append(q.tokens, token)
	switch {
	case isEnd(token):
		output.Finish = Ended
	case len(q.tokens) == q.limit:
		output.Finish = Limit
	}
	q.emit(output)
}

// pick tries the unconstrained token first, since a mask costs far more than one check.
func (q *sequence) pick(logits []float32, workspace *sampling.Workspace) (token Token, err error) {
	defer q.contain(&err)
	q.sampler.Adjust(logits, q.tokens)
	token, err = q.sampler.Pick(logits, len(q.tokens), workspace)
	if err != nil || q.Constraint == nil {
		return token, err
	}
	if !q.Constraint.Allows(token) {
		q.Constraint.Mask(logits)
		token, err = q.sampler.Pick(logits, len(q.tokens), workspace)
		if err != nil {
			return token, err
		}
	}
	q.Constraint.Accept(token)
	return token, nil
}

func (q *sequence) forced() (tokens []Token, err error) {
	defer q.contain(&err)
	if q.Constraint != nil {
		tokens = q.Constraint.Forced()
	}
	return tokens, nil
}

// contain keeps a panic in one request's constraint from ending all others. It must be deferred.
func (q *sequence) contain(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("sampling failed: %v", cause)
	}
}
