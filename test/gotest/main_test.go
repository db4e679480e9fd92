package main

import (
	"strings"
	"testing"
)

func TestReportShowsFailuresAndNamesSkips(t *testing.T) {
	const events = `
{"Action":"output","Package":"p","Test":"TestGood","Output":"    a_test.go:1: quiet\n"}
{"Action":"pass","Package":"p","Test":"TestGood"}
{"Action":"output","Package":"p","Test":"TestB","Output":"    a_test.go:2: no hub\n"}
{"Action":"output","Package":"p","Test":"TestB","Output":"--- SKIP: TestB (0.00s)\n"}
{"Action":"skip","Package":"p","Test":"TestB"}
{"Action":"output","Package":"p","Test":"TestA","Output":"    a_test.go:3: no hub\n"}
{"Action":"skip","Package":"p","Test":"TestA"}
{"Action":"output","Package":"p","Test":"TestBad","Output":"wrong\n"}
{"Action":"fail","Package":"p","Test":"TestBad"}
{"Action":"output","Package":"p","Test":"TestHung","Output":"timed out\n"}
{"Action":"output","Package":"p","Output":"FAIL p\n"}
{"Action":"fail","Package":"p"}
{"Action":"skip","Package":"without/tests"}`
	var out strings.Builder
	if err := report(strings.NewReader(events), &out); err != nil {
		t.Fatal(err)
	}
	if want := "wrong\nFAIL p\ntimed out\nSkipped: TestA, TestB (no hub)\n"; out.String() != want {
		t.Errorf("got %q, want %q", out.String(), want)
	}
}
