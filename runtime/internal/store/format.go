package store

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"slices"
)

// A cache file is, in little-endian order: a header, its tokens, one block per checkpoint and one for the whole
// sequence, the CRC-32C of all that, and then the blocks' states. Later releases must read every version.
const formatVersion = 1

var (
	magic        = [8]byte{'V', 'E', 'R', 'B', 'A', 'T', 'K', 'V'}
	castagnoli   = crc32.MakeTable(crc32.Castagnoli)
	errDamaged   = errors.New("the file is damaged")
	errOtherKind = errors.New("the file has another format version or key")
)

type header struct {
	Magic                   [8]byte
	Version                 uint32
	Key                     [sha256.Size]byte
	Settled, Tokens, Blocks uint32
}

// block describes one state.
type block struct {
	Length   uint32 // in tokens
	Checksum uint32
	Size     uint64
}

func indexSize(tokens, blocks int64) int64 {
	return int64(binary.Size(header{})) + 4*tokens + int64(binary.Size(block{}))*blocks + crc32.Size
}

func fileSize(s *Snapshot) int64 { return indexSize(0, int64(len(s.Checkpoints)+1)) + s.size() }

// writeInChunks calls yield between chunks of about half a millisecond's work.
func writeInChunks(w io.Writer, data []byte, yield func()) error {
	for chunk := range slices.Chunk(data, 1<<20) {
		if _, err := w.Write(chunk); err != nil {
			return err
		}
		yield()
	}
	return nil
}

func encode(w io.Writer, key [sha256.Size]byte, s *Snapshot, yield func()) error {
	states := append(append([]Checkpoint{}, s.Checkpoints...), Checkpoint{Length: len(s.Tokens), State: s.State})
	blocks := make([]block, len(states))
	for i, c := range states {
		sum := crc32.New(castagnoli)
		_ = writeInChunks(sum, c.State, yield) // a hash never fails
		blocks[i] = block{uint32(c.Length), sum.Sum32(), uint64(len(c.State))}
	}
	sum := crc32.New(castagnoli)
	head := header{magic, formatVersion, key, uint32(s.Settled), uint32(len(s.Tokens)), uint32(len(blocks))}
	for _, part := range []any{head, s.Tokens, blocks} {
		if err := binary.Write(io.MultiWriter(w, sum), binary.LittleEndian, part); err != nil {
			return err
		}
	}
	if err := binary.Write(w, binary.LittleEndian, sum.Sum32()); err != nil {
		return err
	}
	for _, c := range states {
		if err := writeInChunks(w, c.State, yield); err != nil {
			return err
		}
	}
	return nil
}

// decode reads a file of a known size, and never allocates more than that.
func decode(r io.Reader, size int64, key [sha256.Size]byte, withStates bool) (*Snapshot, error) {
	prefix, blocks, err := decodeIndex(r, size, key)
	if err != nil {
		return nil, err
	}
	states := make([]Checkpoint, len(blocks))
	for i, b := range blocks {
		states[i].Length = int(b.Length)
		if !withStates {
			continue
		}
		states[i].State = make([]byte, b.Size)
		if _, err := io.ReadFull(r, states[i].State); err != nil || crc32.Checksum(states[i].State, castagnoli) != b.Checksum {
			return nil, errDamaged
		}
	}
	prefix.Checkpoints = states[:len(states)-1]
	return &Snapshot{Prefix: prefix, State: states[len(states)-1].State}, nil
}

func decodeIndex(r io.Reader, size int64, key [sha256.Size]byte) (Prefix, []block, error) {
	sum := crc32.New(castagnoli)
	read := func(into any) bool { return binary.Read(io.TeeReader(r, sum), binary.LittleEndian, into) == nil }
	var head header
	if !read(&head) || head.Magic != magic {
		return Prefix{}, nil, errDamaged
	}
	if head.Version != formatVersion || head.Key != key {
		return Prefix{}, nil, errOtherKind
	}
	left := size - indexSize(int64(head.Tokens), int64(head.Blocks))
	if left < 0 || head.Blocks == 0 {
		return Prefix{}, nil, errDamaged
	}
	tokens := make([]int32, head.Tokens)
	blocks := make([]block, head.Blocks)
	intact := read(tokens) && read(blocks)
	var stored uint32
	if computed := sum.Sum32(); !intact || !read(&stored) || stored != computed {
		return Prefix{}, nil, errDamaged
	}
	for _, b := range blocks {
		if b.Size > uint64(left) {
			return Prefix{}, nil, errDamaged
		}
		left -= int64(b.Size)
	}
	return Prefix{Tokens: tokens, Settled: int(head.Settled)}, blocks, nil
}
