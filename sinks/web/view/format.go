package view

import (
	"cmp"
	"slices"
	"strings"
	"syscall"
	"time"
	"unicode/utf8"

	"golang.org/x/sys/unix"
	"golang.org/x/text/number"

	"github.com/sluice-hpc/sluice/schemas/columns"
	"github.com/sluice-hpc/sluice/sinks/report"
	"github.com/sluice-hpc/sluice/sinks/table"
)

// Absent stands for a value that does not exist, such as the end of a running job.
const Absent = "–"

// Instant spells a time in its own zone, as a date if it is midnight.
func Instant(t time.Time) string {
	return strings.TrimSuffix(t.Format("2 Jan 2006 15:04"), " 00:00")
}

// titles are those of the columns whose names would not read well.
var titles = map[string]string{
	"job_id": "Job", "array_job_id": "Array", "task_id": "Task", "range_tasks": "Tasks in range",
	"resubmit_of": "Repeats job", "mem_mib": "Memory (MiB)",
	"full_hours": "Hours full", "waiting_hours": "Hours with a queue",
	"wait_p50": "Median wait", "wait_p90": "90% within", "wait_p99": "99% within", "wait_max": "Longest",
	"usage_ratio": "Use ÷ share", "recovered_at": "Recovers",
	"account_usage_ratio": "Account's use ÷ share", "account_recovered_at": "Account recovers",
}

// titleWords make a title of any other name.
var titleWords = strings.NewReplacer(
	"gave_up_", "gave up: ", "_hours", "-hours", "_years", "", "_share", "", "seconds_", "time ", "_seconds", " time",
	"_", " ", "rgu", "RGU", "gpu", "GPU", "cpu", "CPU", "qos", "QOS", "tres", "TRES")

// Title spells a column's name for a reader: gpu_hours is GPU-hours.
func Title(column string) string {
	return cmp.Or(titles[column], Capitalize(titleWords.Replace(column)))
}

// Capitalize puts the first letter of a text in upper case.
func Capitalize(text string) string {
	_, size := utf8.DecodeRuneInString(text)
	return strings.ToUpper(text[:size]) + text[size:]
}

var (
	// precise columns are shown to three decimals, and prose columns may wrap.
	precise = []string{"rgu", "billed_rgu", "billed_gpus", "billing", "weight"}
	prose   = []string{"cause", "remedy", "reason", "record", "scrape_error", "command", "requested_tres"}
)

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
		return Cell{Text: table.Grouped(cell.Text), Numeric: true}
	case table.KindNull:
		if report.NullIsUnknown(column) {
			return Cell{Text: "unknown", Tone: Warn}
		}
		return Cell{Text: Absent, Tone: Faint}
	case table.KindTime:
		if t := row.Time(column); len(cell.Text) > len(time.DateOnly) {
			return Cell{Text: t.Format("2006-01-02 15:04"), Hint: cell.Text}
		}
	case table.KindJSON:
		if list := row.List(column); list != nil {
			return Cell{Text: strings.Join(list, ", "), Hint: strings.Join(list, ", ")}
		}
		return Cell{Text: cmp.Or(map[string]string{"true": "yes", "false": "no"}[cell.Text], cell.Text)}
	}
	shown := Cell{Text: table.Printable(cell.Text), Prose: slices.Contains(prose, column)}
	if column == "state" {
		shown.Tone = stateTones[cell.Text]
	}
	const longestUncut = 20
	if len(cell.Text) > longestUncut && !shown.Prose {
		shown.Hint = shown.Text
	}
	return shown
}

// Total spells a sum of a column, as Show spells its cells.
func Total(column string, sum float64) string {
	return Show(Row{column: table.Number(sum)}, column).Text
}

func showNumber(row Row, column string) Cell {
	x := row.Number(column)
	shown := Cell{Text: table.Figure(x), Hint: row[column].Text, Numeric: true}
	switch {
	case column == "signal" && x != 0:
		return Cell{Text: strings.TrimSpace(row[column].Text + " " + unix.SignalName(syscall.Signal(x))), Tone: Bad}
	case column == "signal":
		return Cell{Text: Absent, Tone: Faint}
	case report.UnitOf(column) == columns.ID:
		return Cell{Text: row[column].Text}
	case report.UnitOf(column) == columns.Seconds:
		shown.Text, shown.Hint = table.Duration(time.Duration(x)*time.Second), shown.Hint+" s"
	case report.UnitOf(column) == columns.Money:
		shown.Text = table.Prose.Sprintf("%.2f", x)
	case report.UnitOf(column) == columns.Share && column != "factor": // Slurm prints that as a fraction.
		shown.Text = table.Percent(x)
	case slices.Contains(precise, column) && x >= 0.01:
		shown.Text = table.Prose.Sprint(number.Decimal(x, number.MaxFractionDigits(3)))
	case x > 0 && report.IsGap(column):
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

// Name spells a dimension's value, as Row.Filter gives it.
func Name(dimension, value string) string {
	switch {
	case value == report.FilterNone && dimension == "gpu_model":
		return "(no GPU)"
	case value == report.FilterUnknown && (dimension == "person" || dimension == "supervisor"):
		return "(not listed)"
	}
	return report.Unescape(value)
}
