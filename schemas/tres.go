package schemas

import (
	"iter"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// Names of the trackable resources (TRES) that sluice interprets.
const (
	TRESBilling = "billing"
	TRESCPU     = "cpu"
	TRESMem     = "mem" // MiB
	TRESNode    = "node"
	TRESGPU     = "gres/gpu"
	// TRESTypedGPU precedes a site's label for a kind of GPU.
	TRESTypedGPU = TRESGPU + ":"
	// TRESShard and TRESMPS count parts of a GPU. A colon and a label may follow.
	TRESShard = "gres/shard"
	TRESMPS   = "gres/mps"
	// TRESComplex precedes the name of a numeric resource that the site defined, such as a Grid Engine complex.
	TRESComplex = "complex/"
	// TRESLabel starts a name that LabelTRES made.
	TRESLabel = "label/"
)

// TRES is an amount of one resource.
type TRES struct {
	Name  string
	Count uint64
}

// FormatTRES returns the canonical form of a list of resources, as events carry
// it: name=count pairs in order of name, joined by commas, with whole counts and
// no suffixes. It sorts list. No name may hold ',' or '='.
func FormatTRES(list []TRES) string {
	slices.SortFunc(list, func(a, b TRES) int { return strings.Compare(a.Name, b.Name) })
	text := make([]byte, 0, 128)
	for i, tres := range list {
		if i > 0 {
			text = append(text, ',')
		}
		text = append(append(text, tres.Name...), '=')
		text = strconv.AppendUint(text, tres.Count, 10)
	}
	return string(text)
}

// EachTRES yields the names and counts of a list in canonical form. It skips
// anything else.
func EachTRES(list string) iter.Seq2[string, uint64] {
	return func(yield func(string, uint64) bool) {
		for pair := range strings.SplitSeq(list, ",") {
			name, digits, _ := strings.Cut(pair, "=")
			count, err := strconv.ParseUint(digits, 10, 64)
			if err == nil && !yield(name, count) {
				return
			}
		}
	}
}

// IncludesTRES reports whether one list of resources has at least as much of everything as another.
func IncludesTRES(whole, part string) bool {
	counts := maps.Collect(EachTRES(whole))
	for name, count := range EachTRES(part) {
		if counts[name] < count {
			return false
		}
	}
	return true
}
