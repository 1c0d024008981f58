package invoice

import (
	"strings"
	"time"

	"github.com/sluice-hpc/sluice/schemas"
)

// ParseMonth returns the first instant, in now's zone, of a month such as 2025-03. Empty text, or "last", is the last
// month that was over at now.
func ParseMonth(text string, now time.Time) (time.Time, error) {
	if text == "" || strings.EqualFold(text, "last") {
		return schemas.StartOfDay(now.Year(), now.Month()-1, 1, now.Location()), nil
	}
	year, month, err := schemas.Date(text).Month()
	if err != nil {
		return time.Time{}, err
	}
	return schemas.StartOfDay(year, month, 1, now.Location()), nil
}

// end returns the next month's first instant, which is not midnight where the clocks skip that.
func (r Request) end() time.Time {
	return schemas.StartOfDay(r.Month.Year(), r.Month.Month()+1, 1, r.Month.Location())
}
