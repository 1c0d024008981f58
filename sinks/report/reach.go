package report

import (
	"net/url"
	"time"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sinks/query"
)

// Reach returns a time [from, to), in Unix seconds, that holds every period which a question asks about. It needs no
// ledger, so it is open where a bound is left to that, and has room for any zone that the site may have.
func Reach(report *Report, values url.Values) (from, to int64, err error) {
	q := newRequest(nil, report, values, Viewer{})
	p := query.Period{From: q.instant("from"), To: q.instant("to"), Every: query.Every(q.text("every"))}
	q.From, q.To = p.From, p.To
	if q.requireOrder(); q.err != nil {
		return 0, 0, q.err
	}
	from, to = p.From.Unix(), schemas.LatestTime
	if !p.To.IsZero() {
		to = p.To.Unix()
	}
	switch {
	case p.From.IsZero():
	case q.text("compare") != "" && p.To.IsZero():
		from = 0
	case q.text("compare") != "":
		// In another zone, the same bounds may be whole months, and the months before them a little longer.
		from = q.earlier(p).From.AddDate(0, 0, -4).Unix()
	}
	const widestOffset = int64(15 * time.Hour / time.Second)
	return max(from-widestOffset, 0), min(to+widestOffset, schemas.LatestTime), q.err
}
