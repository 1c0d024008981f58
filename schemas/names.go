package schemas

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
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

// NearestNames returns the few known names that hold another, such as the models that h100 may mean, or else Nearest.
func NearestNames(name string, known []string) []string {
	const most, longest = 5, 64
	name = strings.ToLower(name[:min(len(name), longest)])
	holding := slices.DeleteFunc(slices.Clone(known), func(other string) bool {
		return !strings.Contains(strings.ToLower(other), name)
	})
	if len(holding) == 0 && len(known) > 0 {
		return []string{Nearest(name, known)}
	}
	slices.SortFunc(holding, func(a, b string) int { return cmp.Or(len(a)-len(b), cmp.Compare(a, b)) })
	holding = slices.Compact(holding)
	return holding[:min(len(holding), most)]
}

// OfferNearest returns the clause that offers the nearest names after a sentence on an unknown one.
func OfferNearest(nearest []string) string {
	switch last := len(nearest) - 1; last {
	case -1:
		return ""
	case 0:
		return fmt.Sprintf("; the nearest is %q", nearest[0])
	default:
		quoted := make([]string, last)
		for i := range quoted {
			quoted[i] = strconv.Quote(nearest[i])
		}
		return fmt.Sprintf("; the nearest are %s and %q", strings.Join(quoted, ", "), nearest[last])
	}
}

// UnknownName says that the ledger has no cluster or account of a name, and which of the known ones are nearest.
func UnknownName(kind, name string, known []string) string {
	return fmt.Sprintf("the ledger has no %s %q", kind, name) + OfferNearest(NearestNames(name, known))
}

// KnownSpelling returns a name as it is if it is known, or like no known one. Otherwise it returns the first known
// name that differs from it only in letter case.
func KnownSpelling(name string, known []string) string {
	i := slices.IndexFunc(known, func(other string) bool { return strings.EqualFold(name, other) })
	if i < 0 || slices.Contains(known, name) {
		return name
	}
	return known[i]
}

// CheckClusterCase refuses a new name that differs from a known one only in letter case. It would be a second cluster,
// and the same runs would count under both.
func CheckClusterCase(name string, known []string) error {
	if other := KnownSpelling(name, known); other != name {
		return fmt.Errorf("the ledger has cluster %q, and %q would be a second one: letter case counts", other, name)
	}
	return nil
}
