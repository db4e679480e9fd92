// Package worker is the process that holds one model for a front. Package process has the other side.
package worker

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"sync"
	"syscall"

	"verbatim/internal/machine"
	"verbatim/runtime/llama"
	"verbatim/server/internal/budget"
	"verbatim/server/internal/loader"
	"verbatim/server/internal/process"
)

// Run serves the order on standard input, until the front says to stop or is gone. The process must then exit:
// the model is not freed, and may still be loading.
func Run(version string) error {
	// Ctrl-C and service managers signal the whole group, but the front decides when replies have been drained.
	signal.Ignore(os.Interrupt, syscall.SIGTERM, syscall.SIGPIPE)
	machine.NameProcess(filepath.Base(os.Args[0]))
	machine.WakeGently()
	syscall.CloseOnExec(process.NoticeFile)
	input := json.NewDecoder(os.Stdin)
	var order process.Order
	if err := input.Decode(&order); err != nil {
		return fmt.Errorf("only the server itself can start a worker: %w", err)
	}
	setUpLog(order)
	w := &worker{order: order, notices: os.NewFile(process.NoticeFile, "notices"), finished: make(chan bool)}
	if err := checkBuild(version, order.Version); err != nil {
		w.refuse(err)
		return nil
	}
	go w.readControls(input)
	go func() {
		if order.Question != nil {
			w.answer(*order.Question)
		} else {
			w.refuse(w.serve())
		}
		w.finished <- false
	}()
	if frontIsGone := <-w.finished; frontIsGone && order.Socket != "" {
		_ = os.Remove(order.Socket)
		_ = os.Remove(filepath.Dir(order.Socket))
	}
	return nil
}

// checkBuild refuses to be an added engine that is out of date: it would misread the front, or its own llama.cpp.
func checkBuild(version, frontVersion string) error {
	if version != frontVersion {
		return fmt.Errorf("the added engine is of version %s, and the server of %s; run `make engine` and restart", version, frontVersion)
	}
	program, _ := os.Executable()
	builtWith, _ := os.ReadFile(filepath.Join(filepath.Dir(program), "built-with")) // only make engine writes it
	// The library's path, which comes before its hash, changes when the engine is installed.
	_, build, _ := strings.Cut(llama.Version(), "(SHA-256")
	if len(builtWith) > 0 && !strings.Contains(string(builtWith), build) {
		return errors.New("the added engine's llama.cpp has changed since it was added; run `make engine`")
	}
	return nil
}

func setUpLog(order process.Order) {
	level := slog.LevelInfo
	if order.Verbose {
		level = slog.LevelDebug
	}
	slog.SetDefault(slog.New(slog.NewTextHandler(os.Stdout, &slog.HandlerOptions{Level: level})).With("model", order.Settings.Name))
}

type worker struct {
	order   process.Order
	notices io.Writer
	// finished ends the worker at the first value, which tells whether the front is gone and cannot clean up.
	finished chan bool

	mu      sync.Mutex
	control process.Control
	model   *loader.Model // nil until it is ready
}

func (w *worker) notify(notice process.Notice) {
	_ = json.NewEncoder(w.notices).Encode(notice) // if the front is gone, readControls finds out
}

// readControls reads on during a stop, so that a worker which is saving its cache does not outlive the front.
func (w *worker) readControls(input *json.Decoder) {
	stop := sync.OnceFunc(func() { go w.stop() })
	for {
		var control process.Control
		if input.Decode(&control) != nil {
			w.finished <- true
			return
		}
		w.apply(func() { w.control = control })
		if control.Stop {
			stop()
		}
	}
}

// apply makes a change, and then brings the model in line with the latest control.
func (w *worker) apply(change func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	change()
	if w.model == nil {
		return
	}
	w.model.LimitThreads(w.control.Threads)
	if w.control.Abort {
		w.model.Service.Abort()
	}
}

func (w *worker) stop() {
	w.mu.Lock()
	model := w.model
	w.mu.Unlock()
	if model != nil {
		model.Stop()
		w.notify(process.Notice{Stopped: new(model.Service.Stats())})
	}
	w.finished <- false
}

func (w *worker) refuse(err error) {
	if errors.Is(err, budget.ErrNoRoom) {
		w.notify(process.Notice{NoRoom: true})
	} else {
		w.notify(process.Notice{Refusal: err.Error(), TooNew: errors.Is(err, llama.ErrTooNew)})
	}
}

func (w *worker) answer(question process.Question) {
	var text string
	var err error
	if question.Architecture != "" {
		err = llama.CheckArchitecture(question.Architecture)
	} else {
		text, err = loader.ListDevices(&w.order.Settings)
	}
	if err != nil {
		w.refuse(err)
		return
	}
	w.notify(process.Notice{Answer: &text})
}

// serve returns only with an error.
func (w *worker) serve() error {
	_ = os.Remove(w.order.Socket) // of an engine that has given way to this one
	listener, err := net.Listen("unix", w.order.Socket)
	if err != nil {
		return err
	}
	plan, err := loader.NewPlan(w.order.Settings, w.order.Room)
	if err != nil {
		return err
	}
	w.notify(process.Notice{Planned: new(plan.Usage())})
	model, err := plan.Load()
	if err != nil {
		return err
	}
	w.apply(func() { w.model = model })
	server := &http.Server{
		Handler:  newHandler(model.Service, w.order.Settings.ReasoningField),
		ErrorLog: slog.NewLogLogger(slog.Default().Handler(), slog.LevelWarn),
	}
	w.notify(process.Notice{Ready: &model.Loaded})
	failed := make(chan error)
	go func() { failed <- server.Serve(listener) }()
	for _, address := range plan.Remotes() {
		go func() { failed <- watchRemote(address) }()
	}
	return <-failed
}
