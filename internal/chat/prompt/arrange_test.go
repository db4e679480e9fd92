package prompt

import (
	"fmt"
	"reflect"
	"slices"
	"testing"

	"verbatim/internal/conversation"
)

func TestLinkCalls(t *testing.T) {
	history := func() []conversation.Message {
		return []conversation.Message{
			{Role: "assistant", Calls: []conversation.Call{{Name: "a"}, {Name: "b"}}},
			{Role: "tool"},
			{Role: "tool"},
			{Role: "assistant", Calls: []conversation.Call{{ID: "x", Name: "c"}, {ID: "y", Name: "d"}}},
			{Role: "tool", CallID: "y"},
			{Role: "tool", CallID: "x", Name: "own"},
			{Role: "assistant", Calls: []conversation.Call{{ID: "x", Name: "e"}}},
			{Role: "tool", CallID: "x"},
			{Role: "tool"},
		}
	}
	original := history()
	linked := linkCalls(original)
	var results []string
	for i, message := range linked {
		if message.Role == "tool" {
			results = append(results, message.CallID+":"+message.Name)
		}
		if !reflect.DeepEqual(linkCalls(original[:i+1]), linked[:i+1]) {
			t.Errorf("later messages change the first %d", i+1)
		}
	}
	first, second := linked[0].Calls[0].ID, linked[0].Calls[1].ID
	if want := []string{first + ":a", second + ":b", "y:d", "x:own", "x:e", ":"}; first == second || !slices.Equal(results, want) {
		t.Errorf("the results are %q, want %q", results, want)
	}
	if !reflect.DeepEqual(original, history()) {
		t.Error("the caller's messages have changed")
	}
}

func TestWhatIsAPrefill(t *testing.T) {
	user, text := conversation.Message{Role: "user", Content: "Hi"}, conversation.Message{Role: "assistant", Content: "Once"}
	call := conversation.Message{Role: "assistant", Calls: []conversation.Call{{Name: "f"}}}
	for _, c := range []struct {
		source   Source
		messages []conversation.Message
		want     string
	}{
		{Source{}, []conversation.Message{user, text}, "2  <nil>"},
		{Source{Prefill: true}, []conversation.Message{user, text}, "1 Once <nil>"},
		{Source{Prefill: true}, []conversation.Message{user}, "0  only a last message of the assistant can be continued"},
		{Source{PrefillIfOpen: true}, []conversation.Message{user}, "1  <nil>"},
		{Source{PrefillIfOpen: true, InPieces: true}, []conversation.Message{user, text, text}, "1 OnceOnce <nil>"},
		{Source{PrefillIfOpen: true, InPieces: true}, []conversation.Message{user, call, text}, "2  <nil>"},
	} {
		c.source.Messages = c.messages
		arranged, err := Arrange(c.source)
		if got := fmt.Sprintf("%d %s %v", len(arranged.Messages), arranged.Prefill.Content, err); got != c.want {
			t.Errorf("%+v: got %q, want %q", c.source, got, c.want)
		}
	}
}
