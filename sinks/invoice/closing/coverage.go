package closing

import (
	"cmp"
	"context"
	"net/url"
	"slices"
	"time"

	"github.com/sluice-hpc/sluice/pipeline/rates"
	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sinks/query"
	"github.com/sluice-hpc/sluice/sinks/report"
	"github.com/sluice-hpc/sluice/sinks/table"
)

// missingTime returns sentences on the parts of a month that are yet to come, or that the ledger does not cover.
func (l *ledger) missingTime(ctx context.Context, month *schemas.Closing, now time.Time) (sentences []string, _ error) {
	until := min(month.Until, now.Unix())
	if until < month.Until {
		sentences = []string{monthName(month.Month) + " is not over."}
	}
	covered := l.facts.Clusters()
	clusters := slices.Compact(slices.Sorted(slices.Values(slices.Concat(covered, l.book.ConfiguredClusters()))))
	if len(clusters) == 0 {
		return append(sentences, "The ledger covers no cluster."), nil
	}
	reader := l.reader.ForOnePage()
	for _, cluster := range clusters {
		for _, span := range timeInService(l.book, cluster, month.Since, until) {
			if !slices.Contains(covered, cluster) {
				sentences = append(sentences, "The ledger has no jobs of "+cluster+".")
				break
			}
			question, err := reader.Prepare(ctx, report.Periods, url.Values{
				"from": {table.Instant(span.Since)}, "to": {table.Instant(span.Until)},
				"timezone": {month.Timezone}, "cluster": {cluster},
			}, administrator)
			if err != nil {
				return nil, err
			}
			sentences = append(sentences, question.Uncovered...)
		}
	}
	return slices.Compact(sentences), nil
}

// timeInService returns what the site file's downtimes leave of [since, until), in Unix seconds. A cluster that is
// retired, or not yet running, has a downtime with an open end.
func timeInService(book *rates.Book, cluster string, since, until int64) query.Coverage {
	history := book.Cluster(cluster)
	var downtimes []query.OutageListing
	for _, span := range history.Settings.Downtimes {
		from, to := history.Bounds(span)
		downtimes = append(downtimes, query.OutageListing{Cluster: cluster, Since: from, Until: to})
	}
	slices.SortFunc(downtimes, func(a, b query.OutageListing) int { return cmp.Compare(a.Since, b.Since) })
	whole := query.Span{Cluster: cluster, Since: time.Unix(since, 0).UTC(), Until: time.Unix(until, 0).UTC()}
	return query.Coverage{whole}.Unlisted(downtimes)
}
