package chat

import (
	"cmp"
	"context"
	"math/rand/v2"
	"slices"
	"strings"

	"verbatim/internal/chat/constraint"
	"verbatim/internal/conversation"
	"verbatim/internal/vision"
	"verbatim/runtime"
	"verbatim/toolparsers"
)

// banned is a bias that no logit makes up for, yet finite: a constraint that allows nothing else still gets a token.
const banned = -1e6

// job is a request as the scheduler and the readers of its output need it.
type job struct {
	field     string // where the prompts came from, for errors
	prompts   [][]Token
	pictures  []*vision.Picture // of a chat's one prompt
	newParser func() toolparsers.Parser
	rules     *constraint.Constraint
	budget    *thoughtBudget // copied for each sequence; nil for none
	echo      []Input        // the prompts as the client gave them, if they are to be repeated
}

// start takes a place in the queue, and only then reads the images and has prepare do what is costly.
func (s *Service) start(ctx context.Context, g *Generation, images *conversation.Images, prepare func([]*vision.Picture) (*job, error)) (*Reply, error) {
	reply := &Reply{service: s, ctx: ctx, report: ReportIn(ctx)}
	var err error
	reply.stream, err = s.config.Scheduler.SubmitAfter(func() (requests []runtime.Request, err error) {
		pictures, err := s.readPictures(ctx, images, s.config.ContextSize)
		if err != nil {
			return nil, err
		}
		err = s.account.prepare(ctx, func() error {
			j, err := prepare(pictures)
			if err == nil {
				requests, err = s.sequences(reply, g, j)
			}
			return err
		})
		return requests, err
	})
	if err != nil {
		return nil, AsError(err)
	}
	return reply, nil
}

// sequences adds a choice to the reply for each request that it returns.
func (s *Service) sequences(reply *Reply, g *Generation, j *job) ([]runtime.Request, error) {
	base, err := s.baseRequest(g)
	if err != nil {
		return nil, err
	}
	base.ScorePrompt = j.echo != nil && g.Logprobs
	base.Pictures = j.pictures
	stops := g.Stop
	if len(stops) == 0 {
		stops = s.config.Stop
	}
	var requests []runtime.Request
	for at, prompt := range j.prompts {
		if len(prompt) == 0 {
			return nil, Invalidf(j.field, "the prompt is empty")
		}
		if len(prompt) >= s.config.ContextSize {
			return nil, tooLong(j.field, len(prompt), s.config.ContextSize)
		}
		if vision.IsTile(prompt[len(prompt)-1]) {
			return nil, Invalidf(j.field, "the prompt ends with a picture, and needs text after it")
		}
		base.Prompt = prompt
		base.Boundaries = s.boundaries(prompt)
		reply.usage.Prompt += len(prompt)
		begin := func(c *choice) {
			c.parser = newStoppingParser(j.newParser(), stops)
			if j.echo != nil {
				c.echo = s.echoOf(j.echo[at], prompt, g.Logprobs)
			}
		}
		for i := range max(1, g.Choices) {
			request := base
			request.Sampling.Seed += uint64(len(requests)) << 40 // apart from the seeds that a client counts through
			if j.rules != nil {
				request.Constraint = constrained{j.rules.Start(), s.config.Vocabulary}
			}
			if j.budget != nil {
				request.Constraint = j.budget.around(request.Constraint)
			}
			c := &choice{index: len(requests), firstOfPrompt: i == 0, stopTokens: g.StopTokens, begin: begin}
			requests = append(requests, request)
			reply.choices = append(reply.choices, c)
		}
	}
	if g.KeepTokens {
		reply.tokens = slices.DeleteFunc(slices.Clone(j.prompts[0]), vision.IsTile)
	}
	return requests, nil
}

