package runtime

import (
	"slices"
	"time"

	"verbatim/runtime/internal/draft"
)

// stepForgetting shortens the draft model's measured step whenever it is not used, so that it is tried again.
const stepForgetting = 0.995

// draftModel is a small model that proposes the next tokens of all decoding sequences at once. It picks them with
// each sequence's own sampler, whose noise depends only on position and token, so it agrees often at any temperature.
type draftModel struct {
	engine  Engine
	mirrors []*mirror // by slot
	step    time.Duration
	batch   []Input
}

func newDraftModel(engine Engine, slots int) *draftModel {
	d := &draftModel{engine: engine}
	for id := range slots {
		d.mirrors = append(d.mirrors, &mirror{engine: engine, id: id})
	}
	return d
}

// drafting is a sequence for which the draft model is at work.
type drafting struct {
	*sequence
	mirror   *mirror
	proposal *draft.Proposal
	row      int // of its logits in the last batch
}

// draftByModel replaces the proposals that the draft model is expected to beat, with at most room tokens in all.
func (s *Scheduler) draftByModel(parts []part, proposals []draft.Proposal, room int) {
	d := s.draftModel
	prices, open := s.draftPlanner.Prices(len(parts), d.step)
	if !open {
		return
	}
	active := d.catchUp(parts, proposals, prices)
	if len(d.batch) == 0 {
		d.step = time.Duration(float64(d.step) * stepForgetting)
		return
	}
	room = min(room, draft.MaxTokens)
	for first := true; s.decodeDrafts(len(parts)); first = false {
		for _, a := range active {
			if first {
				a.mirror.settle()
			}
			s.pickDraft(a)
		}
		room -= len(active)
		active = slices.DeleteFunc(active, func(a drafting) bool { return !a.canGoOn(prices) })
		worth := 0.0
		for _, a := range active {
			worth += a.fromModel.Worth(prices)
		}
		if len(active) > room || worth <= prices.Step {
			return
		}
		d.batch = d.batch[:0]
		for i, a := range active {
			d.batch = a.mirror.appendInputs(d.batch, a.proposal.Tokens[len(a.proposal.Tokens)-1])
			active[i].row = i
		}
	}
}

// catchUp fills the batch with what the draft model has not read of the sequences that want it, and returns those that
// it will then have read whole. The others go on at the next step, so that no stream waits long.
func (d *draftModel) catchUp(parts []part, proposals []draft.Proposal, prices draft.Prices) (active []drafting) {
	d.batch = d.batch[:0]
	for i, p := range parts {
		free := d.engine.Shape().BatchSize - len(d.batch)
		wanted := p.fromModel.Begin(p.tokens, proposals[i], prices, len(parts))
		if !wanted || free == 0 || p.limit-len(p.tokens) < 2 {
			continue
		}
		m := d.mirrors[p.slot.id]
		missing := m.follow(p.sequence)
		d.batch = m.appendInputs(d.batch, missing[:min(free, len(missing))]...)
		if len(missing) <= free {
			active = append(active, drafting{sequence: p.sequence, mirror: m, proposal: &proposals[i], row: len(d.batch) - 1})
		}
	}
	return active
}

// decodeDrafts runs the draft model's batch. A failure costs only the drafts.
func (s *Scheduler) decodeDrafts(decoders int) bool {
	d := s.draftModel
	start := s.now()
	if err := d.engine.Decode(d.batch); err != nil {
		s.config.Log.Debug("the draft model failed", "error", err)
		for _, m := range d.mirrors {
			m.clear()
		}
		return false
	}
	if len(d.batch) <= 2*decoders {
		took := s.now().Sub(start)
		d.step += (took - d.step) / 4
	}
	return true
}

func (s *Scheduler) pickDraft(a drafting) {
	logits := s.draftModel.engine.Logits(a.row)
	a.sampler.Adjust(logits, a.tokens)
	token, err := a.sampler.Pick(logits, len(a.tokens)+len(a.fromModel.Tokens), &s.workspace)
	confidence := 0.0 // where no logit is a number, the first token stands in, and teaches that the model is wrong
	if err == nil {
		confidence = s.workspace.Confidence(logits, token)
	}
	a.fromModel.Add(token, confidence)
	*a.proposal = a.fromModel.Proposal
}

func (a drafting) canGoOn(prices draft.Prices) bool {
	drafted := a.proposal.Tokens
	return len(a.tokens)+len(drafted) < a.limit-1 && a.fromModel.Worth(prices) > 0 && !a.mirror.engine.IsEnd(drafted[len(drafted)-1])
}
