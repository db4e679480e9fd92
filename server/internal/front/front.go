// Package front serves the models of a catalog from a pool of worker processes.
package front

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"verbatim/internal/chat"
	"verbatim/internal/config"
	"verbatim/internal/machine"
	"verbatim/internal/serving"
	"verbatim/server/internal/budget"
	"verbatim/server/internal/catalog"
	"verbatim/server/internal/pool"
	"verbatim/server/internal/process"
)

// maxAttempts bounds how many workers in a row a request may find dead.
const maxAttempts = 4

// Front implements serving.Front.
type Front struct {
	command           *config.Command
	catalog           *catalog.Catalog
	pool              *pool.Pool
	ledger            ledger
	started, reviving atomic.Bool
}

// Start returns a front that must be closed. A model that is named alone is loaded first, so that a start which
// cannot serve it fails; all others load at their first use.
func Start(ctx context.Context, command *config.Command, offer *catalog.Catalog) (*Front, error) {
	f := &Front{command: command, catalog: offer}
	f.pool = pool.New(pool.Config{Spawn: f.spawn, Room: f.room, MaxLoaded: command.MaxLoaded, Cores: machine.Cores(), Log: f.log})
	if entries := offer.Known(); len(entries) == 1 && len(command.Folders) == 0 {
		if err := f.load(ctx, entries[0]); err != nil {
			f.Close()
			if failure, ok := errors.AsType[*pool.LoadError](err); ok {
				return nil, failure.Cause
			}
			return nil, err
		}
	}
	for _, entry := range offer.Known() {
		if fault := entry.Header().Fault; fault != nil {
			slog.Warn("a model cannot be loaded", "model", entry.Settings.Name, "cause", fault)
		}
	}
	f.started.Store(true)
	return f, nil
}

// log is silent during the start, which prints the banner or one line.
func (f *Front) log() *slog.Logger {
	if f.started.Load() {
		return slog.Default()
	}
	return slog.New(slog.DiscardHandler)
}

func (f *Front) room() budget.Room {
	room := budget.Room{Budget: f.command.MemoryMiB << 20, Strict: f.command.MemoryMiB > 0}
	if free, known := machine.FreeMemory(); known && !room.Strict {
		room.Budget = budget.Default(free)
	}
	const usualMost = 4 // of a large folder, few are loaded at once
	room.Sharers = min(len(f.catalog.Known()), cmp.Or(f.command.MaxLoaded, usualMost))
	return room
}

func (f *Front) spawn(settings config.Model, room budget.Room, report func(pool.Event)) pool.Worker {
	order := process.Order{Version: f.command.Version, Settings: settings, Room: room, Verbose: f.command.Verbose}
	return process.Start(order, func(worker *process.Process, event pool.Event) {
		f.ledger.note(worker, event)
		report(event)
	})
}

// Abort ends all requests, present and future, with an error.
func (f *Front) Abort() { f.pool.Abort() }

// Close is Abort, and waits until every worker has saved its cache and exited.
func (f *Front) Close() { f.pool.Close() }

// List implements serving.Directory.
func (f *Front) List() []serving.Model { return f.describe(f.catalog.List()...) }

// Find implements serving.Directory.
func (f *Front) Find(name string, need serving.Need) (serving.Model, error) {
	entry, err := f.catalog.Find(name, need)
	if err != nil {
		return serving.Model{}, err
	}
	return f.describe(entry)[0], nil
}

func (f *Front) statuses(entries []*catalog.Entry) []pool.Status {
	keys := make([]string, len(entries))
	for i, entry := range entries {
		keys[i] = entry.Key
	}
	return f.pool.Status(keys...)
}

func (f *Front) describe(entries ...*catalog.Entry) []serving.Model {
	described := make([]serving.Model, len(entries))
	for i, status := range f.statuses(entries) {
		entry := entries[i]
		header := entry.Header()
		model := serving.Model{
			Key: entry.Key, Name: entry.Settings.Name, Info: header.Info, Fault: header.Fault, Modified: header.Modified,
			Status: statusOf(header, status), Loaded: status.Loaded, Expires: status.Expires,
		}
		if model.ContextSize == 0 && header.Info != nil {
			model.ContextSize = budget.Context(header.Info, entry.Settings.ContextSize)
			model.Sees = entry.Settings.Projector.File(header.Info) != ""
		}
		described[i] = model
	}
	return described
}

func statusOf(header catalog.Header, status pool.Status) serving.Status {
	if header.Fault != nil && status.Status == serving.Unloaded {
		return serving.Failed
	}
	return status.Status
}

func (f *Front) entryOf(model serving.Model) (*catalog.Entry, error) {
	entries := f.catalog.Known()
	if i := slices.IndexFunc(entries, func(e *catalog.Entry) bool { return e.Key == model.Key }); i >= 0 {
		return entries[i], nil
	}
	return nil, &chat.Error{Kind: chat.Unavailable, Message: "The model " + model.Name + " has just changed on disk; try again"}
}

// Features implements serving.Directory.
func (f *Front) Features(model serving.Model) (chat.Features, error) {
	entry, err := f.entryOf(model)
	if err != nil {
		return chat.Features{}, err
	}
	return entry.Features()
}

// Unload implements serving.Directory.
func (f *Front) Unload(ctx context.Context, model serving.Model) error {
	gone := f.pool.Unload(model.Key)
	if gone == nil {
		return nil
	}
	select {
	case <-gone:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Forward implements serving.Front. A request that no worker has received is sent again, and no other is.
func (f *Front) Forward(ctx context.Context, model serving.Model, call *serving.Call) (*serving.Answer, error) {
	entry, err := f.entryOf(model)
	if err != nil {
		return nil, err
	}
	if len(f.catalog.Known()) > 1 {
		chat.ReportIn(ctx).Model = model.Name
	}
	for range maxAttempts {
		ticket, err := f.acquire(ctx, entry, call)
		if err != nil {
			return nil, err
		}
		release := func(served bool) { f.pool.Release(ticket, served) }
		answer, err := ticket.Worker.(*process.Process).Send(ctx, call, release)
		if err == nil {
			return answer, nil
		}
		release(false)
		if !errors.Is(err, process.ErrNotReceived) {
			return nil, err
		}
	}
	return nil, &chat.Error{Kind: chat.Internal, Message: "The process of the model " + model.Name + " dies each time that it is started; the server's log has the details"}
}

// acquire waits until a model is ready, and returns a ticket that must be released.
func (f *Front) acquire(ctx context.Context, entry *catalog.Entry, call *serving.Call) (*pool.Ticket, error) {
	header := entry.Header()
	running := entry.Settings.Parallel
	if !serving.Generator.MetBy(header.Info) {
		running = 1
	}
	model := pool.Model{Key: entry.Key, Settings: entry.Settings, Capacity: running + entry.Settings.MaxQueue, Fault: header.Fault}
	ticket := f.pool.Request(model, call.Stay)
	silence := time.NewTicker(entry.Settings.KeepAlive)
	defer silence.Stop()
	var err error
	for err == nil {
		select {
		case <-ticket.Done:
			return ticket, ticket.Err
		case <-silence.C:
			err = call.OnSilence()
		case <-ctx.Done():
			err = ctx.Err()
		}
	}
	f.pool.Release(ticket, false)
	return nil, err
}

func (f *Front) load(ctx context.Context, entry *catalog.Entry) error {
	ticket, err := f.acquire(ctx, entry, &serving.Call{OnSilence: func() error { return nil }})
	if err == nil {
		f.pool.Release(ticket, false)
	}
	return err
}
