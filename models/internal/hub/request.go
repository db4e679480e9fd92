package hub

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"time"
)

// request makes one attempt, for a range of bytes such as "0-", or "" for all. The response's status is below 400, or is 416;
// reading its body fails with a transientError, also when the hub stalls.
func (c *Client) request(ctx context.Context, method, path string, byteRange string) (*http.Response, error) {
	if c.Offline {
		return nil, fmt.Errorf("%w: it is not in the cache, and HF_HUB_OFFLINE is set", ErrUnavailable)
	}
	address := *c.Endpoint
	address.Path += "/" + path
	ctx, cancel := context.WithCancelCause(ctx)
	body := &watchedBody{ctx: ctx, cancel: cancel, stall: c.Stall}
	body.timer = time.AfterFunc(c.Stall, func() { cancel(fmt.Errorf("nothing arrived for %v", c.Stall)) })

	request, err := http.NewRequestWithContext(ctx, method, address.String(), nil)
	if err != nil {
		body.stop()
		return nil, err
	}
	request.Header.Set("User-Agent", "verbatim")
	request.Header.Set("Accept-Encoding", "identity") // sizes and ranges count the file's own bytes
	if c.Token != "" {
		request.Header.Set("Authorization", "Bearer "+c.Token)
	}
	if byteRange != "" {
		request.Header.Set("Range", "bytes="+byteRange)
	}
	response, err := (&http.Client{CheckRedirect: c.checkRedirect}).Do(request)
	if err != nil {
		defer body.stop()
		return nil, body.explain(err)
	}
	body.ReadCloser, response.Body = response.Body, body
	if err := c.checkStatus(response); err != nil {
		response.Body.Close()
		return nil, err
	}
	return response, nil
}

func (c *Client) checkRedirect(next *http.Request, via []*http.Request) error {
	if next.Method == http.MethodHead && next.Response.Header.Get("X-Linked-Size") != "" {
		return http.ErrUseLastResponse // the hub has described the file, which its storage would not
	}
	if len(via) >= 10 {
		return errors.New("too many redirects")
	}
	// net/http alone would pass the token to subdomains and other ports.
	if next.URL.Scheme != c.Endpoint.Scheme || next.URL.Host != c.Endpoint.Host {
		next.Header.Del("Authorization")
	}
	return nil
}

func (c *Client) checkStatus(response *http.Response) error {
	code := response.StatusCode
	if code < http.StatusBadRequest || code == http.StatusRequestedRangeNotSatisfiable {
		return nil
	}
	answer := fmt.Sprintf("%s answered %d %s", response.Request.URL.Host, code, http.StatusText(code))
	if message := response.Header.Get("X-Error-Message"); message != "" {
		answer += fmt.Sprintf(" (%.200q)", message)
	}
	switch {
	case code >= http.StatusInternalServerError, code == http.StatusTooManyRequests, code == http.StatusRequestTimeout:
		return &transientError{error: errors.New(answer), wait: waitAskedFor(response)}
	case c.Token == "":
		return fmt.Errorf("%w: %s: check the name, and set HF_TOKEN for a private or gated model", ErrUnavailable, answer)
	default:
		return fmt.Errorf("%w: %s: check the name, and that your token has access", ErrUnavailable, answer)
	}
}

// rateLimitReset finds the seconds in a header such as `RateLimit: "api";r=0;t=55`.
var rateLimitReset = regexp.MustCompile(`;\s*t\s*=\s*(\d+)`)

func waitAskedFor(response *http.Response) time.Duration {
	text := response.Header.Get("Retry-After")
	// Every answer has the RateLimit header, but only a 429 is about it.
	if reset := rateLimitReset.FindStringSubmatch(response.Header.Get("RateLimit")); reset != nil && response.StatusCode == http.StatusTooManyRequests {
		text = reset[1]
	}
	seconds, _ := strconv.ParseInt(text, 10, 32)
	return time.Duration(seconds) * time.Second
}

// watchedBody cancels its request when no bytes arrive in time.
type watchedBody struct {
	io.ReadCloser
	ctx    context.Context
	cancel context.CancelCauseFunc
	timer  *time.Timer
	stall  time.Duration
}

func (b *watchedBody) Read(p []byte) (int, error) {
	b.timer.Reset(b.stall)
	n, err := b.ReadCloser.Read(p)
	b.timer.Stop() // a slow disk is no fault of the hub's
	if err != nil && !errors.Is(err, io.EOF) {
		err = b.explain(err)
	}
	return n, err
}

func (b *watchedBody) Close() error {
	defer b.stop()
	return b.ReadCloser.Close()
}

func (b *watchedBody) stop() {
	b.timer.Stop()
	b.cancel(nil)
}

func (b *watchedBody) explain(err error) error {
	if urlErr, ok := errors.AsType[*url.Error](err); ok {
		err = urlErr.Err // the address may be a signed one, which does not belong in a log
	}
	opErr, ok := errors.AsType[*net.OpError](err)
	return &transientError{error: cmp.Or(context.Cause(b.ctx), err), unreachable: ok && opErr.Op == "dial"}
}
