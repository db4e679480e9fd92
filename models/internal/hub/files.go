package hub

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
)

// Lock waits for the lock file at path, which the system releases if its holder dies.
func Lock(ctx context.Context, path string, progress io.Writer) (unlock func(), err error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return nil, err
	}
	lock := flock.New(path, flock.SetPermissions(0o664))
	locked, err := lock.TryLock()
	if err == nil && !locked {
		fmt.Fprintln(progress, "Waiting for another process that is fetching the same model")
		_, err = lock.TryLockContext(ctx, 50*time.Millisecond)
	}
	if err != nil {
		return nil, err
	}
	return func() { _ = lock.Unlock() }, nil
}

// WriteAtomically fills the file named temporary, and moves it to path only once it is whole.
func WriteAtomically(path, temporary string, fill func(*os.File) error) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	file, err := os.Create(temporary)
	if err != nil {
		return err
	}
	defer os.Remove(temporary)
	defer file.Close()
	if err := fill(file); err != nil {
		return err
	}
	return commit(file, path)
}

// commit closes a finished file and gives it its name, such that a power cut leaves all of it or none.
func commit(file *os.File, path string) error {
	if err := cmp.Or(file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}

func writeText(path, text string) error {
	if old, err := os.ReadFile(path); err == nil && string(old) == text {
		return nil
	}
	return WriteAtomically(path, path+"."+rand.Text(), func(file *os.File) error {
		_, err := file.WriteString(text)
		return err
	})
}

// link makes a snapshot's entry for a blob. Without symbolic links the blob moves there, as in huggingface_hub.
func link(blob, path string) error {
	target, err := filepath.Rel(filepath.Dir(path), blob)
	err = cmp.Or(err, os.MkdirAll(filepath.Dir(path), 0o777))
	if err != nil {
		return err
	}
	if old, _ := os.Readlink(path); old == target {
		return nil
	}
	os.Remove(path)
	if os.Symlink(target, path) == nil {
		return nil
	}
	return os.Rename(blob, path)
}
