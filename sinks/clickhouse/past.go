package clickhouse

import (
	"context"
	"fmt"
	"slices"

	"github.com/sluice-hpc/sluice/schemas"
)

// This file finds, in the index of reports, the messages that bear on a period of an earlier ledger.

// LastMessageOf returns the sequence of an import's last message with runs; 0 if it has none.
func (l *Ledger) LastMessageOf(ctx context.Context, change uint64) (last uint64, err error) {
	err = l.conn.QueryRow(ctx, fmt.Sprint("SELECT toUInt64(max(sequence)) FROM reports WHERE change = ", change)).
		Scan(&last)
	return last, err
}

// PlanPast returns what to replay. The database must have all the messages that the question is about.
func (l *Ledger) PlanPast(ctx context.Context, q schemas.PastQuestion) (plan schemas.PastPlan, err error) {
	// A run with a partial key is tied to its duplicate only by their rows, so all that came before is needed.
	partial, err := l.hasRow(ctx, "runs", fmt.Sprintf("bitAnd(traits, %d) != 0", schemas.TraitsOfPartialKey))
	if err != nil {
		return plan, err
	}
	// The same holds for a job with loose reports: they have several keys, and a change of state may come at any time.
	looseReports := fmt.Sprintf("sequence <= %d AND attempt = %d", q.Through, uint32(schemas.LooseAttempt))
	loose, err := l.hasRow(ctx, "reports", looseReports)
	if err != nil {
		return plan, err
	}
	if partial || loose {
		q.From = 0
	}
	sources := pastSources(q)
	if loose {
		sources = append(sources, "reports WHERE "+looseReports)
	}
	for _, source := range sources {
		var sequences []uint64
		err := l.conn.QueryRow(ctx, "SELECT groupUniqArray(toUInt64(sequence)) FROM "+source).Scan(&sequences)
		if err != nil {
			return plan, fmt.Errorf("reading the index of reports: %w", err)
		}
		plan.Messages = append(plan.Messages, sequences...)
	}
	slices.Sort(plan.Messages)
	plan.Messages = slices.Compact(plan.Messages)
	if plan.Incomplete, err = l.incompleteRuns(ctx, q, plan.Messages); err != nil {
		return plan, err
	}
	if plan.Spans, err = l.fileSpans(ctx, q.Through); err != nil {
		return plan, err
	}
	plan.Scraped, err = l.lastScrapeMessages(ctx)
	return plan, err
}

const runHash = "cityHash64(" + runKey + ")"

// earlierReports is the condition for the reports that the ledger had of runs from before the period.
func earlierReports(q schemas.PastQuestion) string {
	return fmt.Sprintf("sequence <= %d AND submit_time < toDateTime(%d)", q.Through, q.From)
}

// pastSources returns tables whose column sequence, between them, names the messages to replay. Their order matters
// while workers go on: a run that leaves the second has entered the third.
func pastSources(q schemas.PastQuestion) []string {
	had, from := fmt.Sprint("sequence <= ", q.Through), fmt.Sprintf("toDateTime(%d)", q.From)
	earlier := earlierReports(q)
	altered := fmt.Sprintf("submit_time < %s AND (sequence > %d OR change IN [%s])",
		from, q.Through, numberList(append([]uint64{0xFFFFFFFF}, q.Reversed...)))
	sources := []string{
		// The runs that were submitted in the period.
		fmt.Sprintf("reports WHERE %s AND submit_time >= %s AND submit_time < toDateTime(%d)", had, from, q.To),
		// Earlier runs that reach into it now. Unless they were altered since, they did then.
		fmt.Sprintf("reports WHERE %s AND (%s) GLOBAL IN (SELECT %[2]s FROM runs "+
			"WHERE submit_time < %[3]s AND (reach >= %[3]s OR NOT ended))", earlier, runKey, from),
		// Earlier runs that were altered since, but for those of which all reports are known to end before the period.
		fmt.Sprintf(`reports WHERE %[1]s AND %[2]s GLOBAL IN (
			SELECT %[2]s FROM reports WHERE %[3]s AND %[2]s GLOBAL IN (
				SELECT %[2]s FROM reports
				WHERE %[1]s AND sequence GLOBAL NOT IN (SELECT sequence FROM file_spans WHERE until < %[4]s)))`,
			earlier, runHash, altered, from),
		// A measurement is fetched after its run has ended, and published at once. The table has each run's last.
		fmt.Sprintf("receipts WHERE %s AND stream = '%s' AND received >= %s AND position(header, '%s') = 0 "+
			"AND %s <= (SELECT intDiv(max(fetched_ms), 1000) + 3600 FROM measurements "+
			"WHERE submit_time < toDateTime(%d))",
			had, jobsStream, from, changeHeader, firstStored, q.To),
	}
	if len(q.Lost) > 0 { // The time that their files covered is no longer in file_spans.
		sources = append(sources, fmt.Sprintf("reports WHERE %s AND change IN [%s]", had, numberList(q.Lost)))
	}
	return sources
}

