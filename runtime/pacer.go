package runtime

import "time"

const (
	// A step that holds both streams and a prompt should take pause, or slowdown times a step of the streams
	// alone if that is longer.
	pause    = 150 * time.Millisecond
	slowdown = 3
	// A step of prompts alone should take loneStep, since a newcomer or a cancellation waits for its end. Until a
	// step has been timed it has firstChunk tokens, which is also the fewest.
	loneStep   = 1500 * time.Millisecond
	firstChunk = 32
	// Chunks are a multiple of rowGroup, the rows that the engine's kernels multiply at once, and have at
	// least minChunk tokens so that prompts always advance.
	rowGroup = 4
	minChunk = 8
)

// pacer sizes prompt chunks from measured step times, so that running streams keep getting tokens.
type pacer struct {
	decodeStep time.Duration // of a step without prompts
	perToken   time.Duration // what one more prompt token adds
}

func (p *pacer) observe(decoders, promptTokens int, took time.Duration) {
	switch {
	case promptTokens == 0:
		p.decodeStep = blend(p.decodeStep, took)
	case promptTokens >= minChunk:
		if decoders > 0 {
			took = max(took-p.decodeStep, took/2)
		}
		p.perToken = blend(p.perToken, max(took/time.Duration(promptTokens), 1))
	}
}

func blend(average, sample time.Duration) time.Duration {
	if average == 0 {
		return sample
	}
	return (average + sample) / 2
}

// rows returns the size of a batch that holds a token of each decoding sequence and a chunk.
func (p *pacer) rows(decoders, batchSize int) int {
	chunk := minChunk
	if p.perToken > 0 {
		chunk = max(chunk, int((max(pause, slowdown*p.decodeStep)-p.decodeStep)/p.perToken))
	}
	return min(roundUp(decoders+chunk, rowGroup), batchSize)
}

// loneRows returns the size of a batch that holds only prompts.
func (p *pacer) loneRows(batchSize int) int {
	chunk := firstChunk
	if p.perToken > 0 {
		chunk = max(chunk, int(loneStep/p.perToken))
	}
	return min(roundUp(chunk, firstChunk), batchSize)
}
