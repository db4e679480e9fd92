package draft

import "time"

const (
	// minGain is the expected speed-up below which a step goes without drafts.
	minGain = 1.08
	// plainEvery is the most steps between two without drafts, which the others are measured against.
	plainEvery = 24
	// hopedCost is what one more row is taken to add to a step until that is measured. It is low, so that
	// every promising length gets tried.
	hopedCost = 0.1
	// forgetting pulls measured costs back towards the hoped ones at each plain step, so that one slow step
	// does not rule out a length for ever.
	forgetting = 0.002
)

// Planner decides how many draft tokens a batch gets, from what longer batches were measured to cost. The zero
// value is ready.
type Planner struct {
	byDecoders map[int]*costs
}

// costs are the step times for one number of decoding sequences.
type costs struct {
	plain      float64 // seconds without drafts
	sincePlain int
	ratio      [MaxTokens + 1]float64 // to plain, by number of draft tokens; zero until measured
}

func hoped(decoders, drafted int) float64 { return 1 + hopedCost*float64(drafted)/float64(decoders) }

// Observe records how long a step of only decoders and their drafts took.
func (p *Planner) Observe(decoders, drafted int, took time.Duration) {
	if p.byDecoders == nil {
		p.byDecoders = map[int]*costs{}
	}
	c := p.byDecoders[decoders]
	if c == nil {
		c = &costs{plain: took.Seconds()}
		p.byDecoders[decoders] = c
	}
	if drafted > 0 {
		c.sincePlain++
		// Drafts cannot cost less than nothing, or more than steps of their own.
		sample := min(max(took.Seconds()/c.plain, 1), float64(1+drafted))
		if c.ratio[drafted] == 0 {
			c.ratio[drafted] = sample
		}
		c.ratio[drafted] += (sample - c.ratio[drafted]) / 4
		return
	}
	c.plain = (c.plain + took.Seconds()) / 2
	c.sincePlain = 0
	for count, ratio := range c.ratio {
		if ratio > 0 {
			c.ratio[count] += forgetting * (hoped(decoders, count) - ratio)
		}
	}
}

// measured returns the costs for so many decoders, or nil if their next step must go without drafts.
func (p *Planner) measured(decoders int) *costs {
	c := p.byDecoders[decoders]
	if c == nil || c.plain == 0 || c.sincePlain >= plainEvery {
		return nil
	}
	return c
}

// Prices returns those for so many decoders and a draft model whose steps take so long, or false if Choose would
// refuse any draft.
func (p *Planner) Prices(decoders int, draftStep time.Duration) (Prices, bool) {
	c := p.measured(decoders)
	if c == nil {
		return Prices{}, false
	}
	added, rows := hoped(decoders, 1)-1, 1
	for drafted, ratio := range c.ratio {
		if ratio > 0 {
			added += ratio - 1
			rows += drafted
		}
	}
	return Prices{Row: float64(decoders) * added / float64(rows), Step: float64(decoders) * draftStep.Seconds() / c.plain}, true
}

// Choose returns how many tokens of each decoder's proposal to check, at most room in all, so that the most
// tokens per second are expected. It returns nil if no proposal pays.
func (p *Planner) Choose(proposals []Proposal, room int) (best []int) {
	decoders := len(proposals)
	c := p.measured(decoders)
	if c == nil {
		return nil
	}
	counts := make([]int, decoders)
	expected := float64(decoders)
	bestGain := minGain
	for total := 1; total <= min(room, MaxTokens); total++ {
		decoder, chance := likeliest(proposals, counts)
		if chance == 0 {
			break
		}
		counts[decoder]++
		expected += chance
		cost := c.ratio[total]
		if cost == 0 {
			cost = hoped(decoders, total)
		}
		if gain := expected / float64(decoders) / cost; gain > bestGain {
			best = append(best[:0], counts...)
			bestGain = gain
		}
	}
	return best
}

// likeliest returns the decoder whose next unchosen token is likeliest to be accepted.
func likeliest(proposals []Proposal, chosen []int) (decoder int, chance float64) {
	for i, proposal := range proposals {
		if chosen[i] < len(proposal.Chances) && proposal.Chances[chosen[i]] > chance {
			decoder, chance = i, proposal.Chances[chosen[i]]
		}
	}
	return decoder, chance
}
