package hub

import (
	"fmt"
	"io"
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"
)

// Meter shows how far a job has come: a bar on a terminal, and elsewhere a line for each tenth.
type Meter struct {
	out          io.Writer
	label        string
	total, tenth int64
	bar          *progressbar.ProgressBar
}

// NewMeter starts to show a job of total bytes. A small one gets a single line.
func NewMeter(out io.Writer, label string, total int64) *Meter {
	const small = 4 << 20
	m := &Meter{out: out, label: label, total: total}
	if file, ok := out.(*os.File); ok && total > small && term.IsTerminal(int(file.Fd())) {
		m.bar = progressbar.NewOptions64(total,
			progressbar.OptionSetWriter(out), progressbar.OptionSetDescription(label), progressbar.OptionSetWidth(20),
			progressbar.OptionShowBytes(true), progressbar.OptionShowCount(), progressbar.OptionThrottle(100*time.Millisecond))
		return m
	}
	if total > small {
		fmt.Fprintf(out, "%s (%d MB)\n", label, total/1e6)
	} else {
		fmt.Fprintln(out, label)
		m.total = 0
	}
	return m
}

// Set reports how many bytes are done.
func (m *Meter) Set(done int64) {
	if m.bar != nil {
		_ = m.bar.Set64(done) // a broken terminal must not stop the job
	} else if m.total > 0 && done*10/m.total > m.tenth {
		m.tenth = done * 10 / m.total
		fmt.Fprintf(m.out, "%s: %d%%\n", m.label, m.tenth*10)
	}
}

// Close ends the bar's line.
func (m *Meter) Close() {
	if m.bar != nil {
		fmt.Fprintln(m.out)
	}
}
