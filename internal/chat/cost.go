package chat

import (
	"context"
	"fmt"
	"sync/atomic"

	"golang.org/x/sync/semaphore"
)

const (
	// maxPreparing is how many requests are rendered, tokenized or compiled at once.
	maxPreparing = 2
	// maxAside is how many requests that need only that work may wait for it. The others have a place in the queue.
	maxAside = 256
	// maxHeldBytes bounds the replies that are being collected or wait for their readers, but for small ones.
	maxHeldBytes = 512 << 20
	smallReply   = 256 << 10
)

// account is what a model's requests cost outside the engine.
type account struct {
	preparing, aside *semaphore.Weighted
	held             atomic.Int64
}

func newAccount() *account {
	return &account{preparing: semaphore.NewWeighted(maxPreparing), aside: semaphore.NewWeighted(maxAside)}
}

// prepare runs work in its turn, unless the client leaves first.
func (a *account) prepare(ctx context.Context, work func() error) error {
	if a.preparing.Acquire(ctx, 1) != nil {
		return AsError(context.Cause(ctx))
	}
	defer a.preparing.Release(1)
	err := work()
	if ctx.Err() != nil {
		return AsError(context.Cause(ctx))
	}
	return err
}

// prepareAside is prepare for a request that does not use the engine.
func (a *account) prepareAside(ctx context.Context, work func() error) error {
	if !a.aside.TryAcquire(1) {
		return ErrBusy
	}
	defer a.aside.Release(1)
	return a.prepare(ctx, work)
}

// holding is the memory of one reply. It counts until the request's context ends, and so while it is being sent.
type holding struct {
	*account
	ctx   context.Context
	bytes atomic.Int64
}

func (a *account) newHolding(ctx context.Context) *holding {
	h := &holding{account: a, ctx: ctx}
	context.AfterFunc(ctx, h.release)
	return h
}

func (h *holding) release() { h.held.Add(-h.bytes.Swap(0)) }

// add fails if the reply has no room to grow.
func (h *holding) add(bytes int) error {
	total := h.held.Add(int64(bytes))
	own := h.bytes.Add(int64(bytes))
	switch {
	case h.ctx.Err() != nil:
		h.release()
	case own > maxHeldBytes:
		return &Error{Kind: Invalid, Message: fmt.Sprintf("The reply is beyond the limit of %d MiB in memory; ask for less, or for a stream", maxHeldBytes>>20)}
	case total > maxHeldBytes && own > smallReply:
		return &Error{Kind: Busy, Message: "The server is busy with other large replies; try again shortly"}
	}
	return nil
}
