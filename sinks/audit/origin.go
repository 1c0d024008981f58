package audit

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/sluice-hpc/sluice/pipeline/convert"
	"github.com/sluice-hpc/sluice/pipeline/rates"
	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sinks/query"
	"github.com/sluice-hpc/sluice/sinks/table"
)

// ReadReports returns each run's reports from the jobs stream, in order.
type ReadReports func(context.Context, []schemas.IndexedRun) ([][]schemas.Report, error)

// addOrigins adds to each explanation where its run came from, and what became of every other report of it. That names
// files, logins and earlier owners, so it is for administrators.
func (x Explainer) addOrigins(ctx context.Context, book *rates.Book, cluster string, to []Explanation) error {
	filter := schemas.RunFilter{Cluster: cluster, From: schemas.LatestTime}
	for _, e := range to {
		filter.From, filter.To = min(filter.From, e.Key.Submit), max(filter.To, e.Key.Submit+1)
		filter.IDs = append(filter.IDs, e.Key.ID)
	}
	runs, err := x.Ledger.IndexedRuns(ctx, filter)
	if err != nil {
		return err
	}
	explained := func(key schemas.RunKey) int {
		return slices.IndexFunc(to, func(e Explanation) bool { return e.Key == key })
	}
	runs = slices.DeleteFunc(runs, func(run schemas.IndexedRun) bool { return explained(run.Key) < 0 })
	reports, err := x.Reports(ctx, runs)
	for i := range reports {
		if section := origin(book, runs[i].Key, reports[i]); len(section.Lines) > 0 {
			e := &to[explained(runs[i].Key)]
			e.Sections = append(e.Sections, section)
		}
	}
	return err
}

// origin lays out one run's reports, undone ones included.
func origin(book *rates.Book, key schemas.RunKey, reports []schemas.Report) Section {
	section := Section{Title: "Where it came from"}
	counted := slices.DeleteFunc(slices.Clone(reports), func(r schemas.Report) bool { return book.Undone(r.Change) })
	if len(counted) == 0 {
		return section
	}
	standing, verdicts := convert.Reconcile(key, counted)
	// Of several reports in one message, it is the last one to be taken that stands.
	winner := 0
	for i, report := range counted {
		if report.Sequence == standing.Sequence && report.Hash == standing.Hash {
			winner = i
		}
	}
	i := -1
	for _, report := range reports {
		fate := "undone"
		if !book.Undone(report.Change) {
			i++
			fate = fateOf(verdicts, i, winner)
		}
		value := sourceOf(book, report.Envelope)
		if differences := convert.Differences(standing.Job, report.Job); len(differences) > 0 {
			value += "; it says " + query.JoinEach(differences, func(d convert.Difference) string {
				return d.Fact + " " + cmp.Or(d.After, "none")
			})
		}
		section.Lines = append(section.Lines, Line{Label: fate, Value: value})
	}
	return section
}

func fateOf(verdicts []convert.Verdict, i, winner int) string {
	joinedNext := i+1 < len(verdicts) && verdicts[i+1] == convert.Joined
	switch {
	case i == winner:
		return "stands"
	case verdicts[i] == convert.Joined || joinedNext:
		return "a piece"
	case verdicts[i] == convert.Taken:
		return "replaced"
	case verdicts[i] == convert.FewerFacts:
		return "states less"
	default:
		return "outranked"
	}
}

func sourceOf(book *rates.Book, envelope schemas.Envelope) string {
	at := table.UnixInstant(envelope.Received)
	change, numbered := book.Change(envelope.Change)
	switch {
	case numbered:
		return fmt.Sprintf("change %d, %s by %s at %s",
			change.Number, strings.TrimSpace(change.Kind+" "+change.Source), change.Login, at)
	case envelope.FormatVersion == 1:
		return "a report stored at " + at + ", before changes had numbers"
	default:
		return "a scrape at " + at
	}
}
