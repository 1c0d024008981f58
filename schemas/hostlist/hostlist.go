// Package hostlist reads and writes Slurm's notation for sets of nodes, such
// as "r2i[4-7]n[0-8],login1".
package hostlist

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// MaxHosts is the most names that one list may expand to.
const MaxHosts = 1 << 20

// maxNameBytes is the limit of DNS. It also bounds the number of brackets.
const maxNameBytes = 253

var errTooMany = fmt.Errorf("more than %d hosts", MaxHosts)

// Each calls visit with every name of the list, in order. The name is valid
// only during the call. After an error, some names may have been visited.
func Each(list string, visit func(name []byte)) error {
	e := expander{visit: visit}
	start, depth := 0, 0
	for i := 0; i <= len(list); i++ {
		switch {
		case i == len(list) || depth == 0 && strings.IndexByte(", \t\r\n", list[i]) >= 0:
			if i > start {
				if err := e.item(make([]byte, 0, 64), list[start:i]); err != nil {
					return fmt.Errorf("hostlist %.80q: %w", list, err)
				}
			}
			start = i + 1
		case list[i] == '[':
			depth++
		case list[i] == ']':
			depth--
		}
	}
	return nil
}

// Expand returns the names of the list.
func Expand(list string) ([]string, error) {
	var names []string
	if err := Each(list, func(name []byte) { names = append(names, string(name)) }); err != nil {
		return nil, err
	}
	return names, nil
}

// Count returns how many names the list has.
func Count(list string) (int, error) {
	count := 0
	err := Each(list, func([]byte) { count++ })
	return count, err
}

type expander struct {
	visit func([]byte)
	hosts int
}

// item visits each name that starts with name and goes on as rest describes.
func (e *expander) item(name []byte, rest string) error {
	text, bracket, found := strings.Cut(rest, "[")
	if name = append(name, text...); len(name) > maxNameBytes {
		return fmt.Errorf("a name of more than %d bytes", maxNameBytes)
	}
	ranges, rest, closed := strings.Cut(bracket, "]")
	if found != closed || strings.Contains(text, "]") {
		return errors.New("unmatched bracket")
	}
	if !found {
		if e.hosts++; e.hosts > MaxHosts {
			return errTooMany
		}
		e.visit(name)
		return nil
	}
	for span := range strings.SplitSeq(ranges, ",") {
		low, high, width, err := parseRange(span)
		if err != nil {
			return err
		}
		for n := low; n <= high; n++ {
			if err := e.item(appendPadded(name, n, width), rest); err != nil {
				return err
			}
		}
	}
	return nil
}

// parseRange reads "8-10" or "7". The low bound sets the width of every number.
func parseRange(span string) (low, high uint64, width int, err error) {
	first, last, found := strings.Cut(span, "-")
	if !found {
		last = first
	}
	low, lowErr := strconv.ParseUint(first, 10, 63)
	high, highErr := strconv.ParseUint(last, 10, 63)
	switch {
	case lowErr != nil || highErr != nil || low > high:
		return 0, 0, 0, fmt.Errorf("bad range %.40q", span)
	case high-low >= MaxHosts:
		return 0, 0, 0, errTooMany
	}
	return low, high, len(first), nil
}

func appendPadded(name []byte, n uint64, width int) []byte {
	var buffer [20]byte
	digits := strconv.AppendUint(buffer[:0], n, 10)
	for range width - len(digits) {
		name = append(name, '0')
	}
	return append(name, digits...)
}
