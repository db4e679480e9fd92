package store

import "verbatim/internal/vision"

// Prefix describes a cached sequence, wherever its state is.
type Prefix struct {
	Tokens []int32
	// Checkpoints are the earlier lengths to which a model that cannot rewind can return, shortest first.
	Checkpoints []Checkpoint
	// Settled is how much of Tokens the conversation's next turn is expected to repeat.
	Settled int
}

// Checkpoint is the state that takes a sequence back to a length. State never changes.
type Checkpoint struct {
	Length int
	State  []byte
}

// Snapshot is a sequence outside the pool. It never changes.
type Snapshot struct {
	Prefix
	State []byte
}

// CommonLength returns how many leading tokens two sequences share.
func CommonLength(a, b []int32) int {
	limit := min(len(a), len(b))
	for i := range limit {
		if a[i] != b[i] {
			return i
		}
	}
	return limit
}

// Reusable returns the longest start of wanted that the prefix can supply. It parts no tile of a picture.
func (p *Prefix) Reusable(wanted []int32, rewinds bool) int {
	common := vision.WholeTiles(p.Tokens, wanted, CommonLength(p.Tokens, wanted))
	if rewinds || common == len(p.Tokens) {
		return common
	}
	length := 0
	for _, c := range p.Checkpoints {
		if c.Length <= common {
			length = c.Length
		}
	}
	return length
}

// ContinuedBy reports whether a sequence that reuses so many tokens is this conversation's next turn, which
// makes the rest of the prefix worthless.
func (p *Prefix) ContinuedBy(reused int) bool { return reused >= p.Settled }

// CheckpointAt returns the state for a length, or nil.
func (p *Prefix) CheckpointAt(length int) []byte {
	for _, c := range p.Checkpoints {
		if c.Length == length {
			return c.State
		}
	}
	return nil
}

func (s *Snapshot) size() int64 {
	size := len(s.State) + 4*len(s.Tokens)
	for _, c := range s.Checkpoints {
		size += len(c.State)
	}
	return int64(size)
}
