package llama

// #include "shim.h"
import "C"

// poll is how eagerly idle threads spin, from 0 to 100. At 50 they stay awake between the steps of a stream.
const poll = 50

// LimitThreads makes the model's contexts use at most so many threads, from their next batch on. Zero lifts the
// limit. It is for sharing the cores with another model.
func (m *Model) LimitThreads(threads int) { m.threadLimit.Store(int32(threads)) }

// threadpools holds a context's pool for each number of threads that it has used. Without a pool the engine starts
// and joins its threads at every step. One pool would not do, since its unused threads spin too; and the engine
// pauses the pool that it leaves, so that one must still exist.
type threadpools struct {
	full, current int
	// spin is unset where the CPU waits for a GPU for much of each step, so that its threads sleep meanwhile.
	spin   bool
	bySize map[int]*C.struct_ggml_threadpool
}

func (t *threadpools) use(context *C.struct_llama_context, limit int) {
	threads, eagerness := t.full, 0
	if t.spin {
		eagerness = poll
	}
	if 0 < limit && limit < t.full {
		// Once this model is idle, its cores go back to the others.
		threads, eagerness = limit, 0
	}
	if threads == t.current {
		return
	}
	t.current = threads
	if t.bySize[threads] == nil {
		t.bySize[threads] = C.shim_new_threadpool(C.int32_t(threads), C.uint32_t(eagerness))
	}
	C.llama_attach_threadpool(context, t.bySize[threads], t.bySize[threads])
	C.llama_set_n_threads(context, C.int32_t(threads), C.int32_t(threads))
}

// pause frees the cores at once, where the threads would spin for a while.
func (t *threadpools) pause() {
	if pool := t.bySize[t.current]; pool != nil {
		C.shim_pause_threadpool(pool)
	}
}

func (t *threadpools) free() {
	for _, pool := range t.bySize {
		if pool != nil {
			C.shim_free_threadpool(pool)
		}
	}
}
