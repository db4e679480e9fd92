package gguf

import (
	"fmt"
	"regexp"
	"strconv"
)

var splitName = regexp.MustCompile(`^(.*)-(\d{5})-of-(\d{5})\.gguf$`)

// Parts returns the names of all parts of the split model that name belongs to, in order. Any other
// name is its own only part.
func Parts(name string) []string {
	match := splitName.FindStringSubmatch(name)
	if match == nil {
		return []string{name}
	}
	count, _ := strconv.Atoi(match[3]) // five digits
	if count == 0 {
		return []string{name}
	}
	parts := make([]string, count)
	for i := range parts {
		parts[i] = fmt.Sprintf("%s-%05d-of-%05d.gguf", match[1], i+1, count)
	}
	return parts
}
