package hub

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// blob is a file's content, as the hub describes it.
type blob struct {
	name, address, checksum string
	size                    int64
}

// Download makes sure that the cache holds the whole of one of the snapshot's files, and returns its path.
func (s *Snapshot) Download(ctx context.Context, name string) (string, error) {
	if !slices.Contains(s.Files, name) {
		return "", fmt.Errorf("the repository has no file %q", name)
	}
	if err := s.download(ctx, name); err != nil {
		return "", fmt.Errorf("%s: %w", name, err)
	}
	return s.Path(name), nil
}

// Start returns up to so many of a file's first bytes, and keeps nothing.
func (s *Snapshot) Start(ctx context.Context, name string, size int64) (start []byte, err error) {
	client := s.repo.client
	err = client.retry(ctx, func() error {
		response, err := client.request(ctx, http.MethodGet, s.address(name), fmt.Sprintf("0-%d", size-1))
		if err != nil {
			return err
		}
		defer response.Body.Close()
		start, err = io.ReadAll(io.LimitReader(response.Body, size))
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return start, nil
}

func (s *Snapshot) address(name string) string {
	return s.repo.id + "/resolve/" + s.commit + "/" + name
}

func (s *Snapshot) download(ctx context.Context, name string) error {
	r := s.repo
	b, err := r.client.describe(ctx, name, s.address(name))
	if err != nil {
		return err
	}
	unlock, err := Lock(ctx, filepath.Join(r.client.Cache, ".locks", r.folder, b.checksum+".lock"), r.client.Progress)
	if err != nil {
		return err
	}
	defer unlock()
	if path := s.Path(name); !hasSize(path, b.size) {
		stored := r.path("blobs", b.checksum)
		if !hasSize(stored, b.size) {
			if err := r.client.store(ctx, b, stored); err != nil {
				return err
			}
		}
		if err := link(stored, path); err != nil {
			return err
		}
	}
	return writeText(r.path("refs", "main"), s.commit)
}

func hasSize(path string, size int64) bool {
	info, err := os.Stat(path)
	return err == nil && info.Size() == size
}

func (c *Client) describe(ctx context.Context, name, address string) (blob, error) {
	b := blob{name: name, address: address}
	err := c.retry(ctx, func() error {
		response, err := c.request(ctx, http.MethodHead, address, "")
		if err != nil {
			return err
		}
		defer response.Body.Close()
		get := response.Header.Get
		b.checksum = strings.Trim(strings.TrimPrefix(cmp.Or(get("X-Linked-Etag"), get("Etag")), "W/"), `"`)
		b.size, err = strconv.ParseInt(cmp.Or(get("X-Linked-Size"), get("Content-Length")), 10, 64)
		if err != nil || b.size < 0 || !gitHash.MatchString(b.checksum) {
			return errors.New("the hub gave no valid size and checksum")
		}
		return nil
	})
	return b, err
}

// store downloads a blob, going on from whatever an earlier attempt left. The caller holds its lock.
func (c *Client) store(ctx context.Context, b blob, path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	file, err := os.OpenFile(path+".incomplete", os.O_RDWR|os.O_CREATE, 0o666)
	if err != nil {
		return err
	}
	defer file.Close()
	t := &transfer{blob: b, client: c, file: file, hash: b.newHash()}
	t.offset, err = io.Copy(t.hash, file)
	if err != nil {
		return err
	}
	t.meter = NewMeter(c.Progress, "Downloading "+b.name, b.size)
	defer t.meter.Close()

	resumed := t.offset > 0
	err = t.finish(ctx)
	if errors.Is(err, errChecksum) && resumed { // the fault may be in the earlier bytes
		err = t.restart()
		if err == nil {
			err = t.finish(ctx)
		}
	}
	if errors.Is(err, errChecksum) {
		file.Close()
		os.Remove(file.Name())
	}
	if err != nil {
		return err
	}
	return commit(file, path)
}

func (b blob) newHash() hash.Hash {
	if len(b.checksum) == 2*sha256.Size {
		return sha256.New()
	}
	h := sha1.New()
	fmt.Fprintf(h, "blob %d\x00", b.size) // as Git hashes a file
	return h
}

var errChecksum = errors.New("the download does not match its checksum, and was discarded")

// transfer is a blob on its way. The file and the hash both hold its first offset bytes.
type transfer struct {
	blob
	client           *Client
	file             *os.File
	hash             hash.Hash
	meter            *Meter
	offset, furthest int64
}

func (t *transfer) finish(ctx context.Context) error {
	t.furthest = t.offset
	err := t.client.retry(ctx, func() error {
		err := t.attempt(ctx)
		if transient, ok := errors.AsType[*transientError](err); ok && t.offset > t.furthest {
			transient.advanced, t.furthest = true, t.offset
		}
		return err
	})
	if err == nil && hex.EncodeToString(t.hash.Sum(nil)) != t.checksum {
		return errChecksum
	}
	return err
}

func (t *transfer) attempt(ctx context.Context) error {
	if t.offset >= t.size {
		return nil
	}
	// The hub refuses its largest files to a request without a range, even one for the whole.
	response, err := t.client.request(ctx, http.MethodGet, t.address, fmt.Sprintf("%d-", t.offset))
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if err := t.align(response); err != nil {
		return err
	}
	if _, err := io.CopyBuffer(t, io.LimitReader(response.Body, t.size-t.offset), make([]byte, 1<<20)); err != nil {
		return err
	}
	if t.offset < t.size {
		return &transientError{error: io.ErrUnexpectedEOF}
	}
	return nil
}

// align makes the rest of an answer follow on from the stored bytes. A proxy's own page must not cost those, so an
// answer without a range replaces them only if it has the file's size.
func (t *transfer) align(response *http.Response) error {
	switch length := response.ContentLength; {
	case strings.HasPrefix(response.Header.Get("Content-Range"), fmt.Sprintf("bytes %d-", t.offset)):
		return nil
	case response.StatusCode != http.StatusOK:
		return cmp.Or[error](t.restart(), &transientError{error: errors.New("the hub sent the wrong range")})
	case length == t.size:
		return t.restart()
	case length >= 0:
		return &transientError{error: fmt.Errorf("the answer has %d bytes, but the file has %d", length, t.size)}
	}
	start := t.newHash()
	if _, err := io.Copy(start, io.LimitReader(response.Body, t.offset)); err != nil {
		return err
	}
	if !bytes.Equal(start.Sum(nil), t.hash.Sum(nil)) {
		return &transientError{error: fmt.Errorf("the answer does not begin with the bytes in %s", t.file.Name())}
	}
	return nil
}

func (t *transfer) Write(p []byte) (int, error) {
	n, err := t.file.Write(p)
	t.hash.Write(p[:n])
	t.offset += int64(n)
	t.meter.Set(t.offset)
	return n, err
}

func (t *transfer) restart() error {
	t.hash = t.newHash()
	t.offset = 0
	_, err := t.file.Seek(0, io.SeekStart)
	return cmp.Or(err, t.file.Truncate(0))
}
