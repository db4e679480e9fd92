// Package gguf reads the metadata and the tensor directory of GGUF files, and writes whole files.
//
// The reader takes only the sizes of tensor types from gguf-parser-go. That library's own trims the white
// space around every string, which would change chat templates and make distinct tokens look the same.
package gguf

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"math/bits"
	"os"
	"slices"
	"strconv"
	"strings"

	parser "github.com/gpustack/gguf-parser-go"
)

// Limits far above any real model, which keep a corrupt length from becoming a huge allocation.
const (
	maxValueBytes  = 64 << 20
	maxHeaderBytes = 256 << 20
	maxEntries     = 1 << 18 // of metadata, and of tensors
	maxStrings     = 1 << 22
	maxDimensions  = 4
)

// ErrCut marks a file that ends too early.
var ErrCut = errors.New("is cut short")

// File is the header of a GGUF file whose tensors all lie within it.
type File struct {
	Metadata
	Tensors []TensorInfo
}

// TensorInfo is one entry of the tensor directory.
type TensorInfo struct {
	Name    string
	Type    string // as ggml names it, such as Q4_K
	Weights int64
	Bytes   int64
	TypeID  uint32 // as ggml numbers it
	Start   int64  // of its data in the file
	offset  uint64
}

// Read reads the header of the file at path. Its errors are predicates such as "is empty", which the
// caller puts after the file's name.
func Read(path string) (*File, error) {
	stat, err := os.Stat(path)
	switch {
	case errors.Is(err, os.ErrNotExist):
		return nil, missingError{}
	case err != nil:
		return nil, unreadable(err)
	case stat.IsDir():
		return nil, errors.New("is a directory: name the .gguf file")
	case !stat.Mode().IsRegular(): // opening a pipe would block
		return nil, errors.New("is not a regular file")
	case stat.Size() == 0:
		return nil, errors.New("is empty")
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, unreadable(err)
	}
	defer file.Close()

	r := &reader{in: bufio.NewReaderSize(file, 1<<16), size: uint64(stat.Size())}
	start, _ := r.in.Peek(64) // a short or failed read shows again below
	if err := checkFormat(start); err != nil {
		return nil, err
	}
	return r.file()
}

// ReadArchitecture reads the start of a file only as far as the name of its architecture, which writers put first.
// It returns "" if the name is not there.
func ReadArchitecture(start io.Reader) string {
	r := &reader{in: bufio.NewReader(start), size: maxHeaderBytes}
	if string(r.bytes(uint64(len(magic)))) != magic {
		return ""
	}
	r.uint(4) // the version
	r.uint(8) // the number of tensors
	for fields := r.uint(8); fields > 0 && r.err == nil; fields-- {
		key := r.string()
		if value := r.value(key); key == "general.architecture" && r.err == nil {
			return Metadata{key: value}.Text(key)
		}
	}
	return ""
}

type missingError struct{}

func (missingError) Error() string { return "does not exist" }
func (missingError) Unwrap() error { return os.ErrNotExist }

func unreadable(err error) error {
	if pathErr, ok := errors.AsType[*os.PathError](err); ok {
		err = pathErr.Err
	}
	return fmt.Errorf("cannot be read: %w", err)
}

// reader keeps its first error, after which every read gives zeros.
type reader struct {
	in        *bufio.Reader
	pos, size uint64
	err       error
	scratch   [8]byte
}

func (r *reader) corrupt(format string, args ...any) {
	if r.err == nil {
		r.err = fmt.Errorf("is corrupt: "+format, args...)
	}
}

// claim accounts for the next n bytes, and reports whether they may be read.
func (r *reader) claim(n uint64) bool {
	switch {
	case r.err != nil:
	case n > maxValueBytes || r.pos+n > maxHeaderBytes:
		r.corrupt("an impossible length of %d at byte %d", n, r.pos)
	case r.pos+n > r.size:
		r.err = fmt.Errorf("%w: it ends inside its header, after %d bytes; download it again", ErrCut, r.size)
	default:
		r.pos += n
	}
	return r.err == nil
}

func (r *reader) fill(buf []byte) {
	if _, err := io.ReadFull(r.in, buf); err != nil {
		r.err = unreadable(err)
	}
}

func (r *reader) bytes(n uint64) []byte {
	if !r.claim(n) {
		return nil
	}
	buf := make([]byte, n)
	r.fill(buf)
	return buf
}

func (r *reader) uint(width uint64) uint64 {
	r.scratch = [8]byte{}
	if r.claim(width) {
		r.fill(r.scratch[:width])
	}
	return binary.LittleEndian.Uint64(r.scratch[:])
}

func (r *reader) string() string { return string(r.appendString(nil)) }

func (r *reader) appendString(buf []byte) []byte {
	n := r.uint(8)
	if !r.claim(n) {
		return buf
	}
	if uint64(cap(buf)-len(buf)) < n {
		buf = slices.Grow(buf, max(int(n), len(buf))) // append's small steps would leave more garbage
	}
	start := len(buf)
	buf = buf[:start+int(n)]
	r.fill(buf[start:])
	return buf
}

func (r *reader) skipString() {
	if n := r.uint(8); r.claim(n) {
		if _, err := r.in.Discard(int(n)); err != nil {
			r.err = unreadable(err)
		}
	}
}

