package schemas

import (
	"cmp"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

// MaxAttributes is how many further columns a row of the people list may have.
const MaxAttributes = 200

// SortedAttributes puts attributes in order, in place, and drops those that repeat another.
func SortedAttributes(attributes []*Property) []*Property {
	compare := func(a, b *Property) int { return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Value, b.Value)) }
	slices.SortFunc(attributes, compare)
	return slices.CompactFunc(attributes, func(a, b *Property) bool { return compare(a, b) == 0 })
}

// AttributeName spells the heading of a further column of the people list as reports name it: "Member Type" is
// member_type. It is empty for a heading without a letter or a digit.
func AttributeName(heading string) string {
	words := strings.FieldsFunc(norm.NFC.String(strings.ToLower(heading)), func(r rune) bool {
		return !unicode.In(r, unicode.Letter, unicode.Mark, unicode.Digit)
	})
	return strings.Clone(strings.Join(words, "_"))
}
