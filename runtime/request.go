package runtime

import (
	"verbatim/internal/vision"
	"verbatim/runtime/internal/sampling"
)

type (
	// Sampling says how a token is picked from the logits.
	Sampling = sampling.Settings
	// Scores are the log probabilities of one position.
	Scores = sampling.Scores
	// Candidate is a token and its log probability.
	Candidate = sampling.Candidate
)

// Request asks for one sequence. The scheduler does not change its slices, and nobody else may.
type Request struct {
	// Prompt is not empty, and is shorter than the pool.
	Prompt []Token
	// Pictures are those whose tokens are in Prompt, in order. Only the server can make them.
	Pictures []*vision.Picture
	// Boundaries are the places in Prompt where messages begin or end, in order. The conversation's next turn
	// is expected to repeat the prompt up to the last one.
	Boundaries []int
	// MaxTokens is cut to the room that the prompt leaves. It may be zero only with ScorePrompt.
	MaxTokens  int
	Sampling   Sampling
	Constraint Constraint // may be nil

	// Score asks for the Scores of each generated token, and ScorePrompt for those of each prompt token after
	// the first. They list Alternatives likeliest tokens.
	Score, ScorePrompt bool
	Alternatives       int
}

// Constraint limits the tokens of one sequence. Its methods run on the decoding goroutine and must be quick.
type Constraint interface {
	// Allows reports whether a token may come next.
	Allows(Token) bool
	// Mask sets the logit of each token that may not come next to minus infinity.
	Mask(logits []float32)
	// Accept moves past an allowed token.
	Accept(Token)
	// Forced drafts the tokens of the text that must come next, if there is any.
	Forced() []Token
}

// Finish tells why a sequence ended.
type Finish int

// The kinds of Finish.
const (
	NotFinished Finish = iota
	Ended              // the output's token ends generation
	Limit              // MaxTokens, or the pool, is used up
	Failed             // see the output's Err
)

// NoToken is the token of an Output that only finishes a sequence.
const NoToken Token = -1

// Output is one token of a sequence. The last one has a Finish.
type Output struct {
	Index    int // of the request, among those submitted together
	Token    Token
	InPrompt bool // the token is the prompt's, and comes for its Scores
	Scores   *Scores
	Cached   int // prompt tokens that did not need a prefill
	Finish   Finish
	Err      error
}
