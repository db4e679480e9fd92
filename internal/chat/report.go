package chat

import (
	"cmp"
	"context"
	"fmt"
	"time"
)

// Report is what a request cost, for logs and metrics. It is filled in by the goroutine that reads the reply.
type Report struct {
	Usage
	Began, FirstToken, LastToken time.Time
	// Loading is how long it waited for its model.
	Loading time.Duration
	// Model is the server's name for the model, where it has several.
	Model string
	Err   *Error
}

// Cost is the part of a report that a worker sends to the front. Its times count from Began, and are zero if no
// token came.
type Cost struct {
	Usage
	FirstToken, LastToken time.Duration
	Err                   *Error
}

// Cost returns what Add takes in another process.
func (r *Report) Cost() Cost {
	cost := Cost{Usage: r.Usage}
	if !r.FirstToken.IsZero() {
		cost.FirstToken = r.FirstToken.Sub(r.Began)
		cost.LastToken = r.LastToken.Sub(r.Began)
	}
	if r.Err != nil { // a template's message may be of any length, and this travels in a trailer
		cost.Err = &Error{Kind: r.Err.Kind, Field: r.Err.Field, Message: fmt.Sprintf("%.2000s", r.Err.Message)}
	}
	return cost
}

// Add records a worker's part of a request.
func (r *Report) Add(cost Cost) {
	r.Usage = cost.Usage
	r.Err = cmp.Or(cost.Err, r.Err)
	if cost.FirstToken > 0 {
		r.FirstToken = r.Began.Add(cost.FirstToken)
		r.LastToken = r.Began.Add(cost.LastToken)
	}
}

type reportKey struct{}

// WithReport returns a context whose request is recorded in the report, which is new unless ctx has one.
func WithReport(ctx context.Context) (context.Context, *Report) {
	if report, ok := ctx.Value(reportKey{}).(*Report); ok {
		return ctx, report
	}
	report := &Report{Began: time.Now()}
	return context.WithValue(ctx, reportKey{}, report), report
}

// ReportIn returns the context's report, or else one that nobody reads.
func ReportIn(ctx context.Context) *Report {
	if report, ok := ctx.Value(reportKey{}).(*Report); ok {
		return report
	}
	return &Report{}
}

// NoteError records a failure in the context's report.
func NoteError(ctx context.Context, err *Error) { ReportIn(ctx).Err = err }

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
