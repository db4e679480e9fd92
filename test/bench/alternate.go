package main

import (
	"bufio"
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"time"
)

// The server is within a few percent of the bare loop, and a shared machine drifts by more than that in seconds.
// So the two take many short turns, and each is given its tokens over its time in all of them.
const (
	turnsEach  = 24
	turnTokens = written / 4
	// rest comes before each turn, since the engine's workers spin for a while after the last.
	rest = 300 * time.Millisecond
)

func (s *session) alternateWithEmptyCache() error {
	return s.takeTurns(besideBareEmpty, func() error { return nil })
}

// alternateWithFullCache asks for the long prompt before each turn, since short requests would push it out of the pool.
func (s *session) alternateWithFullCache() error {
	if err := s.readLong(); err != nil {
		return err
	}
	return s.takeTurns(besideBareFull, func() error {
		_, err := s.chat(s.long.request)
		return err
	})
}

func (s *session) takeTurns(m metric, prepareServer func() error) error {
	bareSpeed, stop, err := s.startBareLoop()
	if err != nil {
		return fmt.Errorf("the bare loop: %w", err)
	}
	defer stop()
	s.reseed(m.work) // or the second series would find the first one's prompts cached
	return s.alternate(m, turnsEach, contender{bareLoop, bareSpeed}, contender{verbatim, func() (float64, error) {
		if err := prepareServer(); err != nil {
			return 0, err
		}
		return s.freshSpeed(1, turnTokens)
	}})
}

// contender is one of the sides that take turns.
type contender struct {
	side  string
	speed func() (float64, error)
}

// alternate gives each contender so many turns, in an order that is reversed after each lap.
func (s *session) alternate(m metric, turns int, contenders ...contender) error {
	secondsPerToken := map[string]float64{}
	for range turns {
		for _, c := range contenders {
			time.Sleep(rest)
			speed, err := c.speed()
			if err != nil {
				return fmt.Errorf("%s, %s: %w", m.work, c.side, err)
			}
			secondsPerToken[c.side] += 1 / speed / float64(turns)
		}
		slices.Reverse(contenders)
	}
	for _, c := range contenders {
		s.results.record(figure{m, c.side}, s.round, 1/secondsPerToken[c.side])
	}
	return nil
}

// startBareLoop returns once the loop is warm. One process takes all turns: the system would still be freeing an
// earlier one's memory during the server's.
func (s *session) startBareLoop() (speed func() (float64, error), stop func(), err error) {
	cmd := exec.CommandContext(s.ctx, s.bare, "--model", s.model, "--threads", strconv.Itoa(s.threads),
		"--prompt", strconv.Itoa(shortPrompt), "--write", strconv.Itoa(turnTokens))
	cmd.Stderr = os.Stderr
	input, inputErr := cmd.StdinPipe()
	output, outputErr := cmd.StdoutPipe()
	if err := cmp.Or(inputErr, outputErr, cmd.Start()); err != nil {
		return nil, nil, err
	}
	answers := bufio.NewReader(output)
	speed = func() (writing float64, err error) {
		_, err = fmt.Fprintln(input)
		if err == nil {
			_, err = fmt.Fscanln(answers, &writing, new(float64))
		}
		return writing, err
	}
	stop = func() {
		_ = input.Close()
		_ = cmd.Wait() // a failure has shown in speed
	}
	if _, err := speed(); err != nil {
		stop()
		return nil, nil, err
	}
	return speed, stop, nil
}
