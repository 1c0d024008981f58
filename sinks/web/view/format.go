package view

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"golang.org/x/text/number"

	"github.com/sluice-hpc/sluice/schemas/columns"
	"github.com/sluice-hpc/sluice/sinks/report"
	"github.com/sluice-hpc/sluice/sinks/table"
)

// Absent stands for a value that does not exist, such as the end of a running job.
const Absent = "–"

// Number spells a figure with about three digits or more. NaN is "unknown", and
// no figure above 0 rounds to 0.
func Number(x float64) string {
	decimals := 0
	switch size := math.Abs(x); {
	case math.IsNaN(x):
		return "unknown"
	case size > 0 && size < 0.01:
		return fmt.Sprintf("%.1g", x)
	case size < 10:
		decimals = 2
	case size < 100:
		decimals = 1
	}
	return table.Prose.Sprint(number.Decimal(x, number.MaxFractionDigits(decimals)))
}

var beforeThousands = regexp.MustCompile(`^(-?\d+)(\d{3})`)

// Grouped spells a decimal with all its digits, and commas between its thousands.
func Grouped(decimal string) string {
	for beforeThousands.MatchString(decimal) {
		decimal = beforeThousands.ReplaceAllString(decimal, "$1,$2")
	}
	return decimal
}

// Percent spells a share of 1.
func Percent(share float64) string {
	if math.IsNaN(share) {
		return "unknown"
	}
	return fmt.Sprintf("%.1f%%", 100*share)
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
	return strings.TrimSuffix(fmt.Sprintf("%d d %d h", s/86400, s%86400/3600), " 0 h")
}

// Instant spells a time in its own zone, as a date if it is midnight.
func Instant(t time.Time) string {
	return strings.TrimSuffix(t.Format("2 Jan 2006 15:04"), " 00:00")
}

var titleWords = strings.NewReplacer(
	"full_hours", "hours full", "waiting_hours", "hours with a queue", "gave_up_", "gave up: ",
	"_hours", "-hours", "_years", "", "_share", "", "seconds_", "time ", "_seconds", " time",
	"wait_p50", "median wait", "wait_p90", "90% within", "wait_p99", "99% within", "wait_max", "longest",
	"_", " ", "rgu", "RGU", "gpu", "GPU", "cpu", "CPU", "qos", "QOS", "tres", "TRES",
	"array_job_id", "array", "job_id", "job", "mem_mib", "memory (MiB)")

// Title spells a column's name for a reader: gpu_hours is GPU-hours.
func Title(column string) string { return Capitalize(titleWords.Replace(column)) }

// Capitalize puts the first letter of a text in upper case.
func Capitalize(text string) string {
	_, size := utf8.DecodeRuneInString(text)
	return strings.ToUpper(text[:size]) + text[size:]
}

// units are those that the catalogue declares, by the column's name.
var units = sync.OnceValue(func() map[string]columns.Unit {
	declared := map[string]columns.Unit{}
	for _, r := range report.Reports() {
		for _, column := range r.Columns {
			declared[column.Name] = column.Unit
		}
	}
	declared["pace"] = columns.Share // It reads best as a percentage, though it can pass 1.
	return declared
})

// unitOf returns a column's unit. The columns of status are not declared, and name their unit if it is seconds.
func unitOf(column string) columns.Unit {
	if strings.HasSuffix(column, "_seconds") {
		return columns.Seconds
	}
	return units()[column]
}

var (
	// precise columns are shown to three decimals, and prose columns may wrap.
	precise = []string{"rgu", "billed_rgu", "billed_gpus", "billing", "weight"}
	prose   = []string{"cause", "remedy", "reason", "record", "scrape_error", "command", "requested_tres"}
)

// nullIsUnknown reports whether NULL in a column stands for an unknown amount, rather than for none.
func nullIsUnknown(column string) bool {
	switch unitOf(column) {
	case columns.Hours, columns.Years, columns.Money:
		return true
	case columns.Share:
		return false
	}
	return strings.Contains(column, "gpu") || strings.Contains(column, "rgu")
}

