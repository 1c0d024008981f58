package scrape

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/sluice-hpc/sluice/schemas"
)

const (
	// pageBytes is when a page takes no more runs. It leaves room in a message for
	// their records to grow.
	pageBytes = 400 << 10
	// keptTextBytes bounds each field of a remembered run that users write.
	keptTextBytes = 256
)

// openRuns holds every run that the stream may show as open. A run is saved here
// before it is published, so that one that vanishes is closed even if the
// scraper died in between.
type openRuns struct {
	scraper    *Scraper
	generation uint64
	byKey      map[schemas.RunKey]*openRun
	pages      []*page
}

type openRun struct {
	// Record is the encoded job, as it last changed.
	Record []byte
	// Digest is that of the report that the stream has; 0 while it is not known whether that arrived.
	Digest uint64
	page   *page
}

// page is one checkpoint's share of the open runs.
type page struct {
	pageContent
	checkpoint *checkpoint[pageContent]
	bytes      int
	changed    bool
}

type pageContent struct {
	Generation uint64
	Runs       []*openRun
}

func (r *openRun) job() (*schemas.Job, error) {
	job := new(schemas.Job)
	return job, job.UnmarshalVTUnsafe(r.Record)
}

func loadOpenRuns(ctx context.Context, s *Scraper, generation uint64) (*openRuns, error) {
	o := &openRuns{scraper: s, generation: generation, byKey: map[schemas.RunKey]*openRun{}}
	for {
		p := o.nextPage()
		stored, err := p.checkpoint.load(ctx)
		if err != nil || p.checkpoint.revision == 0 {
			return o, err
		}
		o.pages = append(o.pages, p)
		if stored.Generation != generation {
			continue
		}
		for _, run := range stored.Runs {
			job, err := run.job()
			if err != nil {
				return nil, fmt.Errorf("checkpoint %s: %w", p.checkpoint.name, err)
			}
			if twin := o.byKey[job.Key()]; twin != nil { // Two scrapers chose different pages.
				o.remove(job.Key())
				run.Digest = 0
			}
			o.place(job.Key(), run, p)
		}
	}
}

func (o *openRuns) nextPage() *page {
	name := fmt.Sprint("open.", len(o.pages))
	return &page{
		pageContent: pageContent{Generation: o.generation},
		checkpoint:  newCheckpoint[pageContent](o.scraper.streams, o.scraper.Cluster, name),
	}
}

func (o *openRuns) place(key schemas.RunKey, run *openRun, p *page) {
	run.page, o.byKey[key] = p, run
	p.Runs = append(p.Runs, run)
	p.bytes += len(run.Record)
}

// announce notes a report that is about to be published.
func (o *openRuns) announce(job *schemas.Job) error {
	record, err := encodeShortened(job)
	if err != nil {
		return err
	}
	run := o.byKey[job.Key()]
	if run == nil {
		roomy := slices.IndexFunc(o.pages, func(p *page) bool { return p.bytes < pageBytes })
		if roomy < 0 {
			roomy, o.pages = len(o.pages), append(o.pages, o.nextPage())
		}
		run = new(openRun)
		o.place(job.Key(), run, o.pages[roomy])
	}
	run.page.bytes += len(record) - len(run.Record)
	run.Record, run.Digest, run.page.changed = record, 0, true
	return nil
}

// confirm notes that the stream has an announced report.
func (o *openRuns) confirm(key schemas.RunKey, digest uint64) {
	run := o.byKey[key]
	run.Digest, run.page.changed = digest, true
}

// forgetDigests makes every run count as changed, so that it is published again.
func (o *openRuns) forgetDigests() {
	for _, run := range o.byKey {
		run.Digest, run.page.changed = 0, true
	}
}

func (o *openRuns) remove(key schemas.RunKey) {
	if run := o.byKey[key]; run != nil {
		run.page.bytes -= len(run.Record)
		run.page.changed = true
		run.page = nil
		delete(o.byKey, key)
	}
}

func (o *openRuns) save(ctx context.Context) error {
	for _, p := range o.pages {
		if !p.changed {
			continue
		}
		p.Runs = slices.DeleteFunc(p.Runs, func(run *openRun) bool { return run.page == nil })
		if err := p.checkpoint.save(ctx, p.pageContent); err != nil {
			return err
		}
		p.changed = false
	}
	return nil
}

// encodeShortened encodes a job with its free text cut short.
func encodeShortened(job *schemas.Job) ([]byte, error) {
	texts := [...]*string{&job.Name, &job.Comment, &job.WorkDir, &job.Command}
	for _, text := range texts {
		if whole := *text; len(whole) > keptTextBytes {
			*text = strings.ToValidUTF8(whole[:keptTextBytes], "")
			defer func() { *text = whole }()
		}
	}
	return job.MarshalVT()
}
