package slurm

import (
	"cmp"
	"context"
	"maps"
	"time"

	"github.com/sluice-hpc/sluice/schemas"
)

// Local times have two readings in the hour that autumn repeats, and a record
// alone often fits both. sacct's windows are exact, though, so asking for those
// that end and begin at the change tells on which side of it each time lies.

// readings are the two instants that share a local time, and the change of the
// clocks between them. All are 0 for a time that has one reading.
type readings struct{ early, late, change int64 }

func readingsOf(at int64, zone *time.Location) readings {
	if at == 0 {
		return readings{}
	}
	start, end := time.Unix(at, 0).In(zone).ZoneBounds()
	for _, change := range [...]time.Time{start, end} {
		_, before := change.Add(-time.Second).Zone()
		_, after := change.Zone()
		switch shift, since := int64(before-after), at-change.Unix(); {
		case since < 0 && since >= -shift:
			return readings{at, at + shift, change.Unix()}
		case since >= 0 && since < shift:
			return readings{at - shift, at, change.Unix()}
		}
	}
	return readings{}
}

func (r readings) pick(early bool) int64 {
	if early {
		return r.early
	}
	return r.late
}

// localRun names a run or an array whichever way its submit time is read.
type localRun struct {
	id     uint64
	submit int64
}

func localRunOf(id uint64, job *schemas.Job, zone *time.Location) localRun {
	return localRun{id, cmp.Or(readingsOf(job.Submit, zone).early, job.Submit)}
}

// repeatedHour is what happened before one change of the clocks.
type repeatedHour struct {
	// eligible is by the id of a run's key, and ended by its raw id.
	eligible, ended map[localRun]bool
	// lastID is the highest id among the eligible.
	lastID uint64
	// final is whether the database had caught up when it was asked.
	final bool
}

// visitor is a receiver that looks only at jobs.
type visitor func(*schemas.Job)

func (v visitor) Job(job *schemas.Job) error   { v(job); return nil }
func (v visitor) Reject(*schemas.Reject) error { return nil }

func (s *Sacct) repeatedHour(ctx context.Context, r readings) (*repeatedHour, error) {
	if known := s.repeats[r.change]; known != nil {
		return known, nil
	}
	shift := r.late - r.early
	h := &repeatedHour{
		eligible: map[localRun]bool{}, ended: map[localRun]bool{},
		final: time.Now().Unix() > r.change+2*shift,
	}
	if err := s.run(ctx, s.window(r.change-shift, r.change), visitor(func(job *schemas.Job) {
		h.eligible[localRunOf(job.Key().ID, job, s.zone)] = true
		h.ended[localRunOf(job.JobId, job, s.zone)] = true
		h.lastID = max(h.lastID, job.Key().ID)
	})); err != nil {
		return nil, err
	}
	if err := s.run(ctx, s.window(r.change, r.change+1), visitor(func(job *schemas.Job) {
		delete(h.ended, localRunOf(job.JobId, job, s.zone))
	})); err != nil {
		return nil, err
	}
	s.repeats[r.change] = h
	return h, nil
}

// ambiguousRuns holds back the runs that have a time with two readings.
type ambiguousRuns struct {
	schemas.Receiver
	zone *time.Location
	jobs []*schemas.Job
}

func (d *ambiguousRuns) Job(job *schemas.Job) error {
	for _, at := range [...]int64{job.Submit, job.Eligible, job.Start, job.End} {
		if readingsOf(at, d.zone).change != 0 {
			d.jobs = append(d.jobs, job.Clone())
			return nil
		}
	}
	return d.Receiver.Job(job)
}

// runInZone is run for a sacct that prints local times.
func (s *Sacct) runInZone(ctx context.Context, asked request, into schemas.Receiver) error {
	maps.DeleteFunc(s.repeats, func(_ int64, h *repeatedHour) bool { return !h.final })
	held, now := &ambiguousRuns{Receiver: into, zone: s.zone}, time.Now().Unix()
	if err := s.run(ctx, asked, held); err != nil {
		return err
	}
	for _, job := range held.jobs {
		if err := s.chooseReadings(ctx, job, now); err != nil {
			return err
		}
		if err := into.Job(job); err != nil {
			return err
		}
	}
	return nil
}

// requeueDelay is above the two minutes for which Slurm holds a requeued job.
const requeueDelay = 150

// chooseReadings gives each of a job's times the reading that sacct's windows prove.
func (s *Sacct) chooseReadings(ctx context.Context, job *schemas.Job, now int64) error {
	id := job.Key().ID
	key, raw := localRunOf(id, job, s.zone), localRunOf(job.JobId, job, s.zone)
	for _, t := range []struct {
		at    *int64
		early func(*repeatedHour, readings) bool
	}{
		{&job.End, func(h *repeatedHour, _ readings) bool { return h.ended[raw] }},
		{&job.Eligible, func(h *repeatedHour, _ readings) bool { return h.eligible[key] }},
		{&job.Submit, func(h *repeatedHour, r readings) bool {
			// Of a job that had to wait to be eligible, only the id tells. A requeued one keeps an old id.
			waited := cmp.Or(job.Eligible, schemas.LatestTime) - r.late
			proven := h.eligible[key] || waited < 0
			guessed := !proven && waited > requeueDelay && id < h.lastID
			if job.RepeatedSeconds = 0; guessed {
				job.RepeatedSeconds = uint32(r.late - r.early)
			}
			return proven || guessed
		}},
	} {
		if r := readingsOf(*t.at, s.zone); r.change != 0 {
			h, err := s.repeatedHour(ctx, r)
			if err != nil {
				return err
			}
			*t.at = r.pick(t.early(h, r))
		}
	}
	if r := readingsOf(job.Start, s.zone); r.change != 0 {
		job.Start = r.pick(cmp.Or(job.End, now)-job.Elapsed-job.Suspended < (r.early+r.late)/2)
	}
	return nil
}
