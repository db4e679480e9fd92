package testmodel

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"verbatim/internal/gguf"
)

// ErrAmbiguous means that the weights cannot tell two places in a script apart. A model knows only its current
// token and the latest piece of several bytes that was new, so it cannot count repeats or follow long runs of
// single bytes and markers. Other cuts of the same text usually work.
var ErrAmbiguous = errors.New("ambiguous script")

// Reply is one thing that a scripted model can say.
type Reply struct {
	Trigger string   // text in the prompt that selects the reply; "" for the first reply, and only for it
	Pieces  []string // the bytes of each token, in order
	Endless bool     // repeat the last piece for ever instead of ending
}

// Script describes a model that answers with the last-listed reply whose trigger is in the prompt, at any
// ordinary temperature. Its prompts take one token for each byte, marker and trigger.
type Script struct {
	Replies    []Reply
	Template   string // ChatML if empty
	NoTemplate bool
	Markers    []string // control tokens
	End        string   // the end token; <|im_end|> if empty
	// Pre names the pre-tokenizer; gpt-2 if empty. Those that look whole words up, such as llama-bpe, find
	// pieces in the prompt, and the reply then starts from there.
	Pre string
	// ASCIIPrompts promises prompts with no byte above 127, which lets replies hold runs of such bytes as pieces.
	ASCIIPrompts bool
	AddBOS       bool
	Metadata     []gguf.Field // added, or replacing fields of the same key
}

// Write writes the model.
func (s Script) Write(path string) error {
	p, err := s.compile()
	if err != nil {
		return err
	}
	f := newFile("llama", "scripted")
	p.addWeights(f)
	p.vocabulary.describe(f, cmp.Or(s.Pre, "gpt-2"), s.end())
	f.set("tokenizer.ggml.add_bos_token", s.AddBOS)
	if !s.NoTemplate {
		f.set("tokenizer.chat_template", cmp.Or(s.Template, ChatML))
	}
	for _, field := range s.Metadata {
		f.set(field.Key, field.Value)
	}
	return f.write(path)
}

// TokenID returns the id of a byte, marker, trigger or piece, for Metadata or a logit bias. Adding replies
// changes no id. It panics if the model has no such token.
func (s Script) TokenID(text string) uint32 {
	id, exists := s.vocabulary().ids[text]
	if !exists {
		panic(fmt.Sprintf("testmodel: the script has no token %q", text))
	}
	return uint32(id)
}

func (s Script) end() string { return cmp.Or(s.End, endTurn) }

func (s Script) vocabulary() *vocabulary {
	v := newVocabulary(beginTurn, s.end())
	if s.Template == "" {
		v.add(endTurn, control)
	}
	for _, marker := range s.Markers {
		v.add(marker, control)
	}
	for _, reply := range s.Replies {
		if reply.Trigger != "" {
			v.add(reply.Trigger, userDefined)
		}
		for _, piece := range reply.Pieces {
			v.add(piece, normal)
		}
	}
	return v
}

// Saying returns the script with one more reply, which says text cut at random, through characters too.
// Markers stay whole, so set them first.
func (s Script) Saying(trigger, text string, seed uint64) (Script, error) {
	const attempts = 600
	random := rand.New(rand.NewPCG(seed, uint64(len(s.Replies))))
	var err error
	for attempt := range attempts {
		// Single bytes cause most ambiguity, so they get rarer.
		c := cutter{random: random, singleBytes: 0.25 / float64(1+attempt/4), taken: s.vocabulary()}
		longer := s
		longer.Replies = append(slices.Clip(s.Replies), Reply{Trigger: trigger, Pieces: c.cut(text)})
		_, err = longer.compile()
		if err == nil {
			return longer, nil
		}
		if !errors.Is(err, ErrAmbiguous) {
			break
		}
	}
	return s, fmt.Errorf("saying %.40q: %w", text, err)
}

// cutter cuts one text into pieces.
type cutter struct {
	random      *rand.Rand
	singleBytes float64     // the share of pieces that are one byte long
	taken       *vocabulary // grows by each piece
}

func (c cutter) cut(text string) []string {
	var markers, pieces []string
	for id, kind := range c.taken.kinds {
		if kind == control {
			markers = append(markers, c.taken.texts[id])
		}
	}
	for text != "" {
		at, marker := firstMarker(text, markers)
		pieces = append(pieces, c.cutPlain(text[:at])...)
		if marker != "" {
			pieces = append(pieces, marker)
		}
		text = text[at+len(marker):]
	}
	return pieces
}

// cutPlain lengthens a piece until it is new, since only a new one tells the model where it is.
func (c cutter) cutPlain(text string) []string {
	var pieces []string
	for text != "" {
		size := 1
		if c.random.Float64() >= c.singleBytes {
			size = min(2+c.random.IntN(4), len(text))
			for size < len(text) && c.taken.ids[text[:size]] != 0 {
				size++
			}
		}
		c.taken.add(text[:size], normal)
		pieces = append(pieces, text[:size])
		text = text[size:]
	}
	return pieces
}

// firstMarker returns the leftmost and then longest marker in text, or the text's end and "".
func firstMarker(text string, markers []string) (at int, marker string) {
	at = len(text)
	for _, m := range markers {
		if i := strings.Index(text, m); i >= 0 && (i < at || i == at && len(m) > len(marker)) {
			at, marker = i, m
		}
	}
	return at, marker
}
