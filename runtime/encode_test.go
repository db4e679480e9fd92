package runtime

import (
	"errors"
	"math"
	"slices"
	"strings"
	"testing"

	"verbatim/internal/vision"
)

func showing(picture *vision.Picture, before, after []Token) Request {
	request := ask(3, before, picture.Tokens, after)
	request.Pictures = []*vision.Picture{picture}
	return request
}

func TestAPictureIsEncodedOnceAndReadOnceForEachPlace(t *testing.T) {
	b := endlessBench(t, cpuShape)
	picture, other := b.engine.newPicture(1, 3, false), b.engine.newPicture(7, 3, false)
	start := text(1, 40)
	for _, c := range []struct {
		name    string
		request Request
		cached  int
		encoded int64
	}{
		{"at first", showing(picture, start, []Token{1, 1}), 0, 1},
		{"with another question", showing(picture, start, []Token{2, 2}), len(start) + len(picture.Tokens), 1},
		{"after other text", showing(picture, []Token{start[0] ^ 1}, []Token{1, 1}), 0, 1},
		{"another picture", showing(other, start, []Token{1, 1}), len(start) + 1, 2},
		{"the first again, whose encoding is gone", showing(picture, start, []Token{3, 3}), len(start) + len(picture.Tokens), 2},
	} {
		client := b.submit(c.request)
		b.finish(client)
		if cached, encoded := client.outputs[0][0].Cached, b.Stats().Encoded; cached != c.cached || encoded != c.encoded {
			t.Errorf("%s: %d tokens were cached after %d encodings, want %d and %d", c.name, cached, encoded, c.cached, c.encoded)
		}
	}
}

// duringEncoding returns a picture that calls a function before each pause of its encoding.
func duringEncoding(picture *vision.Picture, act func()) *vision.Picture {
	return &vision.Picture{Layout: picture.Layout, Encode: func(pause func() bool) (vision.Encoding, error) {
		return picture.Encode(func() bool {
			act()
			return pause()
		})
	}}
}

func TestOtherStreamsMoveWhileAPictureIsEncoded(t *testing.T) {
	b := endlessBench(t, cpuShape)
	talker := b.submit(ask(1000, text(1, 10)))
	defer talker.Close()
	var lengths []int
	picture := duringEncoding(b.engine.newPicture(1, 1, false), func() {
		talker.read()
		lengths = append(lengths, len(talker.reply(0)))
	})
	b.finish(b.submit(showing(picture, text(2, 5), text(3, 5))))
	if moves := len(slices.Compact(lengths)) - 1; moves < encodingOperations/10 {
		t.Errorf("the other stream moved %d times in %d operations", moves, encodingOperations)
	}
}

func TestAHangUpStopsTheEncoding(t *testing.T) {
	b := endlessBench(t, cpuShape)
	var asker *client
	operations := 0
	picture := duringEncoding(b.engine.newPicture(1, 1, false), func() {
		operations++
		if operations == 1 {
			asker.Close()
		}
	})
	asker = b.submit(showing(picture, text(2, 5), text(3, 5)))
	for b.advance() {
	}
	if stats := b.Stats(); operations == 0 || operations > encodingOperations/4 || stats.Encoded+int64(stats.Running) > 0 {
		t.Errorf("%d operations ran: %+v", operations, stats)
	}
}

func TestAFailedEncodingFailsOnlyItsRequest(t *testing.T) {
	for cause, encode := range map[string]func(func() bool) (vision.Encoding, error){
		"no memory": func(func() bool) (vision.Encoding, error) { return nil, errors.New("no memory") },
		"finite":    func(func() bool) (vision.Encoding, error) { return vision.Encoding{{float32(math.NaN())}}, nil },
	} {
		b := endlessBench(t, cpuShape)
		picture := b.engine.newPicture(1, 1, false)
		asker := b.submit(showing(&vision.Picture{Layout: picture.Layout, Encode: encode}, text(2, 5), text(3, 5)))
		talker := b.submit(ask(20, text(1, 10)))
		b.finish(asker, talker)
		if err := asker.outputs[0][0].Err; err == nil || !strings.Contains(err.Error(), cause) || len(talker.reply(0)) != 20 {
			t.Errorf("got the error %v, and %d tokens beside it", err, len(talker.reply(0)))
		}
		again := b.submit(showing(picture, text(2, 5), text(3, 5)))
		b.finish(again)
		if len(again.reply(0)) != 3 {
			t.Errorf("the failure was kept: %+v", again.outputs)
		}
	}
}

func TestAPromptMustFitItsPictures(t *testing.T) {
	b := endlessBench(t, cpuShape)
	picture := b.engine.newPicture(1, 2, false)
	lacking, endless := showing(picture, nil, text(1, 3)), showing(picture, nil, nil)
	lacking.Pictures = append(lacking.Pictures, picture)
	for _, request := range []Request{lacking, endless} {
		if _, err := b.Submit(request); err == nil {
			t.Errorf("%v was accepted", request.Prompt)
		}
	}
}
