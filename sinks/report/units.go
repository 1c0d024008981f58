package report

import (
	"regexp"
	"strings"
	"sync"

	"github.com/sluice-hpc/sluice/schemas/columns"
)

// declaredUnits has the unit of each column in the catalogue, by its name.
var declaredUnits = sync.OnceValue(func() map[string]columns.Unit {
	declared := map[string]columns.Unit{}
	for _, r := range Reports() {
		for _, column := range r.Columns {
			declared[column.Name] = column.Unit
		}
	}
	declared["pace"] = columns.Share // It reads best as a percentage, though it can pass 1.
	return declared
})

// comparedName matches the columns that comparisons and dry runs make of another, whose name is its second group.
var comparedName = regexp.MustCompile(`^(` + previousPrefix + `)?(.+?)(_before|_after)?$`)

// UnitOf returns the unit of a column of any of sluice's own tables. One that the catalogue does not declare takes the
// unit that its name ends in, if any.
func UnitOf(column string) columns.Unit {
	if unit, found := declaredUnits()[column]; found || column == "" {
		return unit
	}
	switch name := comparedName.FindStringSubmatch(column)[2]; {
	case strings.HasSuffix(name, changeSuffix):
		return columns.Share
	case strings.HasSuffix(name, "_seconds"):
		return columns.Seconds
	case strings.HasSuffix(name, "_hours"):
		return columns.Hours
	default:
		return declaredUnits()[name]
	}
}

var gapName = regexp.MustCompile(`(^|_)un(known|counted|billed|priced|timed|metered)_`)

// IsGap reports whether a column says what other columns leave out as unknown.
func IsGap(column string) bool { return gapName.MatchString(column) }

// NullIsUnknown reports whether NULL in a column stands for an unknown amount, rather than for none.
func NullIsUnknown(column string) bool {
	switch UnitOf(column) {
	case columns.Hours, columns.Years, columns.Money:
		return true
	case columns.Share:
		return false
	}
	return strings.Contains(column, "gpu") || strings.Contains(column, "rgu")
}
