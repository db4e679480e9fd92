package draft

const (
	grades = maxMatch + 1
	// learningRate is the weight of the latest proposal in its grade's rate of success.
	learningRate = 0.125
)

// Proposal is a run of tokens that may come next.
type Proposal struct {
	Tokens []int32
	// Chances[i] is the probability that Tokens[:i+1] are all right.
	Chances []float64
}

// chance returns the probability that all its tokens are right.
func (p Proposal) chance() float64 {
	if len(p.Chances) == 0 {
		return 1
	}
	return p.Chances[len(p.Chances)-1]
}

// record holds the latest proposal, and learns how often tokens of each grade are right, whether or not they were verified.
type record struct {
	Proposal
	grades  []int
	at      int // the length of the sequence that the proposal follows
	success [grades]float64
}

// begin compares the latest proposal with what came, up to its first miss, and starts an empty one.
func (r *record) begin(tokens []int32) (hits int, missed bool) {
	for i, actual := range tokens[r.at:min(len(tokens), r.at+len(r.Tokens))] {
		missed = actual != r.Tokens[i]
		learn(&r.success[r.grades[i]], !missed, learningRate)
		if missed {
			break
		}
		hits++
	}
	r.Proposal = Proposal{Tokens: r.Tokens[:0], Chances: r.Chances[:0]}
	r.grades = r.grades[:0]
	r.at = len(tokens)
	return hits, missed
}

func (r *record) add(token int32, grade int) {
	r.Chances = append(r.Chances, r.chance()*r.success[grade])
	r.Tokens = append(r.Tokens, token)
	r.grades = append(r.grades, grade)
}

func learn(rate *float64, hit bool, weight float64) {
	*rate *= 1 - weight
	if hit {
		*rate += weight
	}
}
