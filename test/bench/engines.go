package main

import (
	"cmp"
	"fmt"
	"slices"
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
		side := s.sibling(engineSide(engine), s.verbatimAt(program, append(s.engineArgs(), "--engine", "added")...))
		defer side.close()
		if err := side.open(); err != nil {
			return fmt.Errorf("%s: %w", side.side, err)
		}
		sides = append(sides, side)
	}
	for _, work := range []struct {
		metric
		speed func(*session) (float64, error)
	}{
		{enginePrefill, func(side *session) (float64, error) { return side.prefillSpeed(shortPrefill) }},
		{engineDecode, func(side *session) (float64, error) { return side.proseSpeed(1) }},
		{engineFour, func(side *session) (float64, error) { return side.proseSpeed(slots) }},
	} {
		if err := s.compare(work.metric, engineTurns, sides, work.speed); err != nil {
			return err
		}
	}
	return nil
}

// compare has sessions take turns at the same work, with equal prompts.
func (s *session) compare(m metric, turns int, sides []*session, speed func(*session) (float64, error)) error {
	var contenders []contender
	for _, side := range sides {
		side.reseed(m.work)
		contenders = append(contenders, contender{side.side, func() (float64, error) { return speed(side) }})
	}
	if s.round%2 == 1 {
		slices.Reverse(contenders)
	}
	return s.alternate(m, turns, contenders...)
}

// commonWords are one token each to a real model.
var commonWords = strings.Fields(`time year people way day man thing woman life child world school state family student group country
	problem hand part place case week company system program question work number night point home water room mother area money story`)

// prefillSpeed takes the server's count of tokens, since the model may have any template. The words come first, as the
// system's message, so that next to nothing is cached.
func (s *session) prefillSpeed(tokens int) (float64, error) {
	const markup = 15
	words := make([]string, tokens-markup)
	for i := range words {
		words[i] = commonWords[s.random.IntN(len(commonWords))]
	}
	r := s.request(1, message{"system", strings.Join(words, " ")}, message{"user", "Hello"})
	r.Temperature = 0
	answer, err := s.chat(r)
	if err != nil {
		return 0, err
	}
	return float64(answer.Prompt-*cmp.Or(answer.Details.Cached, new(0))) / answer.wait(), nil
}

// proseSpeed times decoding alone: a peer reads the prompt again for each slot, and Verbatim does not.
func (s *session) proseSpeed(streams int) (float64, error) {
	var requests []request
	for range streams {
		r := s.request(turnTokens, message{"user", prosePrompt})
		r.IgnoreEOS = true // a reply that ends at once cannot be timed, and some peers give one now and then
		requests = append(requests, r)
	}
	replies, err := s.together(requests)
	if err != nil {
		return 0, err
	}
	return steadySpeed(replies...)
}
