package testmodel

import (
	"errors"
	"fmt"
	"math"
	"slices"
)

// A scripted model is a state machine in one llama layer.
//
// An anchor is a trigger, or the first use of a piece that no prompt can hold, because no merge builds it.
// Anchors are numbered in the script's order, and the number is the attention key, so the one head always reads
// the highest so far: the stage. The stage narrows the next token to the few that come before the next anchor,
// and the current token picks among those.
const (
	inStageScore = 2.0 // for a token said in this stage
	opensScore   = 0.5 // more, for the first of them
	followsScore = 1.0 // for a token that follows the current one anywhere in the script

	logitsPerScore = 60   // leaves about 25 logits between the right token and the next best
	keyGap         = 20   // attention scores of neighbouring anchors differ by this
	maxAnchors     = 2048 // an F16 cache holds whole numbers exactly up to here
)

// unnamed stands for any token that the script never continues from.
const unnamed = -1

// program is a compiled script. Tokens are ids.
type program struct {
	vocabulary *vocabulary
	anchors    map[int]int   // token to its number, from 1
	stages     [][]int       // by anchor number, the tokens said, the first one first
	followers  map[int][]int // token to those said right after it
	steps      []step
}

// step is one token that the model must say.
type step struct{ stage, current, next int }

func (s Script) compile() (*program, error) {
	if err := s.validate(); err != nil {
		return nil, err
	}
	p := &program{vocabulary: s.vocabulary(), anchors: map[int]int{}, stages: [][]int{nil}, followers: map[int][]int{}}
	ids := p.vocabulary.ids
	for _, reply := range s.Replies {
		if reply.Trigger != "" {
			p.anchor(ids[reply.Trigger])
		}
		last := s.end()
		if reply.Endless {
			last = reply.Pieces[len(reply.Pieces)-1]
		}
		current := unnamed
		for _, piece := range append(slices.Clip(reply.Pieces), last) {
			p.say(current, ids[piece])
			current = ids[piece]
			if p.vocabulary.kinds[current] == normal && (len(piece) > 1 || s.ASCIIPrompts && piece[0] > 127) {
				p.anchor(current)
			}
		}
	}
	if len(p.anchors) > maxAnchors {
		return nil, fmt.Errorf("the script has %d distinct pieces, and the limit is %d", len(p.anchors), maxAnchors)
	}
	return p, p.verify()
}

func (s Script) validate() error {
	if len(s.Replies) == 0 || s.Replies[0].Trigger != "" {
		return errors.New("a script's first reply must have no trigger")
	}
	if slices.Contains(s.Markers, "") {
		return errors.New("a marker is empty")
	}
	used := map[string]bool{}
	for i, reply := range s.Replies {
		switch {
		case used[reply.Trigger]:
			return fmt.Errorf("the trigger %q of reply %d is a trigger or a piece of an earlier reply", reply.Trigger, i)
		case slices.Contains(reply.Pieces, ""):
			return fmt.Errorf("reply %d has an empty piece", i)
		case reply.Endless && len(reply.Pieces) == 0:
			return fmt.Errorf("reply %d is endless, but has no piece to repeat", i)
		}
		used[reply.Trigger] = true
		for _, piece := range reply.Pieces {
			used[piece] = true
		}
	}
	return nil
}

// anchor starts a new stage at a token, unless it has started one before.
func (p *program) anchor(token int) {
	if p.anchors[token] == 0 {
		p.anchors[token] = len(p.stages)
		p.stages = append(p.stages, nil)
	}
}

func (p *program) say(current, next int) {
	stage := len(p.stages) - 1
	p.steps = append(p.steps, step{stage, current, next})
	p.stages[stage] = appendNew(p.stages[stage], next)
	if current != unnamed {
		p.followers[current] = appendNew(p.followers[current], next)
	}
}

func appendNew(tokens []int, token int) []int {
	if slices.Contains(tokens, token) {
		return tokens
	}
	return append(tokens, token)
}

// stageScore is the stage's part in the score of its i-th token.
func stageScore(i int) float64 {
	if i == 0 {
		return inStageScore + opensScore
	}
	return inStageScore
}