func (s *Service) baseRequest(g *Generation) (runtime.Request, error) {
	request := runtime.Request{MaxTokens: s.config.ContextSize, Score: g.Logprobs, Alternatives: g.Alternatives}
	if limit := cmp.Or(g.MaxTokens, s.config.MaxTokens, g.UsualMaxTokens); limit != nil {
		request.MaxTokens = *limit
	}
	if err := s.checkTokens("stop_token_ids", g.StopTokens); err != nil {
		return request, err
	}
	stopBytes := 0
	for _, stop := range g.Stop {
		stopBytes += len(stop)
	}
	if len(g.Stop) > MaxStops || stopBytes > MaxStopBytes {
		return request, Invalidf("stop", "the limit is %d stop strings and %d bytes in all", MaxStops, MaxStopBytes)
	}
	var err error
	request.Sampling, err = s.sampling(&g.Sampling)
	return request, err
}

// sampling takes each setting from the request, or else from the model's file, or else as llama-server does.
func (s *Service) sampling(asked *Sampling) (runtime.Sampling, error) {
	model := &s.config.Sampling
	settings := runtime.Sampling{
		Temperature:      *cmp.Or(asked.Temperature, model.Temperature, new(float32(0.8))),
		TopK:             max(0, *cmp.Or(asked.TopK, model.TopK, new(40))),
		TopP:             *cmp.Or(asked.TopP, model.TopP, new(float32(0.95))),
		MinP:             *cmp.Or(asked.MinP, model.MinP, new(float32(0.05))),
		RepeatPenalty:    *cmp.Or(asked.RepeatPenalty, model.RepeatPenalty, new(float32(1))),
		RepeatLastN:      *cmp.Or(asked.RepeatLastN, model.RepeatLastN, new(64)),
		PresencePenalty:  *cmp.Or(asked.PresencePenalty, model.PresencePenalty, new(float32(0))),
		FrequencyPenalty: *cmp.Or(asked.FrequencyPenalty, model.FrequencyPenalty, new(float32(0))),
		Seed:             uint64(*cmp.Or(asked.Seed, model.Seed, new(rand.Int64()))),
		Bias:             map[Token]float32{},
	}
	if settings.RepeatLastN < 0 {
		settings.RepeatLastN = s.config.ContextSize
	}
	for token, bias := range asked.Bias {
		if err := s.checkTokens("logit_bias", []Token{token}); err != nil {
			return settings, err
		}
		settings.Bias[token] = bias
		if bias <= -100 {
			settings.Bias[token] = banned
		}
	}
	if asked.IgnoreEnd || model.IgnoreEnd {
		for _, token := range s.endTokens {
			settings.Bias[token] = banned
		}
	}
	return settings, nil
}

// boundaries returns where each run of control tokens begins, which is where templates start and end messages, and
// where each tile of a picture ends.
func (s *Service) boundaries(prompt []Token) (boundaries []int) {
	isControl := func(token Token) bool { return !vision.IsTile(token) && s.config.Vocabulary.IsControl(token) }
	for i := 1; i < len(prompt); i++ {
		if isControl(prompt[i]) && !isControl(prompt[i-1]) || vision.IsTile(prompt[i-1]) && !vision.IsTile(prompt[i]) {
			boundaries = append(boundaries, i)
		}
	}
	return boundaries
}

// echoOf returns the event that repeats a prompt. Its scores come from the scheduler, all but the first token's.
func (s *Service) echoOf(given Input, prompt []Token, scored bool) *Event {
	vocabulary := s.config.Vocabulary
	echo := &Event{Kind: Content}
	// A BOS that the client sent keeps its place: evaluation harnesses find scores by counting their own tokens.
	if given.Tokens == nil && prompt[0] == vocabulary.BOS && !strings.HasPrefix(given.Text, vocabulary.Piece(prompt[0])) {
		prompt = prompt[1:]
	} else if scored {
		echo.Logprobs = []Logprob{{Bytes: vocabulary.Piece(prompt[0]), Unscored: true}}
	}
	echo.Text = s.text(prompt)
	return echo
}
