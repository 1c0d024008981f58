package schemas

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Nearest returns the known name that is most like another, whatever the letter case; nothing if none is known.
func Nearest(name string, known []string) string {
	if len(known) == 0 {
		return ""
	}
	distance := func(other string) int {
		return levenshtein.ComputeDistance(strings.ToLower(name), strings.ToLower(other))
	}
	return slices.MinFunc(known, func(a, b string) int {
		return cmp.Or(cmp.Compare(distance(a), distance(b)), cmp.Compare(a, b))
	})
}

// UnknownName says that the ledger has no cluster or account of a name, and which of the known ones is nearest.
func UnknownName(kind, name string, known []string) string {
	sentence := fmt.Sprintf("the ledger has no %s %q", kind, name)
	if nearest := Nearest(name, known); nearest != "" {
		sentence += fmt.Sprintf("; the nearest is %q", nearest)
	}
	return sentence
}

// CheckClusterCase refuses a new name that differs from a known one only in letter case. It would be a second cluster,
// and the same runs would count under both.
func CheckClusterCase(name string, known []string) error {
	i := slices.IndexFunc(known, func(other string) bool { return strings.EqualFold(name, other) })
	if i < 0 || slices.Contains(known, name) {
		return nil
	}
	return fmt.Errorf("the ledger has cluster %q, and %q would be a second one: letter case counts", known[i], name)
}
