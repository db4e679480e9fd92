package convert

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
)

const (
	singleFile = "model.safetensors"
	indexFile  = "model.safetensors.index.json"
)

// HasWeights reports whether a repository's files include a checkpoint of safetensors.
func HasWeights(files []string) bool {
	return slices.Contains(files, singleFile) || slices.Contains(files, indexFile)
}

// storedTensor is where a tensor lies in a safetensors file.
type storedTensor struct {
	Type    string   `json:"dtype"`
	Shape   []int    `json:"shape"`
	Offsets [2]int64 `json:"data_offsets"` // from base

	path string
	base int64
}

var valueBytes = map[string]int{"F32": 4, "F16": 2, "BF16": 2}

func (t storedTensor) size() int64 { return t.Offsets[1] - t.Offsets[0] }

func (t storedTensor) check(shape []int) error {
	size := int64(valueBytes[t.Type])
	if size == 0 {
		return unsupported("weights of the type %q", t.Type)
	}
	if !slices.Equal(t.Shape, shape) {
		return fmt.Errorf("its shape is %v, and config.json implies %v", t.Shape, shape)
	}
	for _, n := range shape {
		size *= int64(n)
	}
	if size != t.size() {
		return fmt.Errorf("it has %d bytes, and its shape needs %d", t.size(), size)
	}
	return nil
}

// readCheckpoint gets every shard, and returns their tensors by name.
func readCheckpoint(source Source) (map[string]storedTensor, error) {
	shards := []string{singleFile}
	if !source.has(singleFile) {
		var index struct {
			Shards map[string]string `json:"weight_map"`
		}
		if err := source.required(indexFile, &index); err != nil {
			return nil, err
		}
		shards = slices.Compact(slices.Sorted(maps.Values(index.Shards)))
	}
	for _, shard := range shards {
		if !source.has(shard) {
			return nil, fmt.Errorf("the checkpoint lacks its shard %q", shard)
		}
	}
	all := map[string]storedTensor{}
	for _, shard := range shards {
		path, err := source.Get(shard)
		if err != nil {
			return nil, err
		}
		tensors, err := readShard(path)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		maps.Copy(all, tensors)
	}
	return all, nil
}

func readShard(path string) (map[string]storedTensor, error) {
	const maxHeaderBytes = 100 << 20 // the format's own limit
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	stat, err := file.Stat()
	if err != nil {
		return nil, err
	}
	var length int64
	if binary.Read(file, binary.LittleEndian, &length) != nil || length < 0 || length > min(maxHeaderBytes, stat.Size()) {
		return nil, errors.New("not a safetensors file")
	}
	var entries map[string]json.RawMessage
	if err := json.NewDecoder(io.LimitReader(file, length)).Decode(&entries); err != nil {
		return nil, fmt.Errorf("not a safetensors file: %w", err)
	}
	delete(entries, "__metadata__")
	tensors := map[string]storedTensor{}
	for name, entry := range entries {
		t := storedTensor{path: path, base: 8 + length}
		if json.Unmarshal(entry, &t) != nil || t.Offsets[0] < 0 || t.size() < 0 || t.Offsets[1] > stat.Size()-t.base {
			return nil, fmt.Errorf("tensor %q is corrupt or cut short", name)
		}
		tensors[name] = t
	}
	return tensors, nil
}
