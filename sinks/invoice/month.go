package invoice

import (
	"fmt"
	"time"

	"github.com/sluice-hpc/sluice/schemas"
)

// ParseMonth returns the first instant, in now's zone, of a month such as 2025-03. Empty text is the last month that
// was over at now.
func ParseMonth(text string, now time.Time) (time.Time, error) {
	if text == "" {
		return schemas.StartOfDay(now.Year(), now.Month()-1, 1, now.Location()), nil
	}
	month, hasOffset, err := schemas.Date(text).Wall()
	if err != nil || hasOffset || !month.Equal(schemas.StartOfDay(month.Year(), month.Month(), 1, time.UTC)) {
		return time.Time{}, fmt.Errorf("%q is not a year and month such as 2025-03", text)
	}
	return schemas.StartOfDay(month.Year(), month.Month(), 1, now.Location()), nil
}

// end returns the next month's first instant, which is not midnight where the clocks skip that.
func (r Request) end() time.Time {
	return schemas.StartOfDay(r.Month.Year(), r.Month.Month()+1, 1, r.Month.Location())
}
