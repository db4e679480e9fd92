package chat

import (
	"context"
	"fmt"
	"math/rand/v2"
	goruntime "runtime"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"
)

// outline spells a reply's events, joining the text of neighbours of one kind, and checks the rules of Event.
func outline(t *testing.T, reply *Reply, each func(Event)) string {
	t.Helper()
	names := strings.Fields("content reasoning call arguments end finished alive done failed")
	var text strings.Builder
	previous := Kind(-1)
	for event := range reply.Events() {
		if previous == Done || previous == Failed || !utf8.ValidString(event.Text) {
			t.Errorf("%+v follows %s", event, &text)
		}
		if event.Kind != previous {
			fmt.Fprintf(&text, "[%s]", names[event.Kind])
		}
		if event.Kind == Finished {
			fmt.Fprint(&text, []string{"turn", "stop:", "length", "calls"}[event.Finish])
		}
		text.WriteString(event.Text)
		previous = event.Kind
		if each != nil {
			each(event)
		}
	}
	return text.String()
}

func TestEventsDoNotDependOnTheCutsBetweenTokens(t *testing.T) {
	const call = `<tool_call>{"name": "f", "arguments": {"a": "😀"}}</tool_call>`
	for _, c := range []struct{ said, want string }{
		{"你好 😀\xff <tool", "[content]你好 😀\uFFFD <tool[finished]turn"},
		{"a 停 b 停止 c", "[content]a 停 b [finished]stop:停止"},
		{"a 停\xe6\xad", "[content]a 停[finished]turn"},
		{"<think>嗯</think>Yes", "[reasoning]嗯[content]Yes[finished]turn"},
		{call + call, strings.Repeat(`[call]f[arguments]{"a": "😀"}[end]`, 2) + "[finished]calls"},
		{call + "停止", `[call]f[arguments]{"a": "😀"}[end][finished]calls停止`},
		{call[:len(call)-15], `[call]f[arguments]{"a": "😀[finished]length`},
	} {
		random := rand.New(rand.NewPCG(1, 0))
		for range 12 {
			var pieces []string
			for rest := c.said; rest != ""; {
				size := min(len(rest), 1+random.IntN(6))
				pieces, rest = append(pieces, rest[:size]), rest[size:]
			}
			request := hello()
			request.Tools, request.Stop, request.Logprobs = []Tool{{Name: "f", Parameters: []byte("{}")}}, []string{"停止"}, true
			s := newService(t, Config{Template: "{# <think></think> #}{{ messages | map(attribute='content') | join }}"}, pieces...)
			var scored string
			events := outline(t, got(s.Chat(t.Context(), request)), func(event Event) {
				for _, logprob := range event.Logprobs {
					scored += logprob.Bytes
				}
			})
			// An event that only carries log probabilities shows as empty content.
			events = strings.Replace(events, "[content][finished]", "[finished]", 1)
			if events != c.want+"[done]" {
				t.Fatalf("%q gives %s, want %s", pieces, events, c.want)
			}
			if stopped, _, _ := strings.Cut(c.said, "停止"); !strings.HasPrefix(scored, stopped) || !strings.HasPrefix(c.said, scored) {
				t.Fatalf("the log probabilities of %q spell %q", pieces, scored)
			}
		}
	}
}

func TestReplyEndsWithOneFailure(t *testing.T) {
	for kind, interrupt := range map[ErrorKind]func(*Service, context.CancelFunc){
		Cancelled:   func(_ *Service, cancel context.CancelFunc) { cancel() },
		Unavailable: func(s *Service, _ context.CancelFunc) { s.Abort() },
		Internal:    nil,
	} {
		t.Run(string(kind), func(t *testing.T) {
			last := "WAIT"
			if interrupt == nil {
				last = "FAIL"
			}
			s := newService(t, Config{}, "So ", last)
			ctx, report := WithReport(t.Context())
			ctx, cancel := context.WithCancel(ctx)
			defer cancel()
			var failure *Error
			events := outline(t, got(s.Chat(ctx, hello())), func(event Event) {
				failure = event.Err
				if event.Text == "WAIT" {
					interrupt(s, cancel)
				}
			})
			if events != "[content]So "+last+"[failed]" || failure.Kind != kind || report.Err != failure || report.Completion != 2 {
				t.Errorf("the events are %s, the failure %v, and the report %+v", events, failure, report)
			}
		})
	}
}

