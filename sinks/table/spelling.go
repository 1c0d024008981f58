package table

import (
	"time"

	"golang.org/x/text/language"
	"golang.org/x/text/message"
)

// Prose formats text for people to read, in which numbers have thousands separators.
var Prose = message.NewPrinter(language.English)

// Instant spells a time to the second, in its own zone, as every flag and parameter accepts it.
func Instant(t time.Time) string { return t.Format(time.RFC3339) }

// UnixInstant spells Unix seconds as an Instant in UTC.
func UnixInstant(seconds int64) string { return Instant(time.Unix(seconds, 0).UTC()) }
