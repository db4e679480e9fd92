package llama

// #include "shim.h"
import "C"

import (
	"sync/atomic"

	"verbatim/internal/machine"
)

const (
	// poll is how eagerly idle threads spin, from 0 to 100. At 50 they stay awake between the steps of a stream.
	poll = 50
	// yieldSteps is about how many sizes of pool giving way to other programs may leave behind.
	yieldSteps = 16
)

// LimitThreads makes the model's contexts use at most so many threads, from their next batch on. Zero lifts the
// limit. It is for sharing the cores with another model.
func (m *Model) LimitThreads(threads int) { m.threadLimit.Store(int32(threads)) }

// threadpools holds a pool for each number of threads that a context, and its draft, have used. Without a pool the
// engine starts and joins its threads at every step. One pool would not do, since its unused threads spin too; and the
// engine pauses the pool that it leaves, so that one must still exist.
type threadpools struct {
	full, current int
	limit         *atomic.Int32
	share         *machine.Share // nil unless they give way to other programs
	// spin is unset where the CPU waits for a GPU for much of each step, so that its threads sleep meanwhile.
	spin   bool
	bySize map[int]*C.struct_ggml_threadpool
	users  int
}

func (m *Model) newThreadpools(threads int) *threadpools {
	t := &threadpools{
		full: threads, limit: &m.threadLimit, spin: !m.onGPU() || m.alternates(), bySize: map[int]*C.struct_ggml_threadpool{}, users: 1,
	}
	if m.options.Yield && !m.onGPU() {
		t.share = machine.NewShare()
	}
	return t
}

// run gives a context the threads that it may use now, for some work.
func (t *threadpools) run(context *C.struct_llama_context, work func()) {
	t.current = t.allowed()
	if t.bySize[t.current] == nil {
		eagerness := 0 // once this model is idle, its cores go back to the others
		if t.spin && t.current == t.full {
			eagerness = poll
		}
		t.bySize[t.current] = C.shim_new_threadpool(C.int32_t(t.current), C.uint32_t(eagerness))
	}
	C.llama_attach_threadpool(context, t.bySize[t.current], t.bySize[t.current])
	C.llama_set_n_threads(context, C.int32_t(t.current), C.int32_t(t.current))
	if t.share == nil {
		work()
	} else {
		t.share.Watch(t.current, work)
	}
}

func (t *threadpools) allowed() int {
	threads := t.full
	if limit := int(t.limit.Load()); limit > 0 {
		threads = min(threads, limit)
	}
	if t.share == nil {
		return threads
	}
	if limit := t.share.Limit(); limit > 0 {
		step := max(1, limit/yieldSteps)
		threads = min(threads, limit/step*step)
	}
	return threads
}

// pause frees the cores at once, where the threads would spin for a while.
func (t *threadpools) pause() {
	if pool := t.bySize[t.current]; pool != nil {
		C.shim_pause_threadpool(pool)
	}
}

// release frees the pools with their last user.
func (t *threadpools) release() {
	t.users--
	for _, pool := range t.bySize {
		if pool != nil && t.users == 0 {
			C.shim_free_threadpool(pool)
		}
	}
}
