package main

import (
	"io"
	"strings"
	"testing"
	"testing/iotest"
	"time"
)

const (
	textEvent   = `data: {"choices":[{"delta":{"content":"é"},"finish_reason":null}]}` + "\n\n"
	finishEvent = `data: {"choices":[{"delta":{"content":""},"finish_reason":"length"}]}` + "\n\n"
	usageEvent  = `data: {"choices":[],"usage":{"prompt_tokens":9,"completion_tokens":3}}` + "\n\n"
)

func TestReadStreamStampsOnlyText(t *testing.T) {
	stream := `data: {"choices":[{"delta":{"role":"assistant","content":null}}],"usage":null,"error":null}` + "\n\n: keep-alive\n\n" +
		`data:{"choices":[{"delta":{"reasoning_content":"hm"}}]}` + "\r\n\r\n" + textEvent + finishEvent +
		`data: {"choices":[],"usage":{"prompt_tokens":9,"completion_tokens":3,"prompt_tokens_details":{"cached_tokens":0}}}` +
		"\n\ndata: [DONE]\n\n"
	r, err := readStream(iotest.OneByteReader(strings.NewReader(stream)), time.Now)
	if err != nil {
		t.Fatal(err)
	}
	if r.text != "hmé" || len(r.arrivals) != 2 || r.Prompt != 9 || r.Written != 3 || r.Details.Cached == nil {
		t.Errorf("got %+v", r)
	}
}

func TestReadStreamLeavesUnreportedCacheUnknown(t *testing.T) {
	r, err := readStream(strings.NewReader(textEvent+finishEvent+usageEvent), time.Now)
	if err != nil || r.Details.Cached != nil {
		t.Errorf("got %+v, %v", r, err)
	}
}

func TestReadStreamRefusesBrokenStreams(t *testing.T) {
	for want, body := range map[string]io.Reader{
		"no finish_reason": strings.NewReader(textEvent + usageEvent),
		"no text":          strings.NewReader(finishEvent + usageEvent),
		"no usage":         strings.NewReader(textEvent + finishEvent),
		"bad chunk":        strings.NewReader(textEvent + "data: {\n\n"),
		"shutting down":    strings.NewReader(textEvent + `data: {"error":{"message":"shutting down"}}` + "\n\n"),
		"unexpected EOF":   io.MultiReader(strings.NewReader(textEvent), iotest.ErrReader(io.ErrUnexpectedEOF)),
	} {
		if _, err := readStream(body, time.Now); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}
