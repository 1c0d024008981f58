package query

import (
	"regexp"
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
	// Values has, for some of columns.Dimensions, the values of a Filter that a run must pass.
	Values map[string][]string
	// Listed keeps only the runs that the people list gives to somebody.
	Listed bool
}

// anyCase are the filters that ignore letter case: those on sluice's own words, and that on the accounts of an award.
var anyCase = []string{"state", "gpu_model", "billed_by", "award_accounts"}

// Filter is the values of one filter, read. A name passes if it is wanted, or if nothing is, unless it is excluded.
//
// A value that starts with ! excludes. In any value, * stands for any text. A backslash takes away the meaning of a
// following *, !, ( or backslash. Before anything else it is itself, as in DOMAIN\ada.
type Filter struct {
	wanted, excluded nameSet
	anyCase          bool
}

// nameSet is the names that some values of a filter stand for.
type nameSet struct {
	exact []string
	// pattern is nil without a star. It matches no empty name.
	pattern *regexp.Regexp
	unknown bool
}

var (
	escaper   = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `!`, `\!`)
	unescaper = strings.NewReplacer(`\\`, `\`, `\*`, `*`, `\!`, `!`, `\(`, `(`)
	// starOrEscape matches the escapes too, so that an escaped star is not taken for one.
	starOrEscape = regexp.MustCompile(`\\[\\*]|\*`)
)

// Literal returns the value with which a filter finds just a name, whatever characters that has.
func Literal(name string) string {
	if name == FilterNone || name == FilterUnknown {
		return `\` + name
	}
	return escaper.Replace(name)
}

// Unescape returns the name that Literal was given.
func Unescape(value string) string { return unescaper.Replace(value) }

// ParseFilter reads the values of the filter on a dimension.
func ParseFilter(dimension string, values []string) Filter {
	filter := Filter{anyCase: slices.Contains(anyCase, dimension)}
	var wanted, excluded []string
	for _, value := range values {
		if rest, excludes := strings.CutPrefix(filter.fold(value), "!"); excludes {
			excluded = append(excluded, rest)
		} else {
			wanted = append(wanted, rest)
		}
	}
	filter.wanted, filter.excluded = newNameSet(wanted), newNameSet(excluded)
	return filter
}

func (f Filter) fold(text string) string {
	if f.anyCase {
		return strings.ToLower(text)
	}
	return text
}

func newNameSet(values []string) (set nameSet) {
	var patterns []string
	for _, value := range values {
		switch parts := splitAtStars(value); {
		case value == FilterNone:
			set.exact = append(set.exact, "")
		case value == FilterUnknown:
			set.unknown = true
		case len(parts) == 1:
			set.exact = append(set.exact, parts[0])
		default:
			for i, part := range parts {
				parts[i] = regexp.QuoteMeta(strings.ToValidUTF8(part, "\uFFFD"))
			}
			if strings.Join(parts, "") == "" {
				parts = []string{".", ""}
			}
			patterns = append(patterns, strings.Join(parts, ".*"))
		}
	}
	if patterns != nil {
		set.pattern = regexp.MustCompile("(?s)^(?:" + strings.Join(patterns, "|") + ")$")
	}
	return set
}

// splitAtStars returns the texts between a value's stars, unescaped.
func splitAtStars(value string) (parts []string) {
	start := 0
	for _, at := range starOrEscape.FindAllStringIndex(value, -1) {
		if value[at[0]] == '*' {
			parts, start = append(parts, Unescape(value[start:at[0]])), at[1]
		}
	}
	return append(parts, Unescape(value[start:]))
}

func (s nameSet) isEmpty() bool { return s.exact == nil && s.pattern == nil && !s.unknown }

func (s nameSet) has(name string) bool {
	return slices.Contains(s.exact, name) || s.pattern != nil && s.pattern.MatchString(name)
}

// Matches reports whether a name passes the filter.
func (f Filter) Matches(name string) bool {
	name = f.fold(name)
	return (f.wanted.isEmpty() || f.wanted.has(name)) && !f.excluded.has(name)
}

// Match returns the condition that a dimension's value passes its filter. It is empty for a filter without values.
// NULL is not excluded with a name, so what a value chooses and what its negation chooses add up to the whole.
func (f *Frame) Match(dimension, value string, values []string) string {
	filter := ParseFilter(dimension, values)
	return filter.condition(func(set nameSet) string { return f.inSet(set, value, filter.anyCase) })
}

// MatchAny is Match for an array of names. It passes if one of them is wanted, and none is excluded.
func (f *Frame) MatchAny(dimension, array string, values []string) string {
	filter := ParseFilter(dimension, values)
	return filter.condition(func(set nameSet) string {
		return "arrayExists(listed -> " + f.inSet(set, "listed", filter.anyCase) + ", " + array + ")"
	})
}

func (f Filter) condition(inSet func(nameSet) string) string {
	var both []string
	if !f.wanted.isEmpty() {
		both = append(both, inSet(f.wanted))
	}
	if !f.excluded.isEmpty() {
		both = append(both, "NOT ifNull("+inSet(f.excluded)+", false)")
	}
	if both == nil {
		return ""
	}
	return "(" + strings.Join(both, " AND ") + ")"
}

func (f *Frame) inSet(set nameSet, value string, anyCase bool) string {
	compared := value
	if anyCase {
		compared = "lowerUTF8(" + value + ")"
	}
	var either []string
	if set.exact != nil {
		either = append(either, compared+" IN "+f.BindList(set.exact))
	}
	if set.pattern != nil {
		either = append(either, "match("+compared+", "+f.Bind(set.pattern.String())+")")
	}
	if set.unknown {
		either = append(either, value+" IS NULL")
	}
	return "(" + strings.Join(either, " OR ") + ")"
}
