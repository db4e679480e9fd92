package catalog

import (
	"cmp"
	"os"
	"sync"
	"time"

	"verbatim/internal/chat"
	"verbatim/internal/config"
	"verbatim/models"
)

// Entry is one model on offer. It is safe for concurrent use.
type Entry struct {
	// Key changes with anything that a running worker would not know of, but for the content of its file.
	Key      string
	Settings config.Model
	// otherName is also taken for it: its reference on the hub, or its path in a folder.
	otherName string
	// refusal is why it cannot be served, whatever its file holds.
	refusal error

	mu       sync.Mutex
	readAt   time.Time
	size     int64 // of the file at that time
	header   Header
	features *chat.Features
}

// Header is what a model's file says.
type Header struct {
	// Info is the last that was readable, since a worker goes on serving a file that has been deleted.
	Info     *models.Info
	Fault    error
	Modified time.Time
}

// faultLifetime is how long an unchanged file is taken to keep its fault, which may lie in another of its parts.
const faultLifetime = time.Second

// Header reads the file again if it has changed.
func (e *Entry) Header() Header {
	e.mu.Lock()
	defer e.mu.Unlock()
	var size int64
	var modified time.Time
	if stat, err := os.Stat(e.Settings.Path); err == nil { // Inspect words the error
		size = stat.Size()
		modified = stat.ModTime()
	}
	unchanged := !e.readAt.IsZero() && size == e.size && modified.Equal(e.header.Modified)
	if unchanged && (e.header.Fault == nil || time.Since(e.readAt) < faultLifetime) {
		return e.header
	}
	info, err := models.Inspect(e.Settings.Path)
	e.readAt = time.Now()
	e.size = size
	e.header = Header{Info: cmp.Or(info, e.header.Info), Fault: cmp.Or(err, e.refusal), Modified: modified}
	e.features = nil
	return e.header
}
