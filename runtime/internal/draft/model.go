package draft

const (
	// hopedSuccess is how often a draft model is taken to be right, at first and after a rest.
	hopedSuccess = 0.75
	// successRate is the weight of the latest token in that. It is low, since a few misses are no reason to rest.
	successRate = 0.06
	// A rest, in steps, doubles each time unless the model has drafted for longer than the last one.
	firstRest, longestRest = 32, 512
	// confidenceGrades are the equal ranges of a draft model's own probability for its token.
	confidenceGrades = 5
)

// Prices are what drafting costs, in the tokens that plain steps would give in the same time.
type Prices struct {
	Row  float64 // verifying one more token
	Step float64 // a step of the draft model
}

// FromModel collects what a draft model proposes for one sequence, and rests while that does not pay. The zero value
// is ready.
type FromModel struct {
	record
	overall       float64 // the rate of success, whatever the grade
	rest, resting int     // the length of the last rest, and what is left of it
	drafted       int     // steps since then
}

// Begin starts a proposal to follow tokens, which only ever grow. It reports whether the model should draft, where
// so many sequences share its steps and another proposal is there for nothing.
func (m *FromModel) Begin(tokens []int32, other Proposal, prices Prices, sharing int) bool {
	if m.overall == 0 {
		m.overall = hopedSuccess
		for grade := range confidenceGrades {
			m.success[grade] = hopedSuccess * float64(grade+2) / confidenceGrades
		}
	}
	hits, missed := m.begin(tokens)
	for range hits {
		learn(&m.overall, true, successRate)
	}
	if missed {
		learn(&m.overall, false, successRate)
	}
	if m.resting > 0 {
		m.resting--
		return false
	}
	price := prices.Step / float64(sharing)
	if m.Worth(prices) < minGain*price+minGain-1 {
		m.startRest()
		return false
	}
	m.drafted++
	return len(other.Chances) == 0 || other.Chances[0] < m.overall-price
}

func (m *FromModel) startRest() {
	if m.drafted > m.rest {
		m.rest = 0
	}
	m.rest = min(max(2*m.rest, firstRest), longestRest)
	m.resting = m.rest
	m.drafted = 0
	m.overall = hopedSuccess
}

// Add extends the proposal by a token to which the draft model gives a probability.
func (m *FromModel) Add(token int32, confidence float64) {
	m.add(token, min(int(confidence*confidenceGrades), confidenceGrades-1))
}

// Worth returns the tokens that drafting one more is expected to gain, after the price of verifying it.
func (m *FromModel) Worth(prices Prices) float64 { return m.chance()*m.overall - prices.Row }
