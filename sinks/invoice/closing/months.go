package closing

import (
	"time"

	"github.com/sluice-hpc/sluice/pipeline/rates"
)

// monthLayout is how a closing names its month.
const monthLayout = "2006-01"

// monthName spells 2025-03 as March 2025.
func monthName(month string) string {
	first, _ := time.Parse(monthLayout, month) // a closing wrote it
	return first.Format("January 2006")
}

func addMonths(month string, count int) string {
	first, _ := time.Parse(monthLayout, month) // a closing wrote it
	return first.AddDate(0, count, 0).Format(monthLayout)
}

// skippedMonths returns the open months between one that is being closed and the last closed one before it.
func skippedMonths(book *rates.Book, month string) (skipped []string) {
	var previous string
	for _, closed := range book.Closings {
		if closed.Month < month {
			previous = max(previous, closed.Month)
		}
	}
	for open := addMonths(previous, 1); previous != "" && open < month; open = addMonths(open, 1) {
		skipped = append(skipped, open)
	}
	return skipped
}
