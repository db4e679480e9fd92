package llama

// #include "shim.h"
import "C"

import (
	"errors"

	"verbatim/internal/machine"
	"verbatim/runtime"
)

// The parts of a slot's state. The engine's functions for them catch their own exceptions.
const (
	whole   = 0
	partial = C.LLAMA_STATE_SEQ_FLAGS_PARTIAL_ONLY // the sliding window, or the recurrent state
)

// Truncate keeps the first length tokens of a slot.
func (c *Context) Truncate(slot, length int) {
	// Going on would answer from tokens that are not the conversation's.
	if !C.llama_memory_seq_rm(c.memory, C.int32_t(slot), C.int32_t(length), -1) {
		panic("the engine cannot drop tokens that its shape says it can")
	}
}

// Copy makes an empty slot share the cells of another's first length tokens.
func (c *Context) Copy(from, to, length int) {
	C.llama_memory_seq_cp(c.memory, C.int32_t(from), C.int32_t(to), 0, C.int32_t(length))
}

// Save returns all that a slot holds.
func (c *Context) Save(slot int) ([]byte, error) {
	if c.shape.Rewind == runtime.RewindLastBatch {
		// Cells that have left the window would be saved too, and might not fit when they come back.
		window, err := c.Checkpoint(slot)
		if err == nil {
			err = c.setState(slot, window, partial)
		}
		if err != nil {
			return nil, err
		}
	}
	return c.state(slot, whole)
}

// Restore puts a saved state into an empty slot.
func (c *Context) Restore(slot int, state []byte) error { return c.setState(slot, state, whole) }

// Checkpoint returns a slot's recurrent state, or its current window.
func (c *Context) Checkpoint(slot int) ([]byte, error) {
	if c.shape.Rewind != runtime.RewindLastBatch {
		return c.state(slot, partial)
	}
	scratch := c.shape.Slots
	end := C.llama_memory_seq_pos_max(c.memory, C.int32_t(slot)) + 1
	start := max(0, end-C.llama_model_n_swa(c.model.handle))
	C.llama_memory_seq_cp(c.memory, C.int32_t(slot), C.int32_t(scratch), start, end)
	defer c.Truncate(scratch, 0)
	return c.state(scratch, partial)
}

// Rollback takes a slot back to a checkpoint of its first length tokens.
func (c *Context) Rollback(slot, length int, checkpoint []byte) error {
	if err := c.setState(slot, checkpoint, partial); err != nil {
		return err
	}
	if !C.llama_memory_seq_rm(c.memory, C.int32_t(slot), C.int32_t(length), -1) {
		return errors.New("the checkpoint does not end at its length")
	}
	return nil
}

func (c *Context) stateSize(slot int, part C.uint32_t) C.size_t {
	return C.llama_state_seq_get_size_ext(c.handle, C.int32_t(slot), part)
}

func (c *Context) state(slot int, part C.uint32_t) ([]byte, error) {
	size := c.stateSize(slot, part)
	if size == 0 {
		return nil, failure("a sequence cannot be measured")
	}
	state := machine.NewBuffer(int(size))
	if C.llama_state_seq_get_data_ext(c.handle, (*C.uint8_t)(&state[0]), size, C.int32_t(slot), part) != size {
		return nil, failure("a sequence cannot be saved")
	}
	return state, nil
}

func (c *Context) setState(slot int, state []byte, part C.uint32_t) error {
	size := C.size_t(len(state))
	if size == 0 || C.compat_restore(c.handle, (*C.uint8_t)(&state[0]), size, C.int32_t(slot), part) != size {
		return failure("a sequence cannot be restored")
	}
	return nil
}
