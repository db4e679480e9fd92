package store

import (
	"bytes"
	"encoding/hex"
	"log/slog"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

type fixture struct {
	*Store
	t       *testing.T
	fetched chan struct{}
}

func open(t *testing.T, config Config) fixture {
	fetched := make(chan struct{}, 1)
	s, err := Open(config, true, slog.New(slog.DiscardHandler), func() { fetched <- struct{}{} })
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Close)
	return fixture{s, t, fetched}
}

// conversation returns a snapshot that shares no token with those of other numbers.
func conversation(number int32, length, size int) *Snapshot {
	return &Snapshot{
		Prefix: Prefix{Tokens: slices.Repeat([]int32{number}, length), Settled: length - 1, Checkpoints: []Checkpoint{{1, []byte("early")}}},
		State:  bytes.Repeat([]byte{byte(number)}, size),
	}
}

// has reports whether the store gives a snapshot back, and fails the test if it gives back another.
func (f fixture) has(want *Snapshot) bool {
	for {
		entry, length := f.Find(want.Tokens)
		if length < len(want.Tokens) {
			return false
		}
		if got, _ := f.Fetch(entry, false); got != nil {
			if !reflect.DeepEqual(got, want) {
				f.t.Fatalf("got %+v, want %+v", got, want)
			}
			return true
		}
		<-f.fetched
	}
}

func (f fixture) put(snapshots ...*Snapshot) {
	for _, snapshot := range snapshots {
		f.Put(snapshot)
		f.Flush()
	}
}

func files(t *testing.T, dir string) []string {
	paths, err := filepath.Glob(filepath.Join(dir, "*"))
	if err != nil {
		t.Fatal(err)
	}
	return paths
}

func TestRAMDropsTheLeastRecentlyUsed(t *testing.T) {
	f := open(t, Config{RAMBytes: 2500})
	a, b, c := conversation(1, 4, 1000), conversation(2, 4, 1000), conversation(3, 4, 1000)
	f.put(a, b)
	f.has(a)
	f.put(c)
	if !f.has(a) || f.has(b) || !f.has(c) {
		t.Error("the wrong snapshot was dropped")
	}
}

func TestALaterTurnReplacesTheEarlierEverywhere(t *testing.T) {
	dir := t.TempDir()
	f := open(t, Config{RAMBytes: 1 << 20, Dir: dir, DiskBytes: 1 << 20})
	later := conversation(1, 9, 2000)
	f.put(conversation(1, 4, 1000), later)
	if ram, disk := f.Usage(); ram != later.size() || disk != fileSize(later) || len(files(t, dir)) != 1 {
		t.Errorf("RAM holds %d bytes, and the disk %d in %q", ram, disk, files(t, dir))
	}
}

func TestFilesArePrivateAndOnlyForTheirKey(t *testing.T) {
	config, snapshot := Config{Dir: filepath.Join(t.TempDir(), "new"), DiskBytes: 1 << 20, Key: "one"}, conversation(1, 4, 1000)
	open(t, config).put(snapshot)
	for _, path := range []string{config.Dir, files(t, config.Dir)[0]} {
		if info, err := os.Stat(path); err != nil || info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s: %v, %v", path, info.Mode(), err)
		}
	}
	other := config
	other.Key = "two"
	if open(t, other).has(snapshot) || !open(t, config).has(snapshot) {
		t.Error("after a restart the snapshot must be found under its key, and only there")
	}
}

func TestTheFolderIsBoundedAndOthersFilesStay(t *testing.T) {
	config := Config{Dir: t.TempDir(), DiskBytes: 2500}
	foreign := filepath.Join(config.Dir, "notes.kv")
	if err := os.WriteFile(foreign, make([]byte, 9000), 0o600); err != nil {
		t.Fatal(err)
	}
	f := open(t, config)
	f.put(conversation(1, 4, 1000), conversation(2, 4, 1000), conversation(3, 4, 1000), conversation(4, 4, 5000))
	if _, disk := f.Usage(); disk > 2500 || len(f.entries) != 2 || len(files(t, config.Dir)) != 3 || !f.has(conversation(3, 4, 1000)) {
		t.Errorf("%d entries and %d bytes in %q", len(f.entries), disk, files(t, config.Dir))
	}
}

func TestAnyDamageIsOnlyAMiss(t *testing.T) {
	config, snapshot := Config{Dir: t.TempDir(), DiskBytes: 1 << 20}, conversation(1, 4, 20)
	open(t, config).put(snapshot)
	path := files(t, config.Dir)[0]
	intact, _ := os.ReadFile(path)
	for at := range intact {
		flipped := slices.Clone(intact)
		flipped[at] ^= 0x81
		for _, damaged := range [][]byte{flipped, intact[:at]} {
			if err := os.WriteFile(path, damaged, 0o600); err != nil {
				t.Fatal(err)
			}
			if open(t, config).has(snapshot) {
				t.Fatalf("damage at byte %d goes unnoticed", at)
			}
		}
	}
}

