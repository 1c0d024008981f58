package report

import (
	"context"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sinks/query"
)

var (
	timezoneParameter = Parameter{Name: "timezone", Help: "zone of dates, periods and printed times", Default: "UTC"}
	periodParameters  = []Parameter{
		{Name: "from", Type: TypeTime, Help: "start, inclusive: a date, RFC 3339, or a time ago such as 30d (default: the first run)"},
		{Name: "to", Type: TypeTime, Help: "end, exclusive (default: the last that the ledger knows of)"},
		timezoneParameter,
	}
	everyParameter = Parameter{Name: "every", Help: "one row for each such period", Choices: []string{"hour", "day", "week", "month", "year"}}
)

var timeAgo = regexp.MustCompile(`^-?(\d{1,5}) ?(h|d|w|mo|y)$`)

// ParseTime reads a parameter of TypeTime. Days, weeks, months and years ago are
// counted on the zone's calendar. An empty text is the zero time.
func ParseTime(text string, zone *time.Location, now time.Time) (time.Time, error) {
	now = now.In(zone)
	word := strings.ToLower(text)
	switch word {
	case "now":
		return now, nil
	case "today":
		text = now.Format(time.DateOnly)
	case "yesterday":
		text = now.AddDate(0, 0, -1).Format(time.DateOnly)
	}
	if ago := timeAgo.FindStringSubmatch(word); ago != nil {
		n, _ := strconv.Atoi(ago[1])
		firstOfMonth := now.AddDate(0, 0, 1-now.Day())
		monthsAgo := func(months int) time.Time {
			lastDay := firstOfMonth.AddDate(0, 1-months, -1).Day()
			return firstOfMonth.AddDate(0, -months, min(now.Day(), lastDay)-1)
		}
		return map[string]time.Time{
			"h": now.Add(-time.Duration(n) * time.Hour), "d": now.AddDate(0, 0, -n), "w": now.AddDate(0, 0, -7*n),
			"mo": monthsAgo(n), "y": monthsAgo(12 * n),
		}[ago[2]], nil
	}
	t, err := schemas.Date(text).In(zone)
	if err != nil {
		return t, fmt.Errorf("%w; or a time ago in h, d, w, mo or y, such as 30d", err)
	}
	// Where the clocks skip midnight, time.Date answers with the day before.
	if wall, zoned, _ := schemas.Date(text).Wall(); text != "" && !zoned && t.Day() != wall.Day() {
		_, t = t.ZoneBounds()
	}
	return t, nil
}

// instant returns a time parameter, within the range of the ledger; zero if not given.
func (q *request) instant(name string) time.Time {
	text := q.text(name)
	t, err := ParseTime(text, q.Zone, q.now)
	if q.check(name, err); text == "" {
		return t
	}
	return time.Unix(min(max(t.Unix(), schemas.EarliestTime), schemas.LatestTime), 0).In(q.Zone)
}

// settlePeriod sets From and To. What was not given is taken from the ledger, or from
// those of its runs r that meet some conditions, which spares reading the rest.
func (q *request) settlePeriod(ctx context.Context, sought ...string) {
	q.From, q.To = q.instant("from"), q.instant("to")
	if !q.From.IsZero() && !q.To.IsZero() {
		if !q.To.After(q.From) {
			q.refuse("to", "%s is not after %s; the end is exclusive", q.To.Format(time.RFC3339), q.From.Format(time.RFC3339))
		}
		return
	}
	clusters := q.matching("cluster")
	if !q.viewer.Everything {
		sought = nil // the period would tell when somebody else's jobs ran
	}
	sought = append(sought, clusters)
	// No run ends before its submission, so the latest submission rules out most of the ledger.
	// The second more takes in runs of no length at the very end.
	extent := selectOne[struct {
		First uint32 `ch:"first"`
		Last  uint32 `ch:"last"`
	}](ctx, q, fmt.Sprintf(`WITH assumeNotNull((SELECT (min(submit_time), max(submit_time)) FROM runs AS r%s)) AS submitted
		SELECT toUInt32(submitted.1) AS first,
			toUInt32(greatest(max(proven_until) + 1, (SELECT max(scraped) FROM last_scrapes AS r%s))) AS last
		FROM runs AS r%s`, whereAll(sought...), whereAll(clusters), whereAll(append(sought, "reach >= submitted.2")...)))
	first, last := time.Unix(int64(extent.First), 0), time.Unix(int64(extent.Last), 0)
	if extent.First == 0 {
		first, last = q.now, q.now
	}
	if q.text("every") != "" {
		// ClickHouse's calendar breaks down near 1970.
		first = time.Unix(max(first.Unix(), schemas.EarliestTime), 0)
	}
	if q.From.IsZero() {
		if q.From = first.In(q.Zone); !q.To.IsZero() && !q.To.After(first) {
			q.From = q.To.Add(-time.Second)
		}
	}
	if q.To.IsZero() {
		q.To = time.Unix(max(last.Unix(), q.From.Unix()+1), 0).In(q.Zone)
	}
}

// selectOne asks the ledger for a fact that shapes the query.
func selectOne[Row any](ctx context.Context, q *request, sql string) (row Row) {
	if q.err != nil {
		return row
	}
	rows, err := query.Select[Row](ctx, q.reader.Conn(), query.Query{SQL: sql, Args: q.Args})
	if q.fail(err); len(rows) > 0 {
		row = rows[0]
	}
	return row
}

// utc spells an instant as a parameter of a view.
func utc(t time.Time) string { return query.Quote(t.UTC().Format(time.RFC3339)) }

// timeOf spells an instant in an expression.
func timeOf(t time.Time) string {
	return "toDateTime(" + query.Quote(t.UTC().Format(time.DateTime)) + ", 'UTC')"
}

// between calls a view with the period.
func (q *request) between(view string) string {
	return fmt.Sprintf("%s(from = %s, to = %s)", view, utc(q.From), utc(q.To))
}

// byPeriod calls a view with the period, how it is divided, and any more arguments.
func (q *request) byPeriod(view string, more ...string) string {
	every := q.text("every")
	if every == "" {
		every = "all"
	}
	return fmt.Sprintf("%s(from = %s, to = %s, every = '%s', timezone = %s)", view, utc(q.From), utc(q.To), every, strings.Join(append([]string{q.zone()}, more...), ", "))
}

// listArgument hands a filter's values to a view, whose parameter has the plural of its name.
func (q *request) listArgument(filter string) string {
	return filter + "s = " + q.bindList(append([]string{}, q.wanted(filter)...))
}

func (q *request) zone() string { return query.Quote(q.Zone.String()) }

// local shows a time in the request's zone.
func (q *request) local(time string) string { return "toTimeZone(" + time + ", " + q.zone() + ")" }

// everyOr is everyParameter with a default.
func everyOr(byDefault string) Parameter {
	every := everyParameter
	every.Default = byDefault
	return every
}
