package front

import (
	"context"
	"slices"
	"sync"

	"verbatim/internal/serving"
	"verbatim/runtime"
	"verbatim/server/internal/pool"
	"verbatim/server/internal/process"
)

// ledger keeps the counts of workers that have ended, so that the server's never go back. Of a worker that was
// killed it has only what was last asked for.
type ledger struct {
	mu    sync.Mutex
	live  []*process.Process
	ended runtime.Stats
}

func (l *ledger) note(worker *process.Process, event pool.Event) {
	last := worker.LastStats()
	l.mu.Lock()
	defer l.mu.Unlock()
	switch event.(type) {
	case pool.Ready:
		l.live = append(l.live, worker)
	case pool.Exited:
		l.live = slices.DeleteFunc(l.live, func(other *process.Process) bool { return other == worker })
		addCounts(&l.ended, last)
	}
}

func (l *ledger) total(ctx context.Context) runtime.Stats {
	l.mu.Lock()
	total, live := l.ended, slices.Clone(l.live)
	l.mu.Unlock()
	var adding sync.Mutex
	var questions sync.WaitGroup
	for _, worker := range live {
		questions.Go(func() {
			stats, err := worker.Stats(ctx)
			adding.Lock()
			defer adding.Unlock()
			addCounts(&total, stats)
			if err == nil {
				addLevels(&total, stats)
			}
		})
	}
	questions.Wait()
	return total
}

func addCounts(total *runtime.Stats, more runtime.Stats) {
	total.Read += more.Read
	total.FromPool += more.FromPool
	total.FromRAM += more.FromRAM
	total.FromDisk += more.FromDisk
	total.Drafted += more.Drafted
	total.Accepted += more.Accepted
	total.Encoded += more.Encoded
	total.Preempted += more.Preempted
}

func addLevels(total *runtime.Stats, more runtime.Stats) {
	total.Running += more.Running
	total.Waiting += more.Waiting
	total.PoolCells += more.PoolCells
	total.PoolUsed += more.PoolUsed
	total.RAMBytes += more.RAMBytes
	total.DiskBytes = max(total.DiskBytes, more.DiskBytes) // each counts the whole folder, which they usually share
}

// Stats implements serving.Front.
func (f *Front) Stats(ctx context.Context) serving.Stats {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	stats := serving.Stats{Stats: f.ledger.total(ctx)}
	entries := f.catalog.Known()
	for i, status := range f.statuses(entries) {
		stats.Waiting += status.Waiting
		stats.Models = append(stats.Models, serving.ModelStats{
			Name: entries[i].Settings.Name, Loaded: status.Status == serving.Ready, Loads: status.Loads, Failures: status.Failures,
		})
	}
	return stats
}