var stateTones = map[string]Tone{
	"RUNNING": Good, "PENDING": Faint, "FAILED": Bad, "NODE_FAIL": Bad, "OUT_OF_MEMORY": Bad,
	"TIMEOUT": Warn, "PREEMPTED": Warn,
}

// Show spells a row's cell. Where it rounds, the hint has every digit.
func Show(row Row, column string) Cell {
	cell := row[column]
	switch cell.Kind {
	case table.KindNumber:
		return showNumber(row, column)
	case table.KindDecimal:
		return Cell{Text: Grouped(cell.Text), Numeric: true}
	case table.KindNull:
		if nullIsUnknown(column) {
			return Cell{Text: "unknown", Tone: Warn}
		}
		return Cell{Text: Absent, Tone: Faint}
	case table.KindTime:
		if t := row.Time(column); !t.IsZero() {
			return Cell{Text: t.Format("2006-01-02 15:04"), Hint: cell.Text}
		}
	case table.KindJSON:
		if list := row.List(column); list != nil {
			return Cell{Text: strings.Join(list, ", "), Hint: strings.Join(list, ", ")}
		}
		return Cell{Text: cmp.Or(map[string]string{"true": "yes", "false": "no"}[cell.Text], cell.Text)}
	}
	shown := Cell{Text: cell.Text, Prose: slices.Contains(prose, column)}
	if column == "state" {
		shown.Tone = stateTones[cell.Text]
	}
	const longestUncut = 20
	if len(cell.Text) > longestUncut && !shown.Prose {
		shown.Hint = cell.Text
	}
	return shown
}

func showNumber(row Row, column string) Cell {
	x := row.Number(column)
	shown := Cell{Text: Number(x), Hint: row[column].Text, Numeric: true}
	switch {
	case unitOf(column) == columns.ID:
		return Cell{Text: row[column].Text}
	case unitOf(column) == columns.Seconds:
		shown.Text, shown.Hint = Duration(time.Duration(x)*time.Second), shown.Hint+" s"
	case unitOf(column) == columns.Money:
		shown.Text = table.Prose.Sprintf("%.2f", x)
	case unitOf(column) == columns.Share:
		shown.Text = Percent(x)
	case slices.Contains(precise, column) && x >= 0.01:
		shown.Text = table.Prose.Sprint(number.Decimal(x, number.MaxFractionDigits(3)))
	case x > 0 && isGap(column):
		shown.Tone = Warn
	}
	if x == 0 {
		shown.Tone = Faint
	}
	if shown.Hint == shown.Text {
		shown.Hint = ""
	}
	return shown
}

// Tabulate lays out some columns of data. adjust, unless nil, may change each
// cell. There is no table without rows.
func Tabulate(data Data, shown []string, adjust func(row Row, column string, cell *Cell)) *Table {
	if len(data.Rows) == 0 {
		return nil
	}
	result := &Table{Rows: make([][]Cell, len(data.Rows))}
	for _, column := range shown {
		numeric := unitOf(column) == columns.Hours
		for i, row := range data.Rows {
			cell := Show(row, column)
			if numeric = numeric || cell.Numeric; adjust != nil {
				adjust(row, column, &cell)
			}
			result.Rows[i] = append(result.Rows[i], cell)
		}
		for _, cells := range result.Rows {
			cells[len(cells)-1].Numeric = numeric
		}
		result.Columns = append(result.Columns, Column{Title: Title(column), Numeric: numeric})
	}
	return result
}

// Name spells a dimension's value, as Row.Filter gives it.
func Name(dimension, value string) string {
	switch {
	case value == report.FilterNone && dimension == "gpu_model":
		return "(no GPU)"
	case value == report.FilterUnknown && (dimension == "person" || dimension == "supervisor"):
		return "(not listed)"
	}
	return value
}

// Gauge draws each row's part of a whole beside a column's figure.
func Gauge(result *Table, data Data, shown []string, column string, whole float64) {
	for i, row := range data.Rows {
		if part := math.Round(1000*row.Number(column)/whole) / 10; part >= 0 {
			result.Rows[i][slices.Index(shown, column)].Bar = &part
		}
	}
}