func (r *reader) count(what string, limit uint64) uint64 {
	n := r.uint(8)
	if n > limit {
		r.corrupt("it claims %d %s", n, what)
		return 0
	}
	return n
}

func (r *reader) file() (*File, error) {
	r.uint(4) // the magic number
	switch version := uint32(r.uint(4)); {
	case r.err != nil, version == 2, version == 3:
	case bits.ReverseBytes32(version) == 3:
		return nil, errors.New("is a big-endian GGUF file, which is not supported")
	default:
		return nil, fmt.Errorf("has GGUF version %d, and only 2 and 3 are supported", version)
	}
	tensors := r.count("tensors", maxEntries)
	fields := r.count("metadata entries", maxEntries)
	f := &File{Metadata: Metadata{}}
	for ; fields > 0 && r.err == nil; fields-- {
		key := r.string()
		if _, repeated := f.Metadata[key]; repeated || key == "" {
			r.corrupt("the metadata key %.80q is empty or repeated", key)
		}
		f.Metadata[key] = r.value(key)
	}
	for ; tensors > 0 && r.err == nil; tensors-- {
		f.Tensors = append(f.Tensors, r.tensor())
	}
	if r.err == nil {
		r.checkLayout(f)
	}
	if r.err != nil {
		return nil, r.err
	}
	return f, nil
}

func (r *reader) tensor() TensorInfo {
	t := TensorInfo{Name: r.string()}
	rank := r.uint(4)
	if rank > maxDimensions {
		r.corrupt("tensor %.80q has %d dimensions", t.Name, rank)
		return t
	}
	row := uint64(1)
	weights := uint64(1)
	for i := range rank {
		n := r.uint(8)
		if i == 0 {
			row = n
		}
		var overflow uint64
		overflow, weights = bits.Mul64(weights, n)
		if overflow != 0 || weights > 1<<44 {
			r.corrupt("tensor %.80q has an impossible shape", t.Name)
		}
	}
	kind := parser.GGMLType(r.uint(4))
	t.TypeID = uint32(kind)
	t.offset = r.uint(8)
	switch trait, _ := kind.Trait(); {
	case r.err != nil:
	case trait.BlockSize == 0 && kind > lastKnownType && kind <= lastPlausibleType:
		t.Type = cmp.Or(newerTypes[kind], fmt.Sprint("type ", uint32(kind)))
		t.Weights = int64(weights)
		t.Bytes = unknownSize
	case trait.BlockSize == 0:
		r.corrupt("tensor %.80q has the unknown type %d", t.Name, uint32(kind))
	case row == 0 || row%trait.BlockSize != 0:
		r.corrupt("tensor %.80q has rows of %d weights, which do not fill blocks of %d", t.Name, row, trait.BlockSize)
	default:
		t.Type = kind.String()
		t.Weights = int64(weights)
		t.Bytes = int64(weights / trait.BlockSize * trait.TypeSize)
	}
	return t
}

// Whether a type after those that the library knows is valid is for the engine to say. Such a tensor is taken to
// reach up to the next.
const (
	lastKnownType     = parser.GGMLTypeQ2_0
	lastPlausibleType = 63
	unknownSize       = -1
)

var newerTypes = map[parser.GGMLType]string{43: "F8_E4M3"}

// checkLayout checks that the tensors follow each other, as the engine demands, and end within the file.
func (r *reader) checkLayout(f *File) {
	alignment := uint64(defaultAlignment)
	if v, ok := f.Metadata["general.alignment"]; ok {
		n, _ := f.Int("general.alignment")
		alignment = uint64(n)
		if v.Type != Uint32 || bits.OnesCount64(alignment) != 1 {
			r.corrupt("general.alignment is not a 32-bit power of two")
			return
		}
	}
	align := func(n uint64) uint64 { return (n + alignment - 1) &^ (alignment - 1) }
	var end uint64
	for i := range f.Tensors {
		t := &f.Tensors[i]
		if t.Bytes == unknownSize {
			next := r.size - min(r.size, align(r.pos))
			if i+1 < len(f.Tensors) {
				next = min(f.Tensors[i+1].offset, math.MaxInt64/2)
			}
			t.Bytes = int64(max(next, t.offset+1) - t.offset)
		}
		if t.offset != align(end) || t.offset > math.MaxInt64/2 {
			r.corrupt("tensor %.80q starts at %d instead of %d", t.Name, t.offset, align(end))
			return
		}
		t.Start = int64(align(r.pos) + t.offset)
		end = t.offset + uint64(t.Bytes)
	}
	if need := align(r.pos) + end; len(f.Tensors) > 0 && need > r.size {
		r.err = fmt.Errorf("%w: it has %d bytes, and its tensors need %d; download it again", ErrCut, r.size, need)
	}
}

// LayerOf returns the number of the layer that a tensor belongs to, or -1, and whether it holds a mixture's experts.
func LayerOf(tensor string) (layer int, isExpert bool) {
	number, part, _ := strings.Cut(strings.TrimPrefix(tensor, "blk."), ".")
	layer, err := strconv.Atoi(number)
	if err != nil {
		return -1, false
	}
	return layer, strings.Contains(part, "exps.")
}
