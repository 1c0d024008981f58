package table

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"golang.org/x/text/language"
	"golang.org/x/text/message"
	"golang.org/x/text/number"
)

// Prose formats text for people to read, in which numbers have thousands separators.
var Prose = message.NewPrinter(language.English)

// MinuteLayout spells a time for a reader who is told its zone.
const MinuteLayout = "2006-01-02 15:04"

// Instant spells a time to the second, in its own zone, as every flag and parameter accepts it.
func Instant(t time.Time) string { return t.Format(time.RFC3339) }

// UnixInstant spells Unix seconds as an Instant in UTC.
func UnixInstant(seconds int64) string { return Instant(time.Unix(seconds, 0).UTC()) }

// Figure spells a number with three digits or more, and commas between its thousands. NaN is "unknown". No number but
// 0 is spelled as 0, and none with an exponent.
func Figure(x float64) string {
	const smallest = 1e-6
	switch size := math.Abs(x); {
	case math.IsNaN(x):
		return "unknown"
	case size > 0 && size < smallest:
		return "≈0"
	case size > 0 && size < 0.01:
		rounded, _ := strconv.ParseFloat(fmt.Sprintf("%.2g", x), 64)
		return strconv.FormatFloat(rounded, 'f', -1, 64)
	}
	return Prose.Sprint(number.Decimal(x, number.MaxFractionDigits(decimalsFor(x))))
}

// decimalsFor returns the decimals that give a number of 1 or more three digits.
func decimalsFor(x float64) int {
	switch size := math.Abs(x); {
	case size < 10:
		return 2
	case size < 100:
		return 1
	}
	return 0
}

// Counted spells a number of things, such as "1 run" or "1,200 runs".
func Counted[N int | uint64](n N, thing string) string {
	if n != 1 {
		thing += "s"
	}
	return Prose.Sprintf("%d %s", n, thing)
}

var beforeThousands = regexp.MustCompile(`^(-?\d+)(\d{3})`)

// Grouped spells a decimal with all its digits, and commas between its thousands.
func Grouped(decimal string) string {
	for beforeThousands.MatchString(decimal) {
		decimal = beforeThousands.ReplaceAllString(decimal, "$1,$2")
	}
	return decimal
}

// Percent spells a share of 1. NaN is "unknown".
func Percent(share float64) string {
	if math.IsNaN(share) {
		return "unknown"
	}
	return Prose.Sprintf("%.1f%%", 100*share)
}

// Duration spells a length of time in its two largest units.
func Duration(d time.Duration) string {
	s := int64(d.Round(time.Second).Seconds())
	switch {
	case s < 60:
		return fmt.Sprintf("%d s", s)
	case s < 3600:
		return fmt.Sprintf("%d min", s/60)
	case s < 48*3600:
		return strings.TrimSuffix(fmt.Sprintf("%d h %d min", s/3600, s%3600/60), " 0 min")
	}
	return strings.TrimSuffix(Prose.Sprintf("%d d %d h", s/86400, s%86400/3600), " 0 h")
}