func TestCollectGivesNoPartOfAFailedReply(t *testing.T) {
	result, err := got(newService(t, Config{}, "So ", "FAIL").Chat(t.Context(), hello())).Collect()
	expectError(t, err, Internal, "")
	if result != nil || !strings.Contains(err.Error(), errEngine.Error()) {
		t.Errorf("got %+v and %v", result, err)
	}
}

func TestSilenceYieldsKeepAlives(t *testing.T) {
	reply := got(newService(t, Config{KeepAlive: time.Millisecond}, "WAIT").Chat(t.Context(), hello()))
	said, after := false, 0
	for event := range reply.Events() {
		if said && event.Kind != KeepAlive {
			t.Fatalf("got %+v", event)
		} else if said {
			after++
		}
		said = said || event.Text == "WAIT"
		if after == 3 {
			return
		}
	}
	t.Error("the reply has ended")
}

func TestEveryWayToEndAReplyFreesItsPlace(t *testing.T) {
	for name, end := range map[string]func(*Reply){
		"closing":    (*Reply).Close,
		"collecting": func(r *Reply) { got(r.Collect()) },
		"leaving":    func(r *Reply) { r.Events()(func(Event) bool { return false }) },
	} {
		t.Run(name, func(t *testing.T) {
			s := newService(t, Config{}, "a", "b")
			first, second := got(s.Chat(t.Context(), hello())), got(s.Chat(t.Context(), hello()))
			defer second.Close()
			expectError(t, errorOf(s.Chat(t.Context(), hello())), Busy, "")
			end(first)
			first.Close() // again, which must not free a second place
			defer got(s.Chat(t.Context(), hello())).Close()
			expectError(t, errorOf(s.Chat(t.Context(), hello())), Busy, "")
		})
	}
}

func TestCompleteCountsEachPromptOnce(t *testing.T) {
	s := newService(t, Config{}, " and", " more")
	completion := &Completion{Prompts: []Input{{Text: "one"}, {Tokens: []Token{'2'}}}, Echo: true, Generation: Generation{Choices: 2}}
	result := got(got(s.Complete(t.Context(), completion)).Collect())
	var texts []string
	for _, choice := range result.Choices {
		texts = append(texts, choice.Content)
	}
	if !slices.Equal(texts, []string{"one and more", "one and more", "2 and more", "2 and more"}) || result.Usage != (Usage{Prompt: 4, Completion: 12}) {
		t.Errorf("got %q and %+v", texts, result.Usage)
	}
}

func TestReportRates(t *testing.T) {
	began := time.Unix(100, 0)
	report := Report{Usage: Usage{Prompt: 150, Cached: 50, Completion: 9}, Began: began}
	if report.Wait() != 0 || report.PrefillRate() != 0 || report.DecodeRate() != 0 {
		t.Errorf("a report without tokens has rates: %+v", report)
	}
	report.FirstToken, report.LastToken = began.Add(2*time.Second), began.Add(6*time.Second)
	if read, write := report.PrefillRate(), report.DecodeRate(); read != 50 || write != 2 {
		t.Errorf("the rates are %v and %v, want 50 and 2", read, write)
	}
}

// The queue holds hundreds of requests, so what one costs must not be its size times its choices.
func TestQueuedChoicesShareWhatTheRequestHolds(t *testing.T) {
	s := newService(t, Config{}, "WAIT")
	completion := &Completion{Prompts: slices.Repeat([]Input{{Text: "a"}}, MaxSequences/MaxChoices), Echo: true}
	completion.Choices, completion.Stop = MaxChoices, slices.Repeat([]string{strings.Repeat("x", MaxStopBytes/MaxStops)}, MaxStops)
	var before, after goruntime.MemStats
	goruntime.ReadMemStats(&before)
	reply := got(s.Complete(t.Context(), completion))
	defer reply.Close()
	goruntime.ReadMemStats(&after)
	if each := (after.TotalAlloc - before.TotalAlloc) / MaxSequences; each > 4<<10 {
		t.Errorf("a queued choice takes %d bytes", each)
	}
}
