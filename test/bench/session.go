package main

import (
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"sync"

	"verbatim/internal/testmodel"
)

// session is one side's turn in one round. Its scenarios run in order on the same server.
type session struct {
	*bench
	ctx     context.Context
	side    string
	round   int
	start   starter
	running *server
	random  *rand.Rand
	long    *exchange // the long prompt, once it has been read
}

type exchange struct {
	request request
	reply   reply
}

// reseed makes the prompts that follow equal for all sides, and new in each round, scenario and run.
func (s *session) reseed(scenario string) {
	hash := fnv.New64a()
	fmt.Fprint(hash, scenario, s.round)
	s.random = rand.New(rand.NewPCG(s.seed, hash.Sum64()))
}

// open starts the server and warms it up, so that no figure includes loading the weights.
func (s *session) open() (err error) {
	s.running, err = s.start(s.ctx)
	if err != nil {
		return err
	}
	_, err = s.chat(request{Messages: []message{{"user", "Count to ten."}}, MaxTokens: 4, TopP: topP, Temperature: temperature})
	return err
}

func (s *session) close() {
	if s.running != nil {
		s.running.stop()
	}
}

func (s *session) record(m metric, value float64) {
	s.results.record(figure{m, s.side}, s.round, value)
}

func (s *session) words(tokens int) string { return testmodel.BenchmarkText(tokens, s.random.Uint64()) }

func (s *session) request(write int, messages ...message) request {
	return request{Messages: messages, MaxTokens: write, Temperature: temperature, TopP: topP, Seed: s.random.Int32()}
}

// fresh returns a request that no server has seen, with a prompt of that many tokens, template included.
func (s *session) fresh(prompt, write int) request {
	return s.request(write, message{"user", s.words(prompt - testmodel.BenchmarkTurnTokens)})
}

func (s *session) chat(r request) (reply, error) {
	if s.running == nil {
		return reply{}, errors.New("the server is not running")
	}
	return s.running.chat(s.ctx, r)
}

// together sends requests at the same moment.
func (s *session) together(requests []request) ([]reply, error) {
	replies := make([]reply, len(requests))
	errs := make([]error, len(requests))
	var all sync.WaitGroup
	for i, r := range requests {
		all.Go(func() { replies[i], errs[i] = s.chat(r) })
	}
	all.Wait()
	return replies, errors.Join(errs...)
}

func (s *session) recordSpeed(m metric, replies ...reply) error {
	speed, err := writingSpeed(replies...)
	if err == nil {
		s.record(m, speed)
	}
	return err
}