func TestAFailingDiskLeavesRAMWorking(t *testing.T) {
	config, snapshot := Config{RAMBytes: 1 << 20, Dir: t.TempDir(), DiskBytes: 1 << 20}, conversation(1, 4, 20)
	f := open(t, config)
	if err := os.Remove(config.Dir); err != nil {
		t.Fatal(err)
	}
	f.put(snapshot)
	if !f.has(snapshot) {
		t.Error("the snapshot is lost")
	}
}

func TestWhatAKilledWriterLeftIsNeverReadAndIsDeleted(t *testing.T) {
	config, snapshot := Config{Dir: t.TempDir(), DiskBytes: 1 << 20}, conversation(1, 4, 20)
	open(t, config).put(snapshot)
	part := files(t, config.Dir)[0] + ".part"
	if err := os.Rename(files(t, config.Dir)[0], part); err != nil || open(t, config).has(snapshot) {
		t.Fatalf("a partly written file was read (%v)", err)
	}
	if err := os.Chtimes(part, time.Time{}, time.Now().Add(-2*abandoned)); err != nil {
		t.Fatal(err)
	}
	open(t, config)
	if len(files(t, config.Dir)) != 0 {
		t.Error("it is still there")
	}
}

// Users' files outlive releases, so these bytes must be read by every later version.
func TestVersion1IsRead(t *testing.T) {
	const version1 = "5645524241544b56010000000900000000000000000000000000000000000000000000000000000000000000020000000300000002000000" +
		"07000000070000000700000001000000edc5dd530500000000000000030000007cdac65f0200000000000000d33f5a3a6561726c790707"
	data, _ := hex.DecodeString(version1)
	got, err := decode(bytes.NewReader(data), int64(len(data)), [32]byte{9}, true)
	if err != nil || !reflect.DeepEqual(got, conversation(7, 3, 2)) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestWritingWaitsForTheEngineToRest(t *testing.T) {
	for name, release := range map[string]func(fixture){
		"it rests":          func(f fixture) { f.SetBusy(false) },
		"it never rests":    func(fixture) { time.Sleep(patience) },
		"RAM is short":      func(f fixture) { f.Put(conversation(2, 4, 1000)) },
		"the server closes": fixture.Close,
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { // its clock is simulated
				dir := t.TempDir()
				f := open(t, Config{RAMBytes: 1500, Dir: dir, DiskBytes: 1 << 20})
				f.SetBusy(true)
				f.Put(conversation(1, 4, 1000))
				time.Sleep(time.Second)
				if len(files(t, dir)) > 0 {
					t.Fatal("a file was written beside the engine")
				}
				release(f)
				time.Sleep(time.Second)
				if len(files(t, dir)) != 1 {
					t.Errorf("the files are %q", files(t, dir))
				}
			})
		})
	}
}

func TestAnOversizedSnapshotDisplacesNothing(t *testing.T) {
	for name, dir := range map[string]string{"RAM alone": "", "on its way to the disk": t.TempDir()} {
		f := open(t, Config{RAMBytes: 2500, Dir: dir, DiskBytes: 1 << 20})
		a, b, huge := conversation(1, 4, 1000), conversation(2, 4, 1000), conversation(3, 4, 5000)
		f.put(a, b, huge)
		if ram, _ := f.Usage(); ram != a.size()+b.size() || f.has(huge) != (dir != "") {
			t.Errorf("%s: RAM holds %d bytes, and the large one is stored: %t", name, ram, f.has(huge))
		}
	}
}

func TestFilesUnderTheFormerKeyAreRead(t *testing.T) {
	config, old, fresh := Config{Dir: t.TempDir(), DiskBytes: 1 << 20, Key: "former"}, conversation(1, 4, 1000), conversation(2, 4, 1000)
	open(t, config).put(old)
	renamed := config
	renamed.Key, renamed.FormerKey = "present", config.Key
	open(t, renamed).put(fresh)
	if f := open(t, renamed); !f.has(old) || !f.has(fresh) || open(t, config).has(fresh) {
		t.Error("both keys must be read, and only the present one written")
	}
}

func TestADeletedFolderIsMadeAgain(t *testing.T) {
	config, lost, later := Config{Dir: t.TempDir(), DiskBytes: 1 << 20}, conversation(1, 4, 1000), conversation(2, 4, 1000)
	f := open(t, config)
	f.put(lost)
	if err := os.RemoveAll(config.Dir); err != nil {
		t.Fatal(err)
	}
	f.put(later)
	if f.Holds(lost.Tokens) || !open(t, config).has(later) {
		t.Error("what was deleted must be forgotten, and what came later be on disk")
	}
}
