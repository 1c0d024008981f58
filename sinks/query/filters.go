package query

import (
	"slices"
	"strings"
)

// In a filter, these stand for an empty value and for NULL.
const (
	FilterNone    = "(none)"
	FilterUnknown = "(unknown)"
)

// Filters choose runs.
type Filters struct {
	// Values has, for some of columns.Dimensions, the values of which a run must have one.
	Values map[string][]string
	// Listed keeps only the runs that the people list gives to somebody.
	Listed bool
}

// anyCase are the dimensions whose values are sluice's own words, which a filter may give in any case.
var anyCase = []string{"state", "gpu_model", "billed_by"}

// Match returns the condition that a dimension's value is one of those wanted. It is empty if none is wanted.
func (f *Frame) Match(dimension, value string, wanted []string) string {
	if len(wanted) == 0 {
		return ""
	}
	compared, orNull := value, ""
	texts := slices.Clone(wanted)
	if slices.Contains(anyCase, dimension) {
		compared = "lower(" + value + ")"
	}
	for i, text := range texts {
		switch {
		case text == FilterNone:
			texts[i] = ""
		case text == FilterUnknown:
			orNull = " OR " + value + " IS NULL"
		case slices.Contains(anyCase, dimension):
			texts[i] = strings.ToLower(text)
		}
	}
	return "(" + compared + " IN " + f.BindList(texts) + orNull + ")"
}

// Viewer is who asks. The zero value sees no run.
type Viewer struct {
	// Everything is for administrators.
	Everything bool
	// Person sees the runs that the people list gives to them, or to those whom they supervise.
	Person string
	// Login sees the runs of that login that the people list gives to nobody.
	Login string
}

// scope returns the one condition that decides who sees a run.
func (f *Frame) scope(viewer Viewer) string {
	if viewer.Everything {
		return "true"
	}
	own := []string{"false"}
	if viewer.Person != "" {
		person := f.Bind(viewer.Person)
		own = append(own, "ifNull(@person = "+person+", false)", "has(@supervisors, "+person+")")
	}
	if viewer.Login != "" {
		own = append(own, "@person IS NULL AND r.user = "+f.Bind(viewer.Login))
	}
	return "(" + strings.Join(own, " OR ") + ")"
}
