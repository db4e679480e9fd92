package draft

import "time"

const (
	// minGain is the expected speed-up below which a step goes without guesses.
	minGain = 1.08
	// plainEvery is the most steps between two without guesses, which the others are measured against.
	plainEvery = 24
	// hopedCost is what one more row is taken to add to a step until that is measured. It is low, so that
	// every promising length gets tried.
	hopedCost = 0.1
	// forgetting pulls measured costs back towards the hoped ones at each plain step, so that one slow step
	// does not rule out a length for ever.
	forgetting = 0.002
)

// Planner decides how many guesses a batch gets, from what longer batches were measured to cost. The zero
// value is ready.
type Planner struct {
	byWriters map[int]*costs
}

// costs are the step times for one number of writing sequences.
type costs struct {
	plain      float64 // seconds without guesses
	sincePlain int
	ratio      [MaxTokens + 1]float64 // to plain, by number of guesses; zero until measured
}

func hoped(writers, guesses int) float64 { return 1 + hopedCost*float64(guesses)/float64(writers) }

// Observe records how long a step of only writers and their guesses took.
func (p *Planner) Observe(writers, guesses int, took time.Duration) {
	if p.byWriters == nil {
		p.byWriters = map[int]*costs{}
	}
	c := p.byWriters[writers]
	if c == nil {
		c = &costs{plain: took.Seconds()}
		p.byWriters[writers] = c
	}
	if guesses > 0 {
		c.sincePlain++
		// Guesses cannot cost less than nothing, or more than steps of their own.
		sample := min(max(took.Seconds()/c.plain, 1), float64(1+guesses))
		if c.ratio[guesses] == 0 {
			c.ratio[guesses] = sample
		}
		c.ratio[guesses] += (sample - c.ratio[guesses]) / 4
		return
	}
	c.plain, c.sincePlain = (c.plain+took.Seconds())/2, 0
	for count, ratio := range c.ratio {
		if ratio > 0 {
			c.ratio[count] += forgetting * (hoped(writers, count) - ratio)
		}
	}
}

// Choose returns how many tokens of each writer's guess to check, at most room in all, so that the most
// tokens per second are expected. It returns nil if no guess pays.
func (p *Planner) Choose(guesses []Guess, room int) (best []int) {
	writers := len(guesses)
	c := p.byWriters[writers]
	if c == nil || c.plain == 0 || c.sincePlain >= plainEvery {
		return nil
	}
	counts := make([]int, writers)
	expected, bestGain := float64(writers), minGain
	for total := 1; total <= min(room, MaxTokens); total++ {
		writer, chance := likeliest(guesses, counts)
		if chance == 0 {
			break
		}
		counts[writer]++
		expected += chance
		cost := c.ratio[total]
		if cost == 0 {
			cost = hoped(writers, total)
		}
		if gain := expected / float64(writers) / cost; gain > bestGain {
			best, bestGain = append(best[:0], counts...), gain
		}
	}
	return best
}

// likeliest returns the writer whose next unchosen token is likeliest to be accepted.
func likeliest(guesses []Guess, chosen []int) (writer int, chance float64) {
	for i, guess := range guesses {
		if chosen[i] < len(guess.Chances) && guess.Chances[chosen[i]] > chance {
			writer, chance = i, guess.Chances[chosen[i]]
		}
	}
	return writer, chance
}
