package report

import (
	"cmp"
	"encoding/hex"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/sluice-hpc/sluice/schemas/columns"
)

// jobOrder is a total order on runs: by one column, NULL last, then by their key.
// A cursor holds a row's place in it, so a page is not shifted by runs that arrive later.
type jobOrder struct {
	column           string
	descending, text bool
	// terms are the flag for NULL, the value, and the key.
	terms []string
}

func (q *request) jobOrder() jobOrder {
	sortable := slices.DeleteFunc(slices.Clone(jobColumns), func(c columns.Column) bool {
		return c.Unit == columns.List || c.Name == "cursor"
	})
	name, descending := q.sortColumn(sortable.Names())
	o := jobOrder{column: cmp.Or(name, "submit_time"), descending: descending}
	o.text = sortable.Pick(o.column)[0].Unit == columns.Text
	value := q.jobValue(o.column)
	missing, known := "toUInt8(isNull("+value+"))", "ifNull(toFloat64("+value+"), 0)"
	if descending {
		missing = "toUInt8(isNotNull(" + value + "))"
	}
	if o.text {
		known = "ifNull(CAST(" + value + " AS Nullable(String)), '')"
	}
	o.terms = []string{missing, known, "toUInt32(r.submit_time)", "r.key_id", "r.key_task", "r.attempt", "r.cluster"}
	return o
}

func (o jobOrder) clause() (terms []string) {
	for _, term := range o.terms {
		terms = append(terms, term+direction(o.descending))
	}
	return terms
}

func (o jobOrder) name() string {
	if o.descending {
		return "-" + o.column
	}
	return o.column
}

// cursor spells a row's place. The value goes as its bytes, so that no digit is lost.
func (o jobOrder) cursor() string {
	parts := slices.Clone(o.terms)
	parts[1] = "hex(" + parts[1] + ")"
	return fmt.Sprintf("concatWithSeparator('.', '%s', %s)", o.name(), strings.Join(parts, ", "))
}

var cursorParts = regexp.MustCompile(
	`^(-?\w+)\.([01])\.((?:[0-9A-F]{2})*)\.(\d{1,10}\.\d{1,19}\.-?\d{1,18}\.\d{1,10})\.(.+)$`)

// after returns the condition for the rows that follow the request's cursor. It is empty without one.
func (o jobOrder) after(q *request) string {
	cursor := q.text("after")
	if cursor == "" {
		return ""
	}
	parts := cursorParts.FindStringSubmatch(cursor)
	if parts == nil || parts[1] != o.name() || !o.text && len(parts[3]) != hex.EncodedLen(8) {
		q.refuse("after", "this is not the cursor of a row in this order")
		return ""
	}
	value, comparison := "unhex('"+parts[3]+"')", ">"
	if !o.text {
		value = "reinterpretAsFloat64(" + value + ")"
	}
	if o.descending {
		comparison = "<"
	}
	return fmt.Sprintf("(%s) %s (%s, %s, %s, %s)", strings.Join(o.terms, ", "), comparison,
		parts[2], value, strings.ReplaceAll(parts[4], ".", ", "), q.frame.Bind(parts[5]))
}
