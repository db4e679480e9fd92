package main

import (
	"cmp"
	"fmt"
	"strings"
)

// This file holds the scenario that compares added engines with the bundled one.

// engineTurns is few, since a real model's turn takes seconds.
const engineTurns = 4

// engineSide names the server of an --engine, which is given as NAME=PROGRAM.
func engineSide(engine string) string {
	name, _, _ := strings.Cut(engine, "=")
	return "engine " + name
}

func (b *bench) engineArgs() []string {
	return []string{"--model", cmp.Or(b.engineModel, b.model), "--speculate=false"}
}

// compareEngines keeps a server of each engine running, and has them take turns at the same work.
func (s *session) compareEngines() error {
	sides := []*session{s}
	for _, engine := range s.engines {
		_, program, _ := strings.Cut(engine, "=")
		side := *s
		side.side = engineSide(engine)
		side.start = s.verbatimAt(program, append(s.engineArgs(), "--engine", "added")...)
		side.running = nil
		defer side.close()
		if err := side.open(); err != nil {
			return fmt.Errorf("%s: %w", side.side, err)
		}
		sides = append(sides, &side)
	}
	for _, work := range []struct {
		metric
		speed func(*session) (float64, error)
	}{
		{enginePrefill, (*session).prefillSpeed},
		{engineDecode, func(side *session) (float64, error) { return side.proseSpeed(1) }},
		{engineFour, func(side *session) (float64, error) { return side.proseSpeed(slots) }},
	} {
		var contenders []contender
		for _, side := range sides {
			side.reseed(work.work)
			contenders = append(contenders, contender{side.side, func() (float64, error) { return work.speed(side) }})
		}
		if err := s.alternate(work.metric, engineTurns, contenders...); err != nil {
			return err
		}
	}
	return nil
}

// prefillSpeed takes the server's count of tokens, since the model may have any vocabulary.
func (s *session) prefillSpeed() (float64, error) {
	const words = 100 // about 256 tokens to a real model
	answer, err := s.chat(s.request(1, message{"user", s.words(words)}))
	if err != nil {
		return 0, err
	}
	return float64(answer.Prompt-*cmp.Or(answer.Details.Cached, new(0))) / answer.wait(), nil
}

// proseSpeed has the prompt cached first, so that no stream is timed while another's is read.
func (s *session) proseSpeed(streams int) (float64, error) {
	if _, err := s.chat(s.request(1, message{"user", prosePrompt})); err != nil {
		return 0, err
	}
	var requests []request
	for range streams {
		requests = append(requests, s.request(turnTokens, message{"user", prosePrompt}))
	}
	replies, err := s.together(requests)
	if err != nil {
		return 0, err
	}
	return writingSpeed(replies...)
}
