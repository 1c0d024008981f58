package report

import (
	"context"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sinks/query"
)

// Listing is what the people list says of a viewer.
type Listing struct {
	// Logins are those that it gives, or once gave, to the viewer.
	Logins []string `ch:"logins"`
	// Supervised counts the other people whom they supervise, or once did.
	Supervised uint64 `ch:"supervised"`
}

// Listed reports whether the list names the viewer at all.
func (l Listing) Listed() bool { return len(l.Logins) > 0 || l.Supervised > 0 }

// Listing looks a person up in the people list.
func (r *Reader) Listing(ctx context.Context, person string) (listing Listing, err error) {
	if person == "" {
		return listing, nil
	}
	err = r.conn.QueryRow(ctx, `SELECT
			arraySort(groupUniqArrayIf(h.login, h.person = {person:String})) AS logins,
			toUInt64(length(groupUniqArrayIf(h.person,
				has(h.supervisors, {person:String}) AND h.person != {person:String}))) AS supervised
		FROM login_history AS h WHERE h.person IS NOT NULL`, clickhouse.Named("person", person)).ScanStruct(&listing)
	return listing, err
}

// membership is a time [Since, Until), in Unix seconds, in which a viewer belonged to an account.
type membership struct {
	Cluster string `ch:"cluster"`
	Account string `ch:"account"`
	Since   int64  `ch:"first"`
	Until   int64  `ch:"last"`
}

// ownAwards returns the condition that the viewer is a member of the award r. It is empty for an administrator.
// A member may see a run under one of its accounts in one of its months, or has an association with such an account
// during it, themselves or through somebody whom they supervise.
func (q *request) ownAwards(ctx context.Context) string {
	if q.viewer.Everything || q.err != nil {
		return ""
	}
	memberships, err := remember(q.reader, fmt.Sprintf("memberships of %#v", q.viewer), func() ([]membership, error) {
		byRuns, err := q.reader.membershipsByRuns(ctx, q.viewer)
		if err != nil {
			return nil, err
		}
		frame := query.NewFrame(time.UTC)
		associated, err := query.Select[membership](ctx, q.reader.conn, frame.Query(selectAssociated(frame, q.viewer)))
		return append(byRuns, associated...), err
	})
	if q.fail(err); len(memberships) == 0 {
		return "false"
	}
	var clusters, accounts, spans []string
	for _, m := range memberships {
		clusters, accounts = append(clusters, m.Cluster), append(accounts, strings.ToLower(m.Account))
		spans = append(spans, fmt.Sprintf("(%d, %d)", m.Since, m.Until))
	}
	return fmt.Sprintf("arrayExists((on_cluster, of_account, span) -> ifNull(r.cluster = on_cluster, true) AND "+
		"has(r.accounts, of_account) AND span.1 < toInt64(r.end) AND span.2 > toInt64(r.start), %s, %s, [%s])",
		q.frame.BindList(clusters), q.frame.BindList(accounts), strings.Join(spans, ", "))
}

// membershipsByRuns goes by whole months, which rollups can answer.
func (r *Reader) membershipsByRuns(ctx context.Context, viewer Viewer) (memberships []membership, err error) {
	asked := url.Values{"by": {"cluster,account"}, "every": {"month"}, "fields": {"jobs"}, "sort": {"period"}}
	question, err := r.Prepare(ctx, Usage, asked, viewer)
	if err != nil {
		return nil, err
	}
	usage, err := r.Answer(ctx, question)
	if err != nil {
		return nil, err
	}
	latest := map[[2]string]int{}
	for cells, err := range usage.Rows {
		if err != nil {
			return nil, err
		}
		month, _ := time.Parse(time.RFC3339, cells[0].Text) // The report wrote it.
		month = month.In(question.Zone)
		m := membership{cells[1].Text, cells[2].Text, month.Unix(), month.AddDate(0, 1, 0).Unix()}
		key := [2]string{m.Cluster, m.Account}
		if i, found := latest[key]; found && memberships[i].Until == m.Since {
			memberships[i].Until = m.Until
		} else {
			latest[key], memberships = len(memberships), append(memberships, m)
		}
	}
	return memberships, nil
}

// selectAssociated selects the memberships that Slurm's associations give to the logins of a viewer's people.
func selectAssociated(frame *query.Frame, viewer Viewer) query.Clauses {
	person := frame.Bind(viewer.Person)
	return query.Clauses{
		With: []string{fmt.Sprintf("toInt64(%d) AS forever", schemas.LatestTime)},
		Columns: []string{
			"DISTINCT CAST(a.cluster AS String) AS cluster", "a.account AS account",
			"greatest(toInt64(a.since), toInt64(h.since)) AS first",
			"least(ifNull(toInt64(a.until), forever), ifNull(toInt64(h.until), forever)) AS last",
		},
		From:  "associations AS a",
		Joins: []query.Join{{Kind: "INNER", Table: "login_history AS h", On: "h.login = a.user"}},
		Where: []string{
			person + " != ''", "(h.person = " + person + " OR has(h.supervisors, " + person + "))",
			"(h.cluster = a.cluster OR h.cluster = '' AND NOT has(h.overridden_on, a.cluster))", "first < last",
		},
	}
}

// everybodysRuns is runs for the totals of awards, which members see whole. ownAwards must have chosen the awards.
func (q *request) everybodysRuns(except ...string) query.Runs {
	asAdministrator := *q
	asAdministrator.viewer = Viewer{Everything: true}
	return asAdministrator.runs(except...)
}
