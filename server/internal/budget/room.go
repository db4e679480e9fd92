package budget

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
)

// overhead is what a worker takes beside the engine's buffers and the RAM tier.
const overhead = 64 << 20

// ErrNoRoom means that a model would be served worse beside the loaded ones than alone.
var ErrNoRoom = errors.New("other models take the memory that this one needs")

// Room is a model's place among others. The zero value is that of a model that has the machine to itself.
type Room struct {
	// Budget is the host memory for all models together, or zero for no limit.
	Budget int64
	// Strict refuses a model that exceeds the whole budget. Otherwise it is paged from its file.
	Strict bool
	// TakenHost and TakenGPU are what the loaded models were planned to take.
	TakenHost, TakenGPU int64
	// Sharers is how many models may be loaded at once. They divide the automatic RAM tier.
	Sharers int
}

// Default returns the budget with which one model is planned as if there were none.
func Default(free int64) int64 { return max(1, free-reserve+overhead) }

// ShareRoom is Share within what other models leave. A model may give up a quarter of its default context to
// stand beside them, since otherwise one that fills memory could never have a small one for company.
func ShareRoom(model Model, wishes Wishes, memory Memory, room Room) (Plan, error) {
	memory.Free = cmp.Or(memory.Free, math.MaxInt64/4)
	budget := cmp.Or(room.Budget, math.MaxInt64/4)

	emptied := memory
	emptied.Free += room.TakenHost
	emptied.GPUs = slices.Clone(memory.GPUs)
	for i := range emptied.GPUs {
		emptied.GPUs[i] += room.TakenGPU / int64(len(emptied.GPUs))
	}
	alone, fits, err := shareWithin(budget, model, wishes, emptied, room)
	switch {
	case err != nil:
		return Plan{}, err
	case room.Strict && alone.HostBytes() > budget:
		return Plan{}, fmt.Errorf("the model needs %d MiB, and --models-memory allows %d", alone.HostBytes()>>20, budget>>20)
	case room.TakenHost == 0:
		return alone, nil
	case !fits:
		return Plan{}, ErrNoRoom
	}
	beside, fits, err := shareWithin(budget-room.TakenHost, model, wishes, memory, room)
	if err != nil || !fits || offloadsLess(beside, alone) || 4*beside.ContextSize < 3*alone.ContextSize {
		return Plan{}, ErrNoRoom
	}
	return beside, nil
}

func offloadsLess(a, b Plan) bool {
	return a.GPULayers < b.GPULayers || a.CPUExpertLayers > b.CPUExpertLayers
}

// shareWithin also reports whether the plan keeps to the allowance and to free memory.
func shareWithin(allowance int64, model Model, wishes Wishes, memory Memory, room Room) (plan Plan, fits bool, err error) {
	allowance = min(allowance, Default(memory.Free))
	memory.Free = min(memory.Free, max(1, allowance+reserve-overhead))
	if plan, err = Share(model, wishes, memory); err != nil {
		return plan, false, err
	}
	if wishes.CacheMiB == Automatic {
		plan.CacheBytes /= int64(max(1, room.Sharers))
	}
	return plan, plan.HostBytes() <= allowance, nil
}