// These spell what package stream puts in a receipt. firstStored is a message's time in Unix seconds, from the header
// that a restore adds if there is one.
const (
	jobsStream   = "SLUICE_JOBS"
	changeHeader = "Sluice-Change"
	firstStored  = `coalesce(intDiv(toUInt64OrNull(extract(header, 'Sluice-Received\\D*(\\d+)')), 1000000000),
		toUInt64(toUnixTimestamp(received)))`
)

// incompleteRuns returns the runs from before the period that have reports both in some messages and outside them.
func (l *Ledger) incompleteRuns(
	ctx context.Context, q schemas.PastQuestion, messages []uint64,
) (map[schemas.ClusterRun]bool, error) {
	incomplete := map[schemas.ClusterRun]bool{}
	if len(messages) == 0 {
		return incomplete, nil
	}
	ctx, err := withNumbers(ctx, "replayed", messages)
	if err != nil {
		return nil, err
	}
	var run schemas.ClusterRun
	return incomplete, l.eachRow(ctx, fmt.Sprintf(`
		SELECT cluster, toInt64(submit_time), key_id, key_task, attempt FROM reports
		WHERE %[1]s AND sequence NOT IN replayed
			AND (%[2]s) GLOBAL IN (SELECT %[2]s FROM reports WHERE %[1]s AND sequence IN replayed)`,
		earlierReports(q), runKey),
		[]any{&run.Cluster, &run.Key.Submit, &run.Key.ID, &run.Key.Task, &run.Key.Attempt},
		func() error { incomplete[run] = true; return nil })
}

func (l *Ledger) fileSpans(ctx context.Context, through uint64) (spans []schemas.FileSpan, err error) {
	var span schemas.FileSpan
	err = l.eachRow(ctx, fmt.Sprint("SELECT cluster, sequence, toUInt64(change), toInt64(since), toInt64(until) ",
		"FROM file_spans FINAL WHERE sequence <= ", through),
		[]any{&span.Cluster, &span.Sequence, &span.Change, &span.Since, &span.Until},
		func() error { spans = append(spans, span); return nil })
	return spans, err
}

func (l *Ledger) lastScrapeMessages(ctx context.Context) (map[string]uint64, error) {
	scraped := map[string]uint64{}
	var cluster string
	var sequence uint64
	return scraped, l.eachRow(ctx, "SELECT cluster, max(sequence) FROM scrape_marks WHERE succeeded GROUP BY cluster",
		[]any{&cluster, &sequence}, func() error { scraped[cluster] = sequence; return nil })
}

// ScraperMessages returns, latest first, the last few messages up to a sequence that a subject has outside imports.
func (l *Ledger) ScraperMessages(ctx context.Context, subject string, through uint64) (sequences []uint64, err error) {
	err = l.conn.QueryRow(ctx, "SELECT groupArray(sequence) FROM (SELECT sequence FROM receipts "+
		"WHERE stream = ? AND subject = ? AND sequence <= ? AND position(header, ?) = 0 "+
		"ORDER BY sequence DESC LIMIT 500)", jobsStream, subject, through, changeHeader).Scan(&sequences)
	return sequences, err
}
