package pbs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/sluice-hpc/sluice/sources/input"
	"github.com/sluice-hpc/sluice/sources/shell"
)

// maxListedJobs bounds an answer of qstat.
const maxListedJobs = 1_000_000

// listing is the jobs that qstat shows as not finished.
type listing struct {
	// at is the answer's Unix time.
	at   int64
	jobs []listedJob
}

// listedJob is one of those. Its times are local, in the zone of whoever ran qstat.
type listedJob struct {
	id                  jobID
	state               string
	ctime, etime, stime string
	keys                attributes
	// asked is nil if the job's part of the answer could not be read.
	asked *request
}

// askQstat lists the jobs of the server whose log is read. Its name is empty if the log has had no job yet.
func askQstat(ctx context.Context, cluster *shell.Shell, server string) (found listing, err error) {
	command := shell.Command{Name: "qstat", Args: []string{"-f", "-t", "-F", "json"}}
	_, err = cluster.Stream(ctx, command, func(stdout io.Reader) (err error) {
		found, err = readQstat(stdout, server)
		return err
	})
	return found, err
}

// qstatReader reads qstat -f -F json.
type qstatReader struct {
	input.JSON
	listing
	server string
	// Of the jobs so far, some were the server's, or some were another's.
	hasOwn, hasForeign bool
	requests           input.Cache[*request]
}

func readQstat(r io.Reader, server string) (listing, error) {
	q := qstatReader{JSON: input.JSON{Scanner: input.NewScanner(r)}, server: server}
	if err := q.SkipBanner(); err != nil {
		return listing{}, err
	}
	err := q.Each(func(key string) (err error) {
		switch key {
		case "Jobs":
			return q.Each(q.readJob)
		case "timestamp":
			_, err = q.Decode(func() { q.at, _ = q.Int() })
		default:
			_, err = q.Decode(q.Skip)
		}
		return err
	})
	switch {
	case err != nil:
	case q.at == 0:
		err = errors.New("the answer has no timestamp, so it is not that of qstat -F json")
	case q.hasForeign && !q.hasOwn:
		err = fmt.Errorf("the jobs are not those of server %.64q, whose log is read", server)
	}
	return q.listing, err
}

func (q *qstatReader) readJob(name string) error {
	var job listedJob
	var resources []byte
	_, err := q.Decode(func() {
		job, resources = listedJob{}, resources[:0]
		q.Object(func(key string) {
			if field := job.text(key); field != nil {
				*field = strings.Clone(clipUnlessHosts(key, q.String()))
			} else if key == "Resource_List" {
				q.Object(func(name string) { resources = fmt.Appendf(resources, "%s=%s\x00", name, q.String()) })
			} else {
				q.Skip()
			}
		})
	})
	id, server, fault := parseID(name)
	// F is finished, X a subjob that has, and M moved to another server.
	if err != nil || fault != nil || job.state != "" && strings.Contains("FXM", job.state) {
		return err
	}
	if len(q.jobs) == maxListedJobs {
		return fmt.Errorf("more than %d jobs", maxListedJobs)
	}
	isOwn := q.server == "" || server == q.server
	q.hasOwn, q.hasForeign, job.id = q.hasOwn || isOwn, q.hasForeign || !isOwn, id
	if q.Fault == nil {
		job.asked, _ = q.requests.Get(input.Alias(resources), parseListedRequest) // the log's own record is rejected
	}
	q.jobs = append(q.jobs, job)
	return nil
}

func clipUnlessHosts(key, value string) string {
	if strings.HasPrefix(key, "exec_") {
		return value
	}
	return clip(value)
}

// parseListedRequest reads name=value pairs that each end with a NUL.
func parseListedRequest(text string) (*request, error) {
	asked, err := newRequest(func(yield func(string, string) bool) {
		for pair := range strings.SplitSeq(text, "\x00") {
			if name, value, _ := strings.Cut(pair, "="); !yield(name, value) {
				return
			}
		}
	})
	if err != nil {
		return nil, err
	}
	return asked, nil
}

