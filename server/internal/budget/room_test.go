package budget

import (
	"errors"
	"strings"
	"testing"
)

func TestOneModelIsPlannedAsIfThereWereNoBudget(t *testing.T) {
	for _, free := range []int64{4 * gib, 8 * gib, 64 * gib} {
		want, _ := Share(eightB(), defaults(), Memory{Free: free})
		got, err := ShareRoom(eightB(), defaults(), Memory{Free: free}, Room{Budget: Default(free), Sharers: 1})
		if err != nil || got.ContextSize != want.ContextSize || got.CacheBytes != want.CacheBytes || got.MapWeights != want.MapWeights {
			t.Errorf("with %d GiB: got %+v, %v; want %+v", free/gib, got, err, want)
		}
	}
}

func TestAModelBesideOthers(t *testing.T) {
	const noRoom = 0
	for name, c := range map[string]struct {
		memory  Memory
		room    Room
		context int
	}{
		"room for both":              {Memory{Free: 60 * gib}, Room{Budget: 64 * gib, TakenHost: 10 * gib}, 32768},
		"a little context gives way": {Memory{Free: 8 * gib}, Room{Budget: Default(8 * gib), TakenHost: 200 * mib}, 17152},
		"but not most of it":         {Memory{Free: 60 * gib}, Room{Budget: 20 * gib, TakenHost: 12 * gib}, noRoom},
		"the weights do not fit":     {Memory{Free: 60 * gib}, Room{Budget: 20 * gib, TakenHost: 18 * gib}, noRoom},
		"another program took it":    {Memory{Free: 2 * gib}, Room{Budget: 64 * gib, TakenHost: 20 * gib}, noRoom},
		"it is paged even alone":     {Memory{Free: 3 * gib}, Room{Budget: 3 * gib, TakenHost: 100 * mib}, noRoom},
		"another holds the GPU":      {Memory{Free: 60 * gib, GPUs: []int64{4 * gib}}, Room{TakenHost: gib, TakenGPU: 20 * gib}, noRoom},
		"the GPU holds both":         {Memory{Free: 60 * gib, GPUs: []int64{20 * gib}}, Room{TakenHost: gib, TakenGPU: 4 * gib}, 32768},
	} {
		plan, err := ShareRoom(eightB(), defaults(), c.memory, c.room)
		if plan.ContextSize != c.context || errors.Is(err, ErrNoRoom) != (c.context == noRoom) {
			t.Errorf("%s: got a context of %d, %v", name, plan.ContextSize, err)
		}
		if err == nil && c.room.Budget > 0 && plan.HostBytes()+c.room.TakenHost > c.room.Budget {
			t.Errorf("%s: the plan takes %d MiB", name, plan.HostBytes()/mib)
		}
	}
}

func TestASetBudgetIsKept(t *testing.T) {
	roomy := Memory{Free: 64 * gib}
	if plan, err := ShareRoom(eightB(), defaults(), roomy, Room{Budget: 8 * gib, Strict: true}); err != nil || plan.HostBytes() > 8*gib {
		t.Errorf("the plan takes %d MiB, %v", plan.HostBytes()/mib, err)
	}
	// No eviction would help, so it must not be ErrNoRoom.
	_, err := ShareRoom(eightB(), defaults(), roomy, Room{Budget: 4 * gib, Strict: true, TakenHost: gib})
	if err == nil || !strings.Contains(err.Error(), "--models-memory allows 4096") {
		t.Errorf("got %v", err)
	}
}
