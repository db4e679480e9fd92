package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"verbatim/internal/testmodel"
)

// Sizes in tokens. They keep a default run under half an hour on two cores.
const (
	shortPrompt  = testmodel.BenchmarkTurnTokens + 2
	mediumPrompt = 400
	longPrompt   = 4000
	written      = 128
)

// scenario is work that --only can pick.
type scenario struct {
	name string
	run  func(*session) error
}

// commonScenarios run on any server. The order matters: the first finds the cache empty, and the last full.
var commonScenarios = []scenario{
	{"write", func(s *session) error { return s.write(writeEmpty, 1, written) }},
	{"four", func(s *session) error { return s.write(writeFour, slots, written/2) }},
	{"read", (*session).readMedium},
	{"shared", (*session).sharedSystemPrompt},
	{"silence", (*session).silence},
	{"turns", (*session).turns},
	{"long", (*session).readLong},
	{"full", (*session).writeWithFullCache},
}

func (s *session) write(m metric, streams, tokens int) error {
	speed, err := s.freshSpeed(streams, tokens)
	if err == nil {
		s.record(m, speed)
	}
	return err
}

// freshSpeed returns the total speed of streams that write at once, from new prompts.
func (s *session) freshSpeed(streams, tokens int) (float64, error) {
	var requests []request
	for range streams {
		requests = append(requests, s.fresh(shortPrompt, tokens))
	}
	replies, err := s.together(requests)
	if err != nil {
		return 0, err
	}
	for _, r := range replies {
		if share := repeatedShare("", r.text); share > 0.1 && s.running.process != nil {
			return 0, fmt.Errorf("%.0f%% of the text is repeats, which would flatter speculation", 100*share)
		}
	}
	return writingSpeed(replies...)
}

// read times a fresh prompt up to its first token.
func (s *session) read(m metric, tokens int) (*exchange, error) {
	r := s.fresh(tokens, 1)
	answer, err := s.chat(r)
	if err != nil {
		return nil, err
	}
	if answer.Prompt != tokens && s.running.process != nil {
		return nil, fmt.Errorf("the server read %d tokens of a prompt of %d", answer.Prompt, tokens)
	}
	s.record(m, float64(answer.Prompt)/answer.wait())
	return &exchange{r, answer}, nil
}

func (s *session) readMedium() error {
	_, err := s.read(readMedium, mediumPrompt)
	return err
}

// readLong reads the long prompt once, for all the scenarios that need it.
func (s *session) readLong() (err error) {
	if s.long == nil {
		s.long, err = s.read(readLong, longPrompt)
	}
	return err
}

func (s *session) writeWithFullCache() error {
	if err := s.readLong(); err != nil {
		return err
	}
	return s.write(writeFull, 1, written)
}

// sharedSystemPrompt times until the last of four requests has its first token.
func (s *session) sharedSystemPrompt() error {
	system := message{"system", s.words(mediumPrompt)}
	var requests []request
	for range slots {
		requests = append(requests, s.request(1, system, message{"user", s.words(8)}))
	}
	replies, err := s.together(requests)
	if err != nil {
		return err
	}
	s.record(sharedPrompt, slices.MaxFunc(replies, func(a, b reply) int { return a.first().Compare(b.first()) }).wait())
	return nil
}

// silence sends a prompt while a stream is under way. It also records the prompt's wait, the price of a short silence.
func (s *session) silence() error {
	return s.interrupt(s.fresh(shortPrompt, contextSize/2), s.fresh(mediumPrompt, 1), silence, silenceCost)
}

// interrupt sends a prompt while a stream is under way, and records the one's silence and the other's wait.
func (s *session) interrupt(stream, prompt request, silenceMetric, waitMetric metric) error {
	const lead = 8 // chunks of the stream before the prompt is sent
	ctx, cancel := context.WithCancel(s.ctx)
	defer cancel()
	var (
		reading sync.WaitGroup
		read    reply
		readErr error
		chunks  int
		done    = make(chan struct{})
	)
	stream.onText = func() {
		chunks++
		if chunks == lead {
			reading.Go(func() {
				read, readErr = s.chat(prompt)
				close(done)
			})
		}
		select {
		case <-done:
			cancel() // this chunk closes the last gap that counts
		default:
		}
	}
	streamed, err := s.running.chat(ctx, stream)
	reading.Wait()
	switch {
	case readErr != nil:
		return readErr
	case err != nil && (ctx.Err() == nil || s.ctx.Err() != nil):
		return err
	case chunks < lead || streamed.last().Before(read.first()):
		return errors.New("the stream ended before the prompt was read")
	}
	s.record(silenceMetric, longestSilence(streamed.arrivals, read.sent, read.first()).Seconds())
	s.record(waitMetric, read.wait())
	return nil
}

func (s *session) turns() error {
	return errors.Join(s.converse(1, nextTurnWait, nextTurnTokens), s.converse(2*slots, rotationWait, rotationTokens))
}

// converse opens conversations one after another, then measures the second turn of each, in the same order.
func (s *session) converse(count int, waitMetric, tokensMetric metric) error {
	const opening, question, answer = 64, 4, 3
	opened := make([]exchange, count)
	for i := range opened {
		var err error
		opened[i].request = s.fresh(opening, answer)
		opened[i].reply, err = s.chat(opened[i].request)
		if err != nil {
			return err
		}
	}
	var wait float64
	evaluated, unseen, counted := 0, 0, true
	for _, first := range opened {
		second, err := s.chat(s.request(1, first.request.Messages[0], message{"assistant", first.reply.text}, message{"user", s.words(question)}))
		if err != nil {
			return err
		}
		wait += second.wait()
		// The last token of a reply is sampled but never evaluated, so it is new too.
		unseen += second.Prompt - (first.reply.Prompt + first.reply.Written - 1)
		counted = counted && second.Details.Cached != nil
		if counted {
			evaluated += second.Prompt - *second.Details.Cached
		}
	}
	if s.side != llamaServer { // that build is too slow to be timed fairly
		s.record(waitMetric, wait)
	}
	if counted {
		s.record(tokensMetric, float64(evaluated))
	}
	if s.side == verbatim {
		s.results.record(figure{tokensMetric, newTokens}, s.round, float64(unseen))
	}
	return nil
}
