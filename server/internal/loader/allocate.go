package loader

import (
	"errors"
	"fmt"
	"log/slog"
	"reflect"

	"verbatim/internal/machine"
	"verbatim/models"
	"verbatim/runtime/llama"
	"verbatim/server/internal/budget"
)

// headroom must be left under a limit on memory. Go ends the process when it cannot start a thread or grow its heap.
const headroom = 128 << 20

// allocate loads the weights and makes the context. Memory that seemed free may not be there: a driver keeps more,
// another program has taken some, or a limit applies. Then it plans with less, until the user's settings allow no
// smaller plan.
func (p *Plan) allocate(m *Model) error {
	for {
		err := p.attempt(m)
		if !errors.Is(err, llama.ErrOutOfMemory) {
			return err
		}
		failed, loaded := p.Plan, p.modelOptions()
		p.memory = p.memory.Less(failed)
		switch planErr := p.share(); {
		case errors.Is(planErr, budget.ErrNoRoom):
			return planErr
		case planErr != nil:
			return err
		}
		sameWeights := reflect.DeepEqual(loaded, p.modelOptions())
		if sameWeights && p.ContextSize == failed.ContextSize && p.Snapshots == failed.Snapshots {
			return err
		}
		slog.Debug("trying a smaller plan", "context", p.ContextSize, "gpu_layers", p.GPULayers, "because", err)
		if !sameWeights {
			m.Free()
		}
	}
}

// attempt keeps the weights that an earlier one has left in m.
func (p *Plan) attempt(m *Model) (err error) {
	if m.weights == nil {
		if m.weights, err = llama.Load(p.info.Files[0], p.modelOptions()); err != nil {
			return err
		}
	}
	// Only the loaded model tells whether our kernel can compute its attention. Without it the scores need room.
	if p.info.Kind == models.Generative && p.FlashAttention && p.GPULayers == 0 {
		withFlash, err := m.weights.DecideFlash(p.contextOptions())
		if err == nil && !withFlash {
			p.withoutFlash = true
			err = p.share()
		}
		if err != nil {
			return err
		}
	}
	m.engine, err = newEngine(m.weights, p.info.Kind, p.contextOptions())
	if err != nil {
		return err
	}
	if err = p.loadDraft(m); err != nil {
		m.freeEngine()
		return err
	}
	if err = p.loadProjector(m); err == nil && !machine.CanAllocate(headroom) {
		err = fmt.Errorf("%w: a context of %d tokens leaves none for requests", llama.ErrOutOfMemory, p.ContextSize)
	}
	if errors.Is(err, llama.ErrOutOfMemory) {
		m.freeEngine()
		return err
	}
	return p.withoutFoundProjector(err)
}
