package main

import (
	"fmt"
	"os/exec"
	"strconv"
	"strings"
)

// The server is within a few percent of the bare loop, and a shared machine drifts by more than that in seconds.
// So the two take many short turns, and each is given its tokens over its time in all of them.
const (
	turnsEach  = 16
	turnTokens = written / 4
)

func (s *session) turnsWithEmptyCache() error {
	return s.takeTurns(turnsEmpty, func() error { return nil })
}

// turnsWithFullCache asks for the long prompt before each turn, since short requests would push it out of the pool.
func (s *session) turnsWithFullCache() error {
	if err := s.readLong(); err != nil {
		return err
	}
	return s.takeTurns(turnsFull, func() error {
		_, err := s.chat(s.long.request)
		return err
	})
}

func (s *session) takeTurns(m metric, prepareServer func() error) error {
	sides := []struct {
		name            string
		speed           func() (float64, error)
		secondsPerToken float64
	}{
		{name: bareLoop, speed: s.bareSpeed},
		{name: verbatim, speed: func() (float64, error) {
			if err := prepareServer(); err != nil {
				return 0, err
			}
			return s.freshSpeed(1, turnTokens)
		}},
	}
	for turn := range len(sides) * turnsEach {
		side := &sides[(turn+1)/2%2] // each goes first in every other pair
		speed, err := side.speed()
		if err != nil {
			return err
		}
		side.secondsPerToken += 1 / speed / turnsEach
	}
	for _, side := range sides {
		s.results.record(figure{m, side.name}, s.round, 1/side.secondsPerToken)
	}
	return nil
}

func (s *session) bareSpeed() (float64, error) {
	cmd := exec.CommandContext(s.ctx, s.bare, "--model", s.model, "--threads", strconv.Itoa(s.threads),
		"--prompt", strconv.Itoa(shortPrompt), "--write", strconv.Itoa(turnTokens))
	var stderr strings.Builder
	cmd.Stderr = &stderr
	output, err := cmd.Output()
	if err != nil {
		return 0, fmt.Errorf("%w: %s", err, stderr.String())
	}
	return strconv.ParseFloat(strings.TrimSpace(string(output)), 64)
}
