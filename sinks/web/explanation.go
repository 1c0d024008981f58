package web

import (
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

// explain adds a panel for each run that the viewer may see, whose rows are given.
func (v *pageRequest) explain(job namedJob, stored func() ([]audit.StoredRun, error), visible answer) {
	fail := func(err error) { v.panel(explanationTitle, wide, func(*view.Panel) error { return err }) }
	runs, err := stored()
	if err != nil {
		fail(err)
		return
	}
	runs = audit.KeepVisible(runs, visible.Rows, v.viewer)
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
