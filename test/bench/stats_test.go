package main

import (
	"slices"
	"testing"
	"time"
)

func at(seconds ...int64) []time.Time {
	var times []time.Time
	for _, s := range seconds {
		times = append(times, time.Unix(s, 0))
	}
	return times
}

func TestSummarize(t *testing.T) {
	for want, samples := range map[string][]float64{
		"7.00":               {7},
		"2.00 (1.00–900)":    {900, 1, 2},
		"25.0 (0.0123–4000)": {30, 4000, 0.01234, 20},
	} {
		if got := summarize(samples).String(); got != want {
			t.Errorf("%v: got %s, want %s", samples, got, want)
		}
	}
}

func TestRatiosPairRounds(t *testing.T) {
	got := ratios(byRound{0: 10, 1: 30, 2: 8}, byRound{0: 5, 2: 2, 3: 1})
	slices.Sort(got)
	if !slices.Equal(got, []float64{2, 4}) {
		t.Errorf("got %v", got)
	}
}

func TestWritingSpeed(t *testing.T) {
	late := reply{usage: usage{Written: 21}, sent: time.Unix(0, 0), arrivals: at(12, 13, 14)}
	early := reply{usage: usage{Written: 11}, arrivals: at(9, 10)}
	if got, err := writingSpeed(late); got != 10 || err != nil {
		t.Errorf("one stream: got %v, %v; want 10, by tokens and not chunks, without the prompt's time", got, err)
	}
	if got, err := writingSpeed(late, early); got != 6 || err != nil {
		t.Errorf("two streams: got %v, %v; want 6", got, err)
	}
	if got, err := writingSpeed(reply{usage: usage{Written: 50}, arrivals: at(3)}); err == nil {
		t.Errorf("a reply in one chunk was timed at %v", got)
	}
}

func TestSteadySpeedLeavesOutAnotherStreamsPrompt(t *testing.T) {
	stalled := reply{usage: usage{Written: 6}, arrivals: at(0, 10, 11, 12, 13, 14)}
	late := reply{usage: usage{Written: 13}, arrivals: at(10, 11, 12, 13, 14, 15, 16)}
	if got, err := steadySpeed(stalled, late); got != 3 || err != nil {
		t.Errorf("got %v, %v; want 3: one token a second, and two", got, err)
	}
	if got, err := steadySpeed(late); got != 2 || err != nil {
		t.Errorf("one stream: got %v, %v; want 2", got, err)
	}
	if got, err := steadySpeed(stalled, reply{usage: usage{Written: 3}, arrivals: at(20, 21, 22)}); err == nil {
		t.Errorf("streams that took turns were timed at %v", got)
	}
}

func TestLongestSilence(t *testing.T) {
	arrivals := at(0, 20, 21, 25, 26, 29, 60)
	for _, c := range []struct{ start, end, want int64 }{{22, 27, 4}, {25, 27, 3}, {20, 21, 1}, {27, 30, 31}} {
		if got := longestSilence(arrivals, time.Unix(c.start, 0), time.Unix(c.end, 0)); got != time.Duration(c.want)*time.Second {
			t.Errorf("from %d to %d: got %v, want %ds", c.start, c.end, got, c.want)
		}
	}
}

func TestRepeatedShare(t *testing.T) {
	for text, want := range map[string]float64{"": 0, "a b c a c": 0, "a b a b a": 0.5, "x y z": 0.5} {
		if got := repeatedShare("x y", text); got != want {
			t.Errorf("%q: got %v, want %v", text, got, want)
		}
	}
}

func TestBeginsJSON(t *testing.T) {
	for text, want := range map[string]bool{`{"a": ["b`: true, ` {}`: true, ` abc`: false, `{"a" "b`: false, ` `: false} {
		if got := beginsJSON(text); got != want {
			t.Errorf("%q: got %v", text, got)
		}
	}
}
