// Package process starts a worker and talks to it. Requests go over HTTP on a Unix socket. All else is lines of
// JSON on two pipes: an Order and then Controls on the worker's standard input, and Notices on NoticeFile.
package process

import (
	"encoding/base64"
	"encoding/json"

	"verbatim/internal/config"
	"verbatim/internal/serving"
	"verbatim/runtime"
	"verbatim/server/internal/budget"
)

const (
	// NoticeFile is the worker's descriptor for notices. Standard output has its log, and what engines print.
	NoticeFile = 3
	// HandoffHeader carries a serving.Handoff to the worker.
	HandoffHeader = "Verbatim-Handoff"
	// CostTrailer carries a chat.Cost back.
	CostTrailer = "Verbatim-Cost"
	// StatsPath is the worker's route for its runtime.Stats.
	StatsPath = "/worker/stats"
)

// Order tells a new worker what to serve, or asks its engine a question.
type Order struct {
	Version  string    // of the front
	Question *Question `json:",omitempty"`
	Settings config.Model
	Room     budget.Room
	Socket   string // alone in a private folder, which is removed by whoever outlives the other
	Verbose  bool
}

// Question asks whether the engine knows an Architecture, or without one for the list of devices.
type Question struct{ Architecture string }

// Control is all that the front now wants of a worker, so only the latest matters. The end of the pipe means that
// the front is gone.
type Control struct {
	Threads     int // zero for no limit
	Abort, Stop bool
}

// Notice has one field set.
type Notice struct {
	Planned *serving.Usage  `json:",omitempty"`
	Ready   *serving.Loaded `json:",omitempty"`
	// The worker exits after each of these.
	NoRoom  bool           `json:",omitempty"`
	Refusal string         `json:",omitempty"`
	TooNew  bool           `json:",omitempty"` // goes with a Refusal
	Answer  *string        `json:",omitempty"`
	Stopped *runtime.Stats `json:",omitempty"`
}

// EncodeField returns a value as the text of an HTTP header.
func EncodeField(value any) string {
	text, _ := json.Marshal(value) // the protocol's types always encode
	return base64.StdEncoding.EncodeToString(text)
}

// DecodeField undoes EncodeField.
func DecodeField(field string, value any) error {
	text, err := base64.StdEncoding.DecodeString(field)
	if err != nil {
		return err
	}
	return json.Unmarshal(text, value)
}
