package chat

import (
	"context"
	"time"
)

// Report is what a request cost, for logs and metrics. It is filled in by the goroutine that reads the reply.
type Report struct {
	Usage
	Began, FirstToken, LastToken time.Time
	Err                          *Error
}

type reportKey struct{}

// WithReport returns a context whose request is recorded in the report.
func WithReport(ctx context.Context) (context.Context, *Report) {
	report := &Report{Began: time.Now()}
	return context.WithValue(ctx, reportKey{}, report), report
}

func reportIn(ctx context.Context) *Report {
	if report, ok := ctx.Value(reportKey{}).(*Report); ok {
		return report
	}
	return &Report{}
}

// NoteError records a failure in the context's report.
func NoteError(ctx context.Context, err *Error) { reportIn(ctx).Err = err }

func (r *Report) noteToken() {
	r.LastToken = time.Now()
	if r.FirstToken.IsZero() {
		r.FirstToken = r.LastToken
	}
}

// Wait is the time until the first token, queueing included, or zero if none came.
func (r *Report) Wait() time.Duration {
	if r.FirstToken.IsZero() {
		return 0
	}
	return r.FirstToken.Sub(r.Began)
}

// PrefillRate is the uncached prompt tokens per second of Wait.
func (r *Report) PrefillRate() float64 { return rate(r.Prompt-r.Cached, r.Wait()) }

// DecodeRate is the tokens per second after the first.
func (r *Report) DecodeRate() float64 { return rate(r.Completion-1, r.LastToken.Sub(r.FirstToken)) }

func rate(tokens int, took time.Duration) float64 {
	if took <= 0 {
		return 0
	}
	return float64(tokens) / took.Seconds()
}
