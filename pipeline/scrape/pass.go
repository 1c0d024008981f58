package scrape

import (
	"context"
	"encoding/binary"
	"slices"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/sluice-hpc/sluice/pipeline/stream"
	"github.com/sluice-hpc/sluice/schemas"
)

// pass receives the answers of one step of scraping. It publishes each ended run at once, unless the stream has that
// same report, and keeps the open runs for publishOpen.
type pass struct {
	ctx       context.Context
	state     *state
	publisher *stream.Publisher
	at        time.Time
	// windowed is whether the source answers windows, which repeat runs. A log does not.
	windowed bool
	// seen is nil in a pass over the past, which is given no open runs.
	seen map[schemas.RunKey]report
	// arrays is nil whenever seen is.
	arrays arrays
	// stepless holds up to mostStepless runs. It is nil if the source has no steps.
	stepless     map[schemas.RunKey]stepless
	mostStepless int

	read, published, rejected int
	buffer                    []byte
}

// report is what a pass keeps of a run. Of several records of one run, that in the latest phase counts.
type report struct {
	phase  phase
	digest uint64
	// changed is the encoded job, if it is open and differs from what the stream has.
	changed []byte
}

type phase int

const (
	unseen phase = iota
	pendingRange
	pending
	started
	ended
)

func phaseOf(job *schemas.Job) phase {
	switch {
	case job.End != 0:
		return ended
	case job.State != schemas.StatePending:
		return started
	case job.FirstTask == nil:
		return pending
	default:
		return pendingRange
	}
}

func (s *Scraper) newPass(ctx context.Context) *pass {
	p := &pass{
		ctx: ctx, state: s.state, publisher: s.streams.Publisher(ctx, s.Cluster),
		at: s.Now(), windowed: s.Source.Window != nil, mostStepless: s.mostStepless,
	}
	if s.Source.Steps != nil {
		p.stepless = map[schemas.RunKey]stepless{}
	}
	return p
}

// digest hashes a report, less what changes merely because time passes.
func (p *pass) digest(job *schemas.Job) (uint64, error) {
	scraped, elapsed, suspended := job.ScrapedMs, job.Elapsed, job.Suspended
	priority, cpu := job.Priority, job.CpuSeconds
	job.ScrapedMs = 0
	if job.End == 0 {
		job.Elapsed, job.Priority, job.CpuSeconds = 0, 0, nil
		if job.State != schemas.StateRunning {
			job.Suspended = 0
		}
	}
	size := job.SizeVT()
	p.buffer = slices.Grow(p.buffer[:0], size)[:size]
	_, err := job.MarshalToSizedBufferVT(p.buffer)
	job.ScrapedMs, job.Elapsed, job.Suspended = scraped, elapsed, suspended
	job.Priority, job.CpuSeconds = priority, cpu
	return xxh3.Hash(p.buffer), err
}

func hashKey(key schemas.RunKey) uint64 {
	var encoded [32]byte
	for i, part := range [...]uint64{uint64(key.Submit), key.ID, uint64(key.Task), uint64(key.Attempt)} {
		binary.LittleEndian.PutUint64(encoded[8*i:], part)
	}
	return xxh3.Hash(encoded[:])
}

func (p *pass) Job(job *schemas.Job) error {
	p.read++
	p.state.progress.Newest.update(job, p.at.Unix())
	digest, err := p.digest(job)
	if err != nil {
		return err
	}
	key, now := job.Key(), report{phase: phaseOf(job), digest: digest}
	if p.seen != nil && now.phase > p.seen[key].phase {
		if known := p.state.open.byKey[key]; now.phase != ended && (known == nil || known.Digest != digest) {
			if now.changed, err = job.MarshalVT(); err != nil {
				return err
			}
		}
		p.seen[key] = now
		p.arrays.note(job, now.changed != nil)
	}
	if now.phase != ended {
		return nil
	}
	isNew, err := p.isNew(job.End, hashKey(key), digest)
	if isNew && p.arrays != nil {
		p.arrays.note(job, true)
	}
	if err != nil || p.holdForSteps(job, digest, isNew) || !isNew {
		return err
	}
	p.published++
	return p.publisher.Job(job)
}

func (p *pass) Reject(reject *schemas.Reject) error {
	digest := xxh3.Hash(reject.Record)
	if isNew, err := p.isNew(p.at.Unix(), digest>>32, digest); !isNew {
		return err
	}
	p.rejected++
	return p.publisher.Reject(reject)
}

func (p *pass) isNew(end int64, key, digest uint64) (bool, error) {
	if !p.windowed {
		return true, nil
	}
	return p.state.ended.note(p.ctx, p.at.Unix(), end, key, digest)
}

// isMissing reports a run that the stream shows as open and that this pass has not seen.
func (p *pass) isMissing(key schemas.RunKey) bool {
	return p.state.open.byKey[key] != nil && p.seen[key].phase == unseen
}

func (p *pass) missing() ([]*schemas.Job, error) {
	var jobs []*schemas.Job
	for key, run := range p.state.open.byKey {
		if p.isMissing(key) {
			job, err := run.job()
			if err != nil {
				return nil, err
			}
			jobs = append(jobs, job)
		}
	}
	return jobs, nil
}

// publishOpen publishes the open runs that changed, and the vanished ones given. It
// returns once the stream has the whole pass, with the runs that it published.
func (p *pass) publishOpen(vanished []*schemas.Job) ([]*schemas.Job, error) {
	open, jobs := p.state.open, vanished
	for _, job := range vanished {
		job.Vanished, job.ScrapedMs = true, p.at.UnixMilli()
		if job.State == schemas.StateRunning && job.Start != 0 {
			job.Elapsed = max(job.Elapsed, p.state.progress.Through-job.Start-job.Suspended)
		}
	}
	for _, report := range p.seen {
		if report.changed != nil {
			job := new(schemas.Job)
			if err := job.UnmarshalVTUnsafe(report.changed); err != nil {
				return nil, err
			}
			jobs = append(jobs, job)
		}
	}
	for _, job := range jobs {
		if err := open.announce(job); err != nil {
			return nil, err
		}
	}
	if err := open.save(p.ctx); err != nil {
		return nil, err
	}
	for _, job := range jobs {
		if err := p.publisher.Job(job); err != nil {
			return nil, err
		}
	}
	if err := p.publisher.Flush(); err != nil {
		return nil, err
	}
	p.published += len(jobs)
	for _, job := range vanished {
		open.remove(job.Key())
	}
	for key, report := range p.seen {
		if report.phase == ended {
			open.remove(key)
		} else if report.changed != nil {
			open.confirm(key, report.digest)
		}
	}
	return jobs, nil
}