// verify checks that every step has one winner, the right one, whichever byte the prompt ends with.
func (p *program) verify() error {
	for _, s := range p.steps {
		currents := []int{s.current}
		for b := 0; s.current == unnamed && b < 256; b++ {
			if p.anchors[b] == 0 {
				currents = append(currents, b)
			}
		}
		for _, current := range currents {
			if rival, found := p.rival(step{s.stage, current, s.next}); found {
				texts, place := p.vocabulary.texts, "at the start"
				if current != unnamed {
					place = fmt.Sprintf("after %q", texts[current])
				}
				return fmt.Errorf("%w: %s, %q could come in place of %q", ErrAmbiguous, place, texts[rival], texts[s.next])
			}
		}
	}
	return nil
}

// rival returns a token that scores at least as high as the one that a step must say.
func (p *program) rival(s step) (token int, found bool) {
	tokens := p.stages[s.stage]
	score := func(i int) float64 {
		if slices.Contains(p.followers[s.current], tokens[i]) {
			return stageScore(i) + followsScore
		}
		return stageScore(i)
	}
	wanted := score(slices.Index(tokens, s.next))
	for i, token := range tokens {
		if token != s.next && score(i) >= wanted {
			return token, true
		}
	}
	return 0, false
}

// addWeights lays the residual stream out as two halves, each the size of the head. The first holds a constant
// in column 0 and the current token, one-hot. Attention writes the stage into the second, one-hot.
func (p *program) addWeights(f *file) {
	const constant, unnamedColumn, feedForward = 0, 1, 32
	columns := map[int]int{}
	for token := range p.vocabulary.texts {
		if p.anchors[token] != 0 || p.followers[token] != nil {
			columns[token] = unnamedColumn + 1 + len(columns)
		}
	}
	head := (len(columns) + 2 + 31) / 32 * 32 // whole blocks, for a quantized cache
	width := 2 * head
	tokens := len(p.vocabulary.texts)
	unit := math.Sqrt(2 / float64(width)) // undoes the RMS norm of an embedding
	matrix := func(name string, rows, cols int) (add func(row, col int, value float64)) {
		weights := f.floats(name+".weight", rows, cols)
		return func(row, col int, value float64) { weights[row*cols+col] += float32(value) }
	}

	embed := matrix("token_embd", tokens, width)
	for token := range tokens {
		embed(token, constant, 1)
		embed(token, max(unnamedColumn, columns[token]), 1)
	}

	query := matrix("blk.0.attn_q", head, width)
	key := matrix("blk.0.attn_k", head, width)
	value := matrix("blk.0.attn_v", head, width)
	attended := matrix("blk.0.attn_output", width, head)
	query(head-1, constant, keyGap*math.Sqrt(float64(head))*unit)
	for token, number := range p.anchors {
		key(head-1, columns[token], float64(number)*unit)
		value(number, columns[token], unit)
		attended(head+number, number, 1)
	}

	output := matrix("output", tokens, width)
	for stage, said := range p.stages {
		for i, token := range said {
			logit := stageScore(i) * logitsPerScore * unit
			if stage > 0 {
				output(token, head+stage, logit)
				continue
			}
			// Stage 0 has no anchor to read: it is always on, and every other stage cancels it.
			output(token, constant, logit)
			for other := 1; other < len(p.stages); other++ {
				output(token, head+other, -logit)
			}
		}
	}
	for current, followers := range p.followers {
		for _, token := range followers {
			output(token, columns[current], followsScore*logitsPerScore*unit)
		}
	}

	matrix("blk.0.ffn_gate", feedForward, width)
	matrix("blk.0.ffn_up", feedForward, width)
	matrix("blk.0.ffn_down", width, feedForward)
	for _, norm := range []string{"blk.0.attn_norm", "blk.0.ffn_norm", "output_norm"} {
		f.ones(norm+".weight", width)
	}
	shape{layers: 1, width: width, feedForward: feedForward, heads: 1, kvHeads: 1, head: head, context: 131072}.describe(f)
	f.param("attention.layer_norm_rms_epsilon", 1e-9)
	f.param("rope.freq_base", 1e30) // so that the head's last dimension does not rotate
}
