package llama

import (
	"slices"
	"testing"

	"verbatim/runtime"
)

func TestADraftComputesOnTheModelsThreads(t *testing.T) {
	model, err := Load(writeRandom(t, "llama"), ModelOptions{Kernels: true})
	if err != nil {
		t.Fatal(err)
	}
	defer model.Close()
	options := ContextOptions{Cells: 256, Slots: 1, BatchSize: 8, Threads: 2}
	context, err := model.NewContext(options)
	if err != nil {
		t.Fatal(err)
	}
	defer context.Close()
	draft, err := context.NewDraft(model, options)
	if err != nil {
		t.Fatal(err)
	}
	defer draft.Close()
	draft.size += 3 // as if the larger model padded its vocabulary further
	for position, token := range []runtime.Token{7, runtime.Token(draft.size - 1), 9} {
		model.LimitThreads(1 + position%2)
		if err := draft.Decode([]runtime.Input{{Token: token, Position: position, Logits: true}}); err != nil {
			t.Fatal(err)
		}
		if !model.vocabulary.Has(token) {
			token = 0
		}
		if err := context.Decode([]runtime.Input{{Token: token, Position: position, Logits: true}}); err != nil {
			t.Fatal(err)
		}
		got, want := draft.Logits(0), context.Logits(0)
		if len(got) != len(want)+3 || !slices.Equal(got[:len(want)], want) || slices.Max(got[len(want):]) > -1e30 {
			t.Errorf("at %d, the draft's logits are not the model's and three that cannot be picked", position)
		}
	}
	if draft.threads != context.threads {
		t.Error("the draft has threads of its own")
	}
}
