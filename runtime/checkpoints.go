package runtime

import "slices"

// trimCheckpoints counts the slots' checkpoints against the RAM tier, of which they may take half. Beyond that the
// slot that rested longest loses its own first. Each slot keeps its last whatever the budget, since without one a
// next turn may have to read the whole conversation again.
func (c *cache) trimCheckpoints(ramBytes int64) {
	if c.Rewind == RewindAnywhere {
		return
	}
	bytes := c.checkpointBytes()
	for bytes > ramBytes/2 {
		var oldest *slot
		for _, s := range c.slots {
			if len(s.Checkpoints) > 1 && (oldest == nil || s.restedLongerThan(oldest)) {
				oldest = s
			}
		}
		if oldest == nil {
			break
		}
		oldest.dropCheckpoint()
		bytes = c.checkpointBytes()
	}
	c.store.Reserve(bytes)
}

// checkpointBytes counts once what forked slots share.
func (p *pool) checkpointBytes() (total int64) {
	seen := map[*byte]bool{}
	for _, s := range p.slots {
		for _, checkpoint := range s.Checkpoints {
			if state := checkpoint.State; len(state) > 0 && !seen[&state[0]] {
				seen[&state[0]] = true
				total += int64(len(state))
			}
		}
	}
	return total
}

func (s *slot) restedLongerThan(other *slot) bool {
	return s.owner == nil && (other.owner != nil || s.lastUsed < other.lastUsed)
}

// dropCheckpoint drops the least useful of two or more. The last goes on with the conversation, and the first is
// usually the system prompt's.
func (s *slot) dropCheckpoint() {
	at := min(1, len(s.Checkpoints)-2)
	s.Checkpoints = slices.Delete(s.Checkpoints, at, at+1)
}
