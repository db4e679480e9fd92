package main

import (
	"errors"
	"slices"
	"strings"
	"time"
)

// summary is the median of some samples and their spread.
type summary struct{ median, low, high float64 }

// summarize needs at least one sample.
func summarize(samples []float64) summary {
	sorted := slices.Sorted(slices.Values(samples))
	n := len(sorted)
	return summary{median: (sorted[(n-1)/2] + sorted[n/2]) / 2, low: sorted[0], high: sorted[n-1]}
}

// byRound holds one sample for each round that gave one.
type byRound map[int]float64

// ratios divides within each round, so that a machine that slows between rounds affects both sides alike.
func ratios(top, bottom byRound) []float64 {
	var out []float64
	for round, value := range top {
		if base := bottom[round]; base > 0 {
			out = append(out, value/base)
		}
	}
	return out
}

// writingSpeed returns the total tokens per second of streams, from the first token of any to the last of all.
// Each stream's first token comes from reading its prompt, and is not counted.
func writingSpeed(replies ...reply) (float64, error) {
	start := replies[0].first()
	end := replies[0].last()
	tokens := 0
	for _, r := range replies {
		if r.first().Before(start) {
			start = r.first()
		}
		if r.last().After(end) {
			end = r.last()
		}
		tokens += r.Written - 1
	}
	if tokens < 8 || !end.After(start) {
		return 0, errors.New("the reply is too short to time, or came in one chunk")
	}
	return float64(tokens) / end.Sub(start).Seconds(), nil
}

// steadySpeed returns the total tokens per second of streams while all of them are writing. That leaves out the time
// in which some wait for another's prompt to be read. A stream's chunks are taken to hold equally many tokens.
func steadySpeed(replies ...reply) (float64, error) {
	start := slices.MaxFunc(replies, func(a, b reply) int { return a.first().Compare(b.first()) }).first()
	end := slices.MinFunc(replies, func(a, b reply) int { return a.last().Compare(b.last()) }).last()
	total := 0.0
	for _, r := range replies {
		shared := slices.DeleteFunc(slices.Clone(r.arrivals), func(t time.Time) bool { return t.Before(start) || t.After(end) })
		if len(shared) < 2 {
			return 0, errors.New("the streams did not write at the same time, or one came in one chunk")
		}
		tokens := float64((r.Written-1)*(len(shared)-1)) / float64(len(r.arrivals)-1)
		total += tokens / shared[len(shared)-1].Sub(shared[0]).Seconds()
	}
	return total, nil
}

// longestSilence returns the longest gap between arrivals that overlaps the time from start to end.
func longestSilence(arrivals []time.Time, start, end time.Time) time.Duration {
	var longest time.Duration
	for i := 1; i < len(arrivals); i++ {
		if arrivals[i].After(start) && arrivals[i-1].Before(end) {
			longest = max(longest, arrivals[i].Sub(arrivals[i-1]))
		}
	}
	return longest
}

// repeatedShare returns the share of a text's word pairs that came before, in it or in the prompt.
func repeatedShare(prompt, text string) float64 {
	seen := map[[2]string]bool{}
	scan := func(text string) (repeated, pairs float64) {
		words := strings.Fields(text)
		for i := 1; i < len(words); i++ {
			pair := [2]string{words[i-1], words[i]}
			if seen[pair] {
				repeated++
			}
			seen[pair] = true
			pairs++
		}
		return repeated, pairs
	}
	scan(prompt)
	repeated, pairs := scan(text)
	return repeated / max(1, pairs)
}
