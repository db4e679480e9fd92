package runtime

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"verbatim/internal/vision"
	"verbatim/runtime/internal/sampling"
)

// simulation sends random conversations, with hang-ups and readers that pause, to a pool too small for all.
type simulation struct {
	*bench
	random  *rand.Rand
	sees    bool
	clients []*client
	earlier []Request // with their replies, for later requests to continue or branch from
}

func TestSimulation(t *testing.T) {
	var total Stats
	for seed := range uint64(48) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			shape := Shape{Cells: 300 + random.IntN(500), Slots: 1 + random.IntN(5), BatchSize: 8 + random.IntN(90), Rewind: Rewind(seed % 3), SpansPool: seed%2 == 0}
			shape.OnDevice, shape.Snapshots = seed%24 >= 12, int(seed%4)
			cache := CacheConfig{RAMBytes: []int64{0, 4 << 10, 1 << 20}[random.IntN(3)], TokenBytes: 8}
			config := Config{MaxQueue: 12, Speculate: seed%5 > 0, Cache: cache, EncodingBytes: 200}
			s := &simulation{bench: newBench(t, shape, config), random: random, sees: seed >= 24}
			if seed%4 == 3 {
				s.engine.mishaps = random
			}
			if seed%7 < 3 {
				s.addDraftModel(Rewind(seed%7), repeating).mishaps = s.engine.mishaps
			}
			s.run(60)
			stats := s.Stats()
			total.FromPool, total.FromRAM = total.FromPool+stats.FromPool, total.FromRAM+stats.FromRAM
			total.Accepted, total.Preempted = total.Accepted+stats.Accepted, total.Preempted+stats.Preempted
			total.Encoded += stats.Encoded
		})
	}
	if min(total.Encoded, total.FromPool, total.FromRAM, total.Accepted, total.Preempted) == 0 {
		t.Errorf("the simulation misses a path: %+v", total)
	}
}

// repeating is what hashed mostly does.
func repeating(tokens []Token) Token { return tokens[max(0, len(tokens)-5)] }

func (s *simulation) run(requests int) {
	for steps := 0; requests > 0 || len(s.clients) > 0; steps++ {
		if steps > 50_000 {
			s.t.Fatal("requests do not finish")
		}
		if requests > 0 && len(s.clients) < 12 && s.random.IntN(6) == 0 {
			requests--
			s.clients = append(s.clients, s.submit(s.newRequests()...))
		}
		s.advance()
		s.checkBooks()
		s.clients = slices.DeleteFunc(s.clients, s.attend)
	}
	s.advance()
	if stats := s.Stats(); stats.Running+stats.Waiting > 0 || s.streams.Load() != 0 {
		s.t.Errorf("something is left: %+v", stats)
	}
}

func (s *simulation) newRequests() []Request {
	var request Request
	if len(s.earlier) > 0 && s.random.IntN(4) > 0 {
		base := s.earlier[s.random.IntN(len(s.earlier))]
		kept := len(base.Prompt)
		if s.random.IntN(2) == 0 || kept > s.cache.Cells-100 {
			kept = s.random.IntN(min(kept, s.cache.Cells-100))
		}
		request.Pictures, kept = picturesWithin(base, kept)
		request.Prompt = slices.Clone(base.Prompt[:kept])
		request.Boundaries = slices.DeleteFunc(slices.Clone(base.Boundaries), func(at int) bool { return at >= kept })
	}
	added := 1 + s.random.IntN(90)
	for s.sees && added > 30 && s.random.IntN(2) == 0 {
		id := byte(s.random.IntN(8))
		picture := s.engine.newPicture(id, 1+int(id)%3, id >= 4)
		request.Prompt = append(request.Prompt, picture.Tokens...)
		request.Pictures = append(request.Pictures, picture)
		added -= len(picture.Tokens)
	}
	for range added {
		request.Prompt = append(request.Prompt, Token(s.random.IntN(int(fakeEnd))))
	}
	request.Boundaries = append(request.Boundaries, len(request.Prompt)-1)
	request.MaxTokens, request.ScorePrompt = s.random.IntN(150), s.random.IntN(12) == 0 && len(request.Pictures) == 0
	request.Sampling = Sampling{Temperature: 0.5, TopP: 1, FrequencyPenalty: 0.01}
	requests := make([]Request, 1+s.random.IntN(8)/6*s.random.IntN(6))
	for i := range requests {
		request.Sampling.Seed = s.random.Uint64()
		requests[i] = request
	}
	return requests
}

// picturesWithin shortens a start of a request's prompt until it parts no picture, and returns those in it.
func picturesWithin(request Request, length int) (pictures []*vision.Picture, _ int) {
	tiles, _ := findTiles(&request)
	for i, t := range tiles {
		if t.index > 0 {
			continue
		}
		if tiles[i+len(t.picture.Tiles)-1].end > length {
			return pictures, min(length, t.start)
		}
		pictures = append(pictures, t.picture)
	}
	return pictures, length
}

// attend lets a client act, and reports whether it is gone.
func (s *simulation) attend(c *client) bool {
	switch dice := s.random.IntN(400); {
	case dice == 0:
		c.Close()
		return true
	case dice < 4:
		c.stalled.Store(true) // as a full backlog does
		c.notify()
		return false
	case c.stalled.Load() && dice > 20 || !c.read():
		return false
	}
	for i, request := range c.requests {
		s.checkReply(request, c.outputs[i], c.reply(i))
		request.Prompt = slices.Concat(request.Prompt, c.reply(i))
		s.earlier = append(s.earlier, request)
	}
	return true
}

// checkReply compares a reply with what the model gives alone, one token at a time and with no cache.
func (s *simulation) checkReply(request Request, outputs []Output, got []Token) {
	tokens, sampler := slices.Clone(request.Prompt), sampling.New(request.Sampling, len(request.Prompt))
	for len(tokens) < min(len(request.Prompt)+request.MaxTokens, s.cache.Cells) {
		logits := make([]float32, fakeVocabulary)
		logits[hashed(tokens)] = 2
		sampler.Adjust(logits, tokens)
		token, _ := sampler.Pick(logits, len(tokens), new(sampling.Workspace))
		tokens = append(tokens, token)
		if token == fakeEnd {
			break
		}
	}
	if want := tokens[len(request.Prompt):]; !slices.Equal(got, want) || outputs[len(outputs)-1].Err != nil {
		s.t.Fatalf("got %v, want %v (%v)", got, want, outputs[len(outputs)-1].Err)
	}
	for i := 1; request.ScorePrompt && i < len(request.Prompt); i++ {
		likeliest := hashed(request.Prompt[:i]) == request.Prompt[i]
		if o := outputs[i-1]; !o.InPrompt || o.Token != request.Prompt[i] || likeliest != (o.Scores.Logprob > -1) {
			s.t.Fatalf("prompt token %d has the output %+v", i, o)
		}
	}
}

func (s *simulation) checkBooks() {
	for _, slot := range s.cache.slots {
		if !slices.Equal(slot.Tokens, s.engine.tokens(slot.id)) {
			s.t.Fatalf("slot %d is booked with other tokens than the engine has", slot.id)
		}
	}
	if ram, _ := s.cache.store.Usage(); s.cache.used != s.engine.used() || ram > s.config.Cache.RAMBytes {
		s.t.Fatalf("%d cells are booked and %d used; RAM holds %d bytes", s.cache.used, s.engine.used(), ram)
	}
}
