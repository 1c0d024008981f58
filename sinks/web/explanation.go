package web

import (
	"slices"
	"sync"

	"github.com/sluice-hpc/sluice/sinks/audit"
	"github.com/sluice-hpc/sluice/sinks/report"
	"github.com/sluice-hpc/sluice/sinks/web/view"
)

const explanationTitle = "Why these figures"

// storedRuns starts to read everybody's runs of a job, and returns the way to wait for them.
func (v *pageRequest) storedRuns(job namedJob) func() ([]audit.StoredRun, error) {
	read := sync.OnceValues(func() ([]audit.StoredRun, error) {
		if v.Rates == nil {
			return nil, report.ErrNoStreams
		}
		return audit.ReadStoredRuns(v.ctx, v.Reader, job.cluster, job.id.ID, job.id.Task)
	})
	v.working.Go(func() { _, _ = read() })
	return read
}

// explain adds a panel for each run that the viewer may see, whose rows are given. Ids are reused, so the ledger may
// have other people's runs too. They are dropped first, because an explanation counts and cites the job's other runs.
func (v *pageRequest) explain(job namedJob, stored func() ([]audit.StoredRun, error), visible answer) {
	fail := func(err error) { v.panel(explanationTitle, wide, func(*view.Panel) error { return err }) }
	runs, err := stored()
	if err != nil {
		fail(err)
		return
	}
	if !v.viewer.Everything {
		runs = visibleRuns(runs, visible.Data)
	}
	book, err := v.Rates(v.ctx)
	if err != nil {
		fail(err)
		return
	}
	for i, e := range audit.Explain(book, job.cluster, runs, visible.Question.Zone) {
		v.panel(explanationTitle, wide, func(p *view.Panel) error {
			p.Note, p.Folded = e.Title, i < len(runs)-1
			for _, section := range e.Sections {
				shown := view.Section{Title: section.Title}
				for _, line := range section.Lines {
					shown.Facts = append(shown.Facts, fact(line.Label, line.Value))
				}
				p.Sections = append(p.Sections, shown)
			}
			return nil
		})
	}
}

// visibleRuns keeps the runs of each login and account that has as many visible rows as runs. If the runs were cut off
// at their limit, the counts prove nothing, and it keeps none.
func visibleRuns(runs []audit.StoredRun, visible view.Data) []audit.StoredRun {
	if len(runs) == audit.MostStoredRuns {
		return nil
	}
	hidden := map[[2]string]int{}
	for _, run := range runs {
		hidden[[2]string{run.User, run.Account}]++
	}
	for _, row := range visible.Rows {
		hidden[[2]string{row["user"].Text, row["account"].Text}]--
	}
	return slices.DeleteFunc(runs, func(run audit.StoredRun) bool {
		return hidden[[2]string{run.User, run.Account}] != 0
	})
}
