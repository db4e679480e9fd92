package chat

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"
)

func TestLargeRepliesShareOneBoundUntilTheirRequestsEnd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := newAccount()
		unread, leave := context.WithCancel(t.Context())
		if err := a.newHolding(unread).add(maxHeldBytes); err != nil {
			t.Fatal(err)
		}
		second := a.newHolding(t.Context())
		if err := second.add(smallReply); err != nil {
			t.Errorf("a small reply got %v", err)
		}
		expectError(t, second.add(1), Busy, "")
		leave()
		synctest.Wait()
		if err := second.add(maxHeldBytes / 2); err != nil {
			t.Errorf("after the other has ended: %v", err)
		}
		expectError(t, second.add(maxHeldBytes/2), Invalid, "")
	})
}

func TestAFullQueueRefusesBeforeRendering(t *testing.T) {
	s := newService(t, Config{Template: `{{ raise_exception("rendered") if messages[0].content == "Late" else "Hi" }}`}, "Fine")
	for range 2 {
		defer got(s.Chat(t.Context(), hello())).Close()
	}
	expectError(t, errorOf(s.Chat(t.Context(), &Request{Messages: []Message{{Role: "user", Content: "Late"}}})), Busy, "")
}

func TestEqualPromptsOfOneRequestGetSeedsOfTheirOwn(t *testing.T) {
	s := newService(t, Config{})
	g := &Generation{Sampling: Sampling{Seed: new(int64(7))}}
	requests := got(s.sequences(&Reply{}, g, &job{prompts: [][]Token{{'a'}, {'a'}}}))
	if requests[0].Sampling.Seed != 7 || requests[1].Sampling.Seed == 7 {
		t.Errorf("the seeds are %d and %d", requests[0].Sampling.Seed, requests[1].Sampling.Seed)
	}
}

func TestAPatternHoldsTheAnswerAfterReasoning(t *testing.T) {
	s, request := newService(t, Config{Template: "{{ messages[0].content }}<think>"}, "Hm", "</think>", "\n", "No"), hello()
	request.Pattern = "Yes"
	if events := outline(t, got(s.Chat(t.Context(), request)), nil); !strings.HasPrefix(events, "[reasoning]Hm[content]Yes[finished]turn") {
		t.Errorf("the events are %s", events)
	}
}