func (j *listedJob) text(key string) *string {
	switch key {
	case "job_state":
		return &j.state
	case "ctime":
		return &j.ctime
	case "etime":
		return &j.etime
	case "stime":
		return &j.stime
	case "Job_Name":
		return &j.keys.name
	case "Job_Owner", "euser": // the second, which only some logins are shown, comes later and is the log's
		return &j.keys.user
	case "egroup":
		return &j.keys.group
	case "Account_Name":
		return &j.keys.account
	}
	return j.keys.text(key)
}

// isRunning includes jobs that are exiting or suspended.
func (j *listedJob) isRunning() bool { return j.state != "" && strings.Contains("RESU", j.state) }

// localTime reads one of qstat's times. It is 0 unless the clock's zone gives it one meaning.
func localTime(text string, clock *input.Clock) int64 {
	wall, err := time.Parse(time.ANSIC, text)
	if err != nil {
		return 0
	}
	if at, err := clock.Local(wall.Unix(), text); err == nil && at.Early == at.Late {
		return at.Early
	}
	return 0
}

// emitLogged reports the open jobs that the log knows.
func (r *logReader) emitLogged() error {
	for _, id := range r.sortedIDs() {
		if err := r.emitScraped(id, r.Jobs[id], r.Clock.Now); err != nil {
			return err
		}
	}
	return nil
}

// emitScraped reports an open job. No line of the log is being read, so a reject names the job instead.
func (r *logReader) emitScraped(id jobID, job *openJob, at int64) error {
	r.source = input.Record{Line: 1, Text: fmt.Sprint("job ", id.Number)}
	return r.emitOpen(id, job, at)
}

// emitListed reports the jobs that qstat lists. Whether one that the log knows has started, and what it holds, is taken
// from the log: qstat shows neither phases nor whole nodes, and may be a moment ahead of it or behind.
func (r *logReader) emitListed(listed listing) error {
	zoneHolds := r.local.Zone != nil
	for _, job := range listed.jobs {
		if logged, submit := r.Jobs[job.id], localTime(job.ctime, &r.local); logged != nil && submit != 0 {
			zoneHolds = zoneHolds && submit == logged.Submit
		}
	}
	for i := range listed.jobs {
		if job, known := r.merge(&listed.jobs[i], zoneHolds); known {
			if err := r.emitScraped(listed.jobs[i].id, &job, max(listed.at, r.Clock.Now)); err != nil {
				return err
			}
		}
	}
	return nil
}

// merge returns a job as the log and qstat show it together. A run's key needs its submit time to the second, so a job
// that the log does not know is left out unless qstat's local times can be read.
func (r *logReader) merge(listed *listedJob, zoneHolds bool) (job openJob, known bool) {
	// A subjob is in no record until it starts.
	logged := cmp.Or(r.Jobs[listed.id], r.Jobs[jobID{listed.id.Number, wholeArray}])
	if logged != nil {
		job = *logged
	}
	if logged != nil && logged.isRunning() && listed.isRunning() {
		logged.Run.Listed, job.Run.Listed = true, true
	}
	if job.isRunning() || listed.asked == nil {
		return job, logged != nil
	}
	keys := &listed.keys
	job.User, _, _ = strings.Cut(cmp.Or(job.User, keys.user), "@")
	job.Group, job.Account, job.Name, job.Queue = cmp.Or(job.Group, keys.group), keys.chargedTo(), keys.name, keys.queue
	job.Requested, job.TimeLimit = listed.asked.tres, listed.asked.timeLimit
	if zoneHolds {
		job.Eligible = max(job.Eligible, localTime(listed.etime, &r.local))
	}
	if listed.state == "H" || listed.state == "W" { // held, or waiting for its time
		job.Eligible = 0
	}
	isRunning := listed.isRunning()
	if logged != nil || !zoneHolds {
		// A subjob that the log knows only by its parent, and that has started, may have ended too.
		return job, logged != nil && (!isRunning || logged == r.Jobs[listed.id])
	}
	if job.Submit = localTime(listed.ctime, &r.local); !isRunning {
		return job, job.Submit != 0
	}
	held, fault := r.allocator.allocationOf(keys, listed.asked)
	job.Run = openRun{Start: localTime(listed.stime, &r.local), Held: held, StartUnseen: true}
	if listed.state == "S" || listed.state == "U" { // since when, nothing tells
		job.Run.SuspendedAt = job.Run.Start
	}
	return job, fault == nil && job.Submit != 0 && job.isRunning()
}
