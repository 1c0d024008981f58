package stream

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Sequences is a set of a stream's sequences, as ascending spans that do not touch.
type Sequences []Span

// Span is the first and the last of some consecutive sequences.
type Span [2]uint64

// In returns the span as a range of a stream.
func (s Span) In(stream string) Range { return Range{Stream: stream, After: s[0] - 1, Through: s[1]} }

// Union returns the sequences that are in s or in one of the spans, which may be
// empty, overlap and come in any order.
func (s Sequences) Union(spans ...Span) Sequences {
	all := slices.Concat(s, spans)
	slices.SortFunc(all, func(a, b Span) int { return cmp.Compare(a[0], b[0]) })
	var union Sequences
	for _, span := range all {
		switch last := len(union) - 1; {
		case span[0] > span[1]:
		case last >= 0 && span[0] <= union[last][1]+1:
			union[last][1] = max(union[last][1], span[1])
		default:
			union = append(union, span)
		}
	}
	return union
}

// Without returns the sequences of s that are not in other.
func (s Sequences) Without(other Sequences) Sequences {
	var rest Sequences
	for _, span := range s {
		for first := other.Skip(span[0]); first <= span[1]; {
			last := span[1]
			if i, _ := other.search(first); i < len(other) {
				last = min(last, other[i][0]-1)
			}
			rest = append(rest, Span{first, last})
			first = other.Skip(last + 1)
		}
	}
	return rest
}

// search returns the first span that ends at or after a sequence, and whether it holds it.
func (s Sequences) search(sequence uint64) (index int, holds bool) {
	index, _ = slices.BinarySearchFunc(s, sequence, func(span Span, n uint64) int { return cmp.Compare(span[1], n) })
	return index, index < len(s) && s[index][0] <= sequence
}

// Contains reports whether a sequence is in the set.
func (s Sequences) Contains(sequence uint64) bool { return s.Skip(sequence) != sequence }

// Skip returns the first sequence from the given one on that is not in the set.
func (s Sequences) Skip(sequence uint64) uint64 {
	if i, holds := s.search(sequence); holds {
		return s[i][1] + 1
	}
	return sequence
}

// Count returns the size of the set.
func (s Sequences) Count() (count uint64) {
	for _, span := range s {
		count += span[1] - span[0] + 1
	}
	return count
}

// Last returns the greatest sequence, or 0.
func (s Sequences) Last() uint64 {
	if len(s) == 0 {
		return 0
	}
	return s[len(s)-1][1]
}

// String names the first few, as in "messages 3, 7-9".
func (s Sequences) String() string {
	const shown = 5
	var names []string
	for _, span := range s[:min(len(s), shown)] {
		if span[0] == span[1] {
			names = append(names, fmt.Sprint(span[0]))
		} else {
			names = append(names, fmt.Sprintf("%d-%d", span[0], span[1]))
		}
	}
	switch list := strings.Join(names, ", "); {
	case s.Count() == 1:
		return "message " + list
	case len(s) > shown:
		return fmt.Sprintf("messages %s and others (%d in all)", list, s.Count())
	default:
		return "messages " + list
	}
}
