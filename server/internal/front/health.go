package front

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"verbatim/internal/serving"
	"verbatim/server/internal/process"
)

// answerTimeout is how long a worker may take over a question that needs no engine.
const answerTimeout = 3 * time.Second

// Health implements serving.Front. If no model can serve, it also starts one that has failed: a load balancer
// sends such a server none of the requests that would do so.
func (f *Front) Health(ctx context.Context) serving.Health {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	entries := f.catalog.Known()
	statuses := f.statuses(entries)
	var failing atomic.Int64
	var probes sync.WaitGroup
	for i, status := range statuses {
		if worker, ready := status.Worker.(*process.Process); ready {
			probes.Go(func() {
				if _, err := worker.Probe(ctx); err != nil {
					failing.Add(1)
				}
			})
		} else if statusOf(entries[i].Header(), status) == serving.Failed {
			failing.Add(1)
		}
	}
	probes.Wait()
	health := serving.Health{Models: len(entries), Failing: int(failing.Load())}
	if health.Failing == health.Models && f.reviving.CompareAndSwap(false, true) {
		go f.revive()
	}
	return health
}

func (f *Front) revive() {
	defer f.reviving.Store(false)
	for _, entry := range f.catalog.List() {
		if f.load(context.Background(), entry) == nil {
			return
		}
	}
}
