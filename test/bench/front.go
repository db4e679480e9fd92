package main

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"path/filepath"
	"time"
)

// This file holds the scenarios that show what it costs to run models in workers.

// firstTokenPairs is high because the difference is a small part of a time that varies.
const firstTokenPairs = 150

// pastTheFront returns a server that stands for the running one's only worker.
func (s *session) pastTheFront() (*server, error) {
	sockets, _ := filepath.Glob(filepath.Join(s.sockets, "verbatim-*", "*")) // the pattern is valid
	if len(sockets) != 1 {
		return nil, fmt.Errorf("there are %d workers' sockets in %s", len(sockets), s.sockets)
	}
	dial := func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", sockets[0])
	}
	direct := *s.running
	direct.client = &http.Client{Transport: &http.Transport{DialContext: dial, DisableKeepAlives: true}, Timeout: client.Timeout}
	return &direct, nil
}

// front sends like requests to one worker, in turn through the front and on its own socket.
func (s *session) front() error {
	direct, err := s.pastTheFront()
	if err != nil {
		return err
	}
	ofWorker := *s
	ofWorker.running = direct
	speedOf := func(side *session) func() (float64, error) {
		return func() (float64, error) { return side.freshSpeed(1, turnTokens) }
	}
	if err := s.alternate(frontDecode, turnsEach, contender{workerAlone, speedOf(&ofWorker)}, contender{verbatim, speedOf(s)}); err != nil {
		return err
	}
	if err := s.addedWait(&ofWorker); err != nil {
		return err
	}
	peak, err := peakMemory(s.running.process.Pid)
	if err == nil {
		s.record(frontMemory, peak*(1<<20)/1e6)
	}
	return err
}

// addedWait takes the median difference within pairs. The prompt is cached, so that its time hides nothing, and
// the engine goes on to a second token, so that the front has to find a core for the first.
func (s *session) addedWait(ofWorker *session) error {
	r := s.fresh(shortPrompt, 3)
	if _, err := s.chat(r); err != nil {
		return err
	}
	sides := [2]*session{ofWorker, s}
	var differences []float64
	for pair := range firstTokenPairs {
		var waits [2]float64
		for _, side := range []int{pair % 2, 1 - pair%2} {
			time.Sleep(rest / 10)
			answer, err := sides[side].chat(r)
			if err != nil {
				return err
			}
			waits[side] = answer.wait()
		}
		differences = append(differences, 1000*(waits[1]-waits[0]))
	}
	s.record(frontWait, summarize(differences).median)
	return nil
}

// twoModels needs a server that also offers the model under secondName.
func (s *session) twoModels() error {
	requests := func(models ...string) (list []request) {
		for _, model := range models {
			r := s.fresh(shortPrompt, written)
			r.Model = model
			list = append(list, r)
		}
		return list
	}
	if _, err := s.together(requests(secondName)); err != nil { // to load it
		return err
	}
	for m, models := range map[metric][]string{writeOneModel: {modelName}, writeTwoModels: {modelName, secondName}} {
		time.Sleep(rest)
		replies, err := s.together(requests(models...))
		if err == nil {
			err = s.recordSpeed(m, replies...)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
