// Package store keeps the sequences that have left the KV pool, in RAM and on disk. Whatever goes wrong here
// costs a cache miss and nothing else.
package store

import (
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// maxEntries bounds the index, which every admission searches.
	maxEntries = 1024
	// maxUnwritten is how far RAM may exceed its budget with snapshots that wait for the disk. Beyond that,
	// all but the newest are dropped.
	maxUnwritten = 512 << 20
	// patience is how long a snapshot waits for the engine to rest before it is written all the same.
	patience = 30 * time.Second
)

// Config sizes the tiers.
type Config struct {
	RAMBytes int64
	// Dir is the disk tier's folder, or empty for none. DiskBytes bounds all cache files in it, of any model.
	Dir       string
	DiskBytes int64
	// Key names the model, engine and cache settings. Files with another key are never read.
	Key string
	// FormerKey, unless empty, is what an earlier release called the same. Its files are read too.
	FormerKey string
	// TokenBytes is about the size of one token's state.
	TokenBytes int64
}

// Tier is where a prefix was found.
type Tier int

// The tiers.
const (
	Pool Tier = iota
	RAM
	Disk
)

// Entry is a stored sequence. Its Prefix never changes, and its checkpoints have only their lengths.
type Entry struct {
	Prefix
	snapshot  *Snapshot // nil if it is only on disk
	file      string    // empty if it is only in RAM
	unwritten bool      // it waits for the disk, or is being written
	due       time.Time // when it stops waiting for the engine to rest
}

// Store is used by the decoding goroutine, and never makes it wait for the disk. Only Usage may be called by others.
type Store struct {
	config  Config
	rewinds bool
	disk    *disk // nil without a folder
	busy    atomic.Bool

	mu        sync.Mutex
	entries   []*Entry // least recently used first
	ramBytes  int64
	reserved  int64 // of the RAM budget, for what the pool holds
	diskBytes int64
	fetch     *fetch
}

// Open indexes the files in the folder, if there is one. Rewinds tells whether the model can resume from any
// prefix of a sequence. Fetched is called, on another goroutine, when a Fetch that had to wait can be repeated.
func Open(config Config, rewinds bool, log *slog.Logger, fetched func()) (*Store, error) {
	s := &Store{config: config, rewinds: rewinds}
	if config.Dir == "" {
		return s, nil
	}
	return s, s.openDisk(log, fetched)
}

// Fits estimates whether a sequence of so many tokens can be stored, before the cost of saving it.
func (s *Store) Fits(tokens int) bool {
	size := max(1, int64(tokens)*s.config.TokenBytes)
	return size <= s.config.RAMBytes || s.disk != nil && size <= s.config.DiskBytes
}

// Find returns the entry that supplies the longest start of wanted, and that length. It returns nil if none does.
func (s *Store) Find(wanted []int32) (best *Entry, length int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, e := range s.entries {
		n := e.Reusable(wanted, s.rewinds)
		if n > length || n == length && n > 0 && len(e.Tokens) < len(best.Tokens) {
			best, length = e, n
		}
	}
	return best, length
}

// Holds reports whether an entry supplies all of tokens, and counts that as a use of it.
func (s *Store) Holds(tokens []int32) bool {
	e, length := s.Find(tokens)
	if e == nil || length < len(tokens) {
		return false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.touch(e)
	return true
}

// Reserve takes so many bytes off the RAM budget, in place of the last call's.
func (s *Store) Reserve(bytes int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.reserved = bytes
	s.shrinkRAM()
}

func (s *Store) ramBudget() int64 { return max(0, s.config.RAMBytes-s.reserved) }

// Put stores a snapshot in place of the earlier turns of its conversation. One that is too large for every tier
// changes nothing, and Put returns false.
func (s *Store) Put(snapshot *Snapshot) bool {
	e := &Entry{Prefix: snapshot.Prefix, snapshot: snapshot, unwritten: s.disk != nil && snapshot.size() <= s.config.DiskBytes}
	e.Checkpoints = nil
	e.due = time.Now().Add(patience)
	for _, c := range snapshot.Checkpoints {
		e.Checkpoints = append(e.Checkpoints, Checkpoint{Length: c.Length})
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if !e.unwritten && snapshot.size() > s.ramBudget() {
		return false
	}
	for _, old := range slices.Clone(s.entries) {
		if old.ContinuedBy(CommonLength(old.Tokens, e.Tokens)) {
			s.remove(old)
		}
	}
	if len(s.entries) >= maxEntries {
		s.remove(s.entries[0])
	}
	s.entries = append(s.entries, e)
	s.ramBytes += snapshot.size()
	s.shrinkRAM()
	if s.disk != nil {
		s.disk.changed.Broadcast()
	}
	return true
}

// Fetch returns an entry's snapshot. If that is on disk it starts reading and returns nil; an entry that turns
// out to be damaged is no longer found. Consume tells that the copy in RAM will not be needed again.
func (s *Store) Fetch(e *Entry, consume bool) (*Snapshot, Tier) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.touch(e)
	snapshot := e.snapshot
	if snapshot == nil {
		return s.fetchFromDisk(e), Disk
	}
	if consume && !e.unwritten {
		s.dropFromRAM(e)
	}
	return snapshot, RAM
}

// Remove forgets an entry, and deletes its file.
func (s *Store) Remove(e *Entry) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.remove(e)
}

// SetBusy tells whether the engine is decoding, which puts off the writing of files, and slows it down.
func (s *Store) SetBusy(busy bool) {
	if wasBusy := s.busy.Swap(busy); wasBusy && !busy && s.disk != nil {
		s.disk.wakeWriter()
	}
}

// Usage returns the bytes in RAM and on disk.
func (s *Store) Usage() (ram, disk int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.ramBytes, s.diskBytes
}

func (s *Store) touch(e *Entry) {
	if at := slices.Index(s.entries, e); at >= 0 {
		s.entries = append(slices.Delete(s.entries, at, at+1), e)
	}
}

// shrinkRAM drops the least recently used snapshots until the rest fit. One that exceeds the whole budget is only
// on its way to the disk, and nothing makes room for it.
func (s *Store) shrinkRAM() {
	budget := s.ramBudget()
	if s.ramBytes <= budget {
		return
	}
	entries := slices.DeleteFunc(slices.Clone(s.entries), func(e *Entry) bool { return e.snapshot == nil })
	var staying int64
	for _, e := range entries {
		if size := e.snapshot.size(); size <= budget {
			staying += size
		}
	}
	for i, e := range entries {
		size := e.snapshot.size()
		mayWait := e.unwritten && (s.ramBytes-budget <= maxUnwritten || i == len(entries)-1)
		switch {
		case mayWait:
		case size > budget:
			s.dropFromRAM(e)
		case staying > budget:
			s.dropFromRAM(e)
			staying -= size
		}
	}
}

func (s *Store) dropFromRAM(e *Entry) {
	if e.snapshot != nil {
		s.ramBytes -= e.snapshot.size()
		e.snapshot, e.unwritten = nil, false
	}
	if e.file == "" {
		s.entries = slices.DeleteFunc(s.entries, func(other *Entry) bool { return other == e })
	}
}

func (s *Store) remove(e *Entry) {
	if e.file != "" {
		s.disk.obsolete = append(s.disk.obsolete, e.file)
		e.file = ""
		s.disk.changed.Broadcast()
	}
	s.dropFromRAM(e)
}
