package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
)

// This file holds the scenarios that need more than a URL.

func (s *session) bandwidth() error {
	bytesPerSecond, err := memoryBandwidth()
	if err == nil {
		s.record(bandwidth, bytesPerSecond/1e9)
		// Writing a token reads every weight once, since the embedding is also the output matrix.
		s.record(writeEmpty, bytesPerSecond/float64(s.weightBytes))
	}
	return err
}

// restore sends the long prompt again, after another has pushed it out of the pool.
func (s *session) restore() error {
	if err := s.readLong(); err != nil {
		return err
	}
	if _, err := s.chat(s.fresh(2*(contextSize-longPrompt), 1)); err != nil {
		return err
	}
	again, err := s.chat(s.long.request)
	if err != nil {
		return err
	}
	if cached := again.Details.Cached; cached == nil || *cached < longPrompt-1 {
		return errors.New("the long prompt was not restored")
	}
	s.record(uncachedWait, s.long.reply.wait())
	s.record(restoreWait, again.wait())
	return nil
}

func (s *session) eightStreams() error { return s.write(writeEight, 8, written/2) }

// restart sends the long prompt again to a new process. The saved cache is likely still in the page cache.
func (s *session) restart() error {
	if err := s.readLong(); err != nil {
		return err
	}
	s.close()
	flushWrites()
	if err := s.open(); err != nil {
		return err
	}
	again, err := s.chat(s.long.request)
	if err == nil {
		s.record(uncachedWait, s.long.reply.wait())
		s.record(restartWait, again.wait())
	}
	return err
}

// memory gives every side the same small job, since llama-server's build reads a few tokens a second.
func (s *session) memory() error {
	if _, err := s.chat(s.fresh(64, 4)); err != nil {
		return err
	}
	peak, err := peakMemoryWithChildren(s.running.process.Pid)
	if err == nil {
		s.record(memoryPeak, peak)
	}
	return err
}

// recordsFormat keeps a model in JSON for the whole reply. Random weights never pick a structural token by
// themselves, so each of those is the slow case: a refused token and a search of the vocabulary.
const recordsFormat = `{"type": "json_schema", "json_schema": {"name": "records", "strict": true, "schema": {
	"type": "object", "required": ["records"], "additionalProperties": false,
	"properties": {"records": {"type": "array", "minItems": 10, "items": {
		"type": "object", "required": ["name", "kind", "count", "note", "done"], "additionalProperties": false,
		"properties": {
			"name": {"type": "string", "maxLength": 30},
			"kind": {"type": "string", "enum": ["bug", "task", "idea"]},
			"count": {"type": "integer", "minimum": 0, "maximum": 1000},
			"note": {"type": "string", "maxLength": 120},
			"done": {"type": "boolean"}}}}}}}}`

// featureTurns is for features that cost a few percent, which is less than the machine drifts between two replies.
const featureTurns = 6

// schema runs without speculation, which would draft the text that the schema forces and hide the cost.
// The server adds the schema to the prompt, and a longer context is slower, so the free side's is made as long.
func (s *session) schema() error {
	first, err := s.chat(s.withSchema(1))
	if err != nil {
		return err
	}
	free := func() (float64, error) { return s.speedOf(s.fresh(first.Prompt, written)) }
	return s.alternate(writeSchema, featureTurns, contender{unconstrained, free}, contender{unassisted, s.schemaSpeed})
}

func (s *session) withSchema(write int) request {
	r := s.fresh(shortPrompt, write)
	r.ResponseFormat = json.RawMessage(recordsFormat)
	return r
}

func (s *session) schemaSpeed() (float64, error) {
	answer, err := s.chat(s.withSchema(written))
	if err != nil {
		return 0, err
	}
	if !beginsJSON(answer.text) {
		return 0, fmt.Errorf("the constrained reply is not JSON: %.80q", answer.text)
	}
	return writingSpeed(answer)
}

// beginsJSON reports whether text is a JSON value, possibly cut short.
func beginsJSON(text string) bool {
	var value any
	err := json.NewDecoder(strings.NewReader(text)).Decode(&value)
	return err == nil || errors.Is(err, io.ErrUnexpectedEOF)
}

const (
	prosePrompt   = "Write a long story about a lighthouse keeper who finds a letter."
	rewritePrompt = "Here is inventory.py:\n\n```python\n" + `class Inventory:
    def __init__(self):
        self.items = {}

    def add(self, name, quantity):
        if quantity <= 0:
            raise ValueError("quantity must be positive")
        self.items[name] = self.items.get(name, 0) + quantity

    def remove(self, name, quantity):
        if self.items.get(name, 0) < quantity:
            raise KeyError(f"not enough of {name}")
        self.items[name] -= quantity

    def total(self):
        return sum(self.items.values())

    def report(self):
        for name, quantity in sorted(self.items.items()):
            print(f"{name}: {quantity}")
` + "```\n\nRename the class to Warehouse, and write out the whole file again with no other change."
)

// speculation runs on the real model, in turns with a server that has none.
func (s *session) speculation() error {
	plain := s.sibling(unassisted, s.verbatim("--hf", s.realModel, "--speculate=false"))
	defer plain.close()
	if err := plain.open(); err != nil {
		return err
	}
	sides := []*session{s, plain}
	proseErr := s.compare(writeProse, featureTurns, sides, (*session).storySpeed)
	return errors.Join(proseErr, s.compare(writeRewrite, 1, sides, (*session).rewriteSpeed))
}

// storySpeed is of sampled prose, because greedy prose repeats itself.
func (s *session) storySpeed() (float64, error) {
	return s.speedOf(s.request(written, message{"user", prosePrompt}))
}

// rewriteSpeed is of a greedy reply, as an editing agent's is, so that both sides write the same text.
func (s *session) rewriteSpeed() (float64, error) {
	r := s.request(160, message{"user", rewritePrompt})
	r.Temperature = 0
	rewritten, err := s.chat(r)
	if err != nil {
		return 0, err
	}
	if repeatedShare(rewritePrompt, rewritten.text) < 0.5 {
		return 0, fmt.Errorf("the model did not rewrite the file: %.80q", rewritten.text)
	}
	return writingSpeed(rewritten)
}
