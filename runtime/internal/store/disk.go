package store

import (
	"errors"
	"log/slog"
	"os"
	"slices"
	"sync"
	"syscall"
	"time"
)

// disk is the state of the disk tier. The store's lock guards it, and is never held across I/O.
type disk struct {
	folder  folder
	log     *slog.Logger
	fetched func()
	workers sync.WaitGroup

	changed  *sync.Cond // there is work for the writer, or it has finished some
	obsolete []string   // files for the writer to delete
	writing  bool
	closed   bool
}

// fetch is the one read from disk that may be under way or unclaimed.
type fetch struct {
	entry    *Entry
	done     bool
	snapshot *Snapshot
}

func (s *Store) openDisk(log *slog.Logger, fetched func()) error {
	folder, err := openFolder(s.config)
	if err != nil {
		return err
	}
	s.disk = &disk{folder: folder, log: log, fetched: fetched, changed: sync.NewCond(&s.mu)}
	_, s.diskBytes = folder.shrink(s.config.DiskBytes)
	s.entries = folder.index(maxEntries)
	s.disk.workers.Go(s.writeAll)
	return nil
}

// writeAll is the writer goroutine. Its queue is the unwritten entries themselves.
func (s *Store) writeAll() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for {
		e := s.nextUnwritten()
		obsolete := s.disk.obsolete
		if e == nil && len(obsolete) == 0 {
			if s.disk.closed {
				return
			}
			s.disk.changed.Wait()
			continue
		}
		if e != nil && s.canWait(e) {
			alarm := time.AfterFunc(time.Until(e.due), s.disk.wakeWriter)
			s.disk.changed.Wait()
			alarm.Stop()
			continue
		}
		var snapshot *Snapshot
		if e != nil {
			snapshot = e.snapshot
		}
		s.disk.obsolete, s.disk.writing = nil, true
		s.mu.Unlock()
		file, kept, total := s.update(snapshot, obsolete)
		s.mu.Lock()
		s.diskBytes, s.disk.writing = total, false
		s.noteFiles(e, file, kept)
		s.disk.changed.Broadcast()
	}
}

// canWait reports whether writing an entry can be left for a time when it takes no core from the engine.
func (s *Store) canWait(e *Entry) bool {
	return s.busy.Load() && s.ramBytes <= s.ramBudget() && time.Now().Before(e.due)
}

// wakeWriter is for callers that do not hold the lock.
func (d *disk) wakeWriter() {
	d.changed.L.Lock()
	defer d.changed.L.Unlock()
	d.changed.Broadcast()
}

// nextUnwritten returns the entry that has waited longest, or nil.
func (s *Store) nextUnwritten() (next *Entry) {
	for _, e := range s.entries {
		if e.unwritten && (next == nil || e.due.Before(next.due)) {
			next = e
		}
	}
	return next
}

// update deletes files and writes a snapshot, if there is one, after making room for it. Kept are the other files
// that are still there.
func (s *Store) update(snapshot *Snapshot, obsolete []string) (file string, kept map[string]bool, total int64) {
	for _, path := range obsolete {
		_ = os.Remove(path) // what stays is evicted in its turn
	}
	var size int64
	if snapshot != nil {
		size = fileSize(snapshot)
	}
	if size > s.config.DiskBytes {
		snapshot, size = nil, 0
	}
	kept, total = s.disk.folder.shrink(s.config.DiskBytes - size)
	if snapshot == nil {
		return "", kept, total
	}
	file, err := s.disk.folder.write(snapshot, s.yield)
	if isFull := errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT); isFull && total >= size {
		kept, total = s.disk.folder.shrink(total - size)
		file, err = s.disk.folder.write(snapshot, s.yield)
	}
	if err != nil {
		s.disk.log.Warn("a cached prompt could not be written to disk", "error", err)
		return "", kept, total
	}
	return file, kept, total + size
}

// yield follows each chunk that the writer handles. The engine's threads wait for the slowest of them, so a
// writer that kept one core busy would halve the speed of every stream.
func (s *Store) yield() {
	if s.busy.Load() {
		time.Sleep(20 * time.Millisecond)
	}
}

func (s *Store) noteFiles(written *Entry, file string, kept map[string]bool) {
	for _, e := range slices.Clone(s.entries) {
		if e.file != "" && !kept[e.file] {
			e.file = ""
			if e.snapshot == nil {
				s.remove(e)
			}
		}
	}
	if written == nil {
		return
	}
	written.file, written.unwritten = file, false
	if !slices.Contains(s.entries, written) { // it was replaced meanwhile
		s.remove(written)
	}
	s.shrinkRAM()
}

func (s *Store) fetchFromDisk(e *Entry) *Snapshot {
	switch f := s.fetch; {
	case f != nil && !f.done:
		return nil
	case f != nil && f.entry == e && f.snapshot != nil:
		s.fetch = nil
		return f.snapshot
	}
	f := &fetch{entry: e}
	file := e.file
	s.fetch = f
	s.disk.workers.Go(func() {
		snapshot, err := s.disk.folder.read(file, &e.Prefix)
		s.mu.Lock()
		f.snapshot, f.done = snapshot, true
		if err != nil {
			s.remove(e)
		}
		s.mu.Unlock()
		if err != nil {
			s.disk.log.Warn("a cached prompt could not be read from disk, and is dropped", "error", err)
		}
		s.disk.fetched()
	})
	return nil
}

// CancelFetch frees a snapshot that was read for a sequence that no longer waits.
func (s *Store) CancelFetch() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.fetch != nil && s.fetch.done {
		s.fetch = nil
	}
}

// Flush waits until the disk has all that it will get. It is for shutting down.
func (s *Store) Flush() {
	s.SetBusy(false)
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.disk != nil && (s.disk.writing || s.nextUnwritten() != nil) {
		s.disk.changed.Wait()
	}
}

// Close waits until all reads and writes are over.
func (s *Store) Close() {
	if s.disk == nil {
		return
	}
	s.busy.Store(false)
	s.mu.Lock()
	s.disk.closed = true
	s.disk.changed.Broadcast()
	s.mu.Unlock()
	s.disk.workers.Wait()
}
