package slurm

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/schemas/site"
	"github.com/sluice-hpc/sluice/sources/input"
	"github.com/sluice-hpc/sluice/sources/shell"
)

// Sacct asks a cluster's accounting database for runs, one query at a time. No
// argument that it passes needs quoting.
type Sacct struct {
	shell    *shell.Shell
	accounts []string
	zone     *time.Location
	identity *identity

	// dialect is nil until sacct has been asked, and again after a failure.
	dialect *dialect
	// repeats caches what is known of repeated hours, by the instant of the change.
	repeats    map[int64]*repeatedHour
	visibility visibility
}

// NewSacct returns the client for a cluster of the site file. It asks nothing yet.
func NewSacct(cluster site.Cluster) (*Sacct, error) {
	zone, err := cluster.Location()
	return &Sacct{
		shell: newShell(cluster.Access), accounts: cluster.Accounts, zone: zone,
		identity: &identity{}, repeats: map[int64]*repeatedHour{},
	}, err
}

// Window reads the runs that were eligible before `to` and had not ended before `from`.
func (s *Sacct) Window(ctx context.Context, from, to time.Time, into schemas.Receiver) error {
	asked, clock := time.Now(), &slurmClock{Receiver: into}
	if err := s.query(ctx, s.window(from.Unix(), to.Unix()), clock); err != nil || to.Before(asked) {
		return err // A window in the past lacks most running jobs, and so the readings that correct an early one.
	}
	return clock.checkAsked(asked)
}

// uts is a time in the one spelling that no time zone affects.
func uts(at int64) string { return "uts" + strconv.FormatInt(at, 10) }

// request is what one query asks for.
type request struct {
	filter []string
	// steps asks for the runs' steps too.
	steps bool
}

func (s *Sacct) window(from, to int64) request {
	filter := []string{"--starttime=" + uts(from), "--endtime=" + uts(to)}
	if len(s.accounts) > 0 {
		filter = append(filter, "--accounts="+strings.Join(s.accounts, ","))
	}
	return request{filter: filter}
}

// Recall reads every run of the jobs with these raw ids.
func (s *Sacct) Recall(ctx context.Context, ids []uint64, into schemas.Receiver) error {
	return s.byID(ctx, ids, false, into)
}

// Steps is Recall with what the runs' steps used. It gives nothing where sacct has no such fields.
func (s *Sacct) Steps(ctx context.Context, ids []uint64, into schemas.Receiver) error {
	return s.byID(ctx, ids, true, into)
}

func (s *Sacct) byID(ctx context.Context, ids []uint64, steps bool, into schemas.Receiver) error {
	for some := range slices.Chunk(ids, 500) {
		list := make([]string, len(some))
		for i, id := range some {
			list[i] = strconv.FormatUint(id, 10)
		}
		if err := s.query(ctx, request{[]string{"--jobs=" + strings.Join(list, ",")}, steps}, into); err != nil {
			return err
		}
	}
	return nil
}

func (s *Sacct) query(ctx context.Context, asked request, into schemas.Receiver) (err error) {
	if s.dialect == nil {
		if s.dialect, err = s.negotiate(ctx); err != nil {
			return err
		}
	}
	if asked.steps && len(s.dialect.stepFields) == 0 {
		return nil
	}
	if s.dialect.env != nil || s.zone == nil {
		err = s.run(ctx, asked, into)
	} else {
		err = s.runInZone(ctx, asked, into)
	}
	if err != nil {
		s.dialect = nil // Slurm or the key's restrictions may have changed
	}
	return err
}

func (s *Sacct) run(ctx context.Context, asked request, into schemas.Receiver) error {
	// New for each query, since others on the login node can list its arguments.
	delimiter := rand.Text()[:12]
	args, fields := []string{"--allusers", "--allocations"}, s.dialect.fields
	if asked.steps {
		args, fields = []string{"--allusers"}, slices.Concat(fields, s.dialect.stepFields)
	}
	command := shell.Command{Name: "sacct", Env: s.dialect.env, Args: slices.Concat(args, []string{
		"--duplicates", "--local", "--noconvert", "--parsable",
		"--delimiter=" + delimiter, "--format=" + strings.Join(fields, ","),
	}, asked.filter)}
	answer := &answer{Receiver: into, delimiter: delimiter, visibility: &s.visibility}
	var rows *framedRows
	stderr, err := s.shell.Stream(ctx, command, func(stdout io.Reader) error {
		rows = newFramedRows(stdout, delimiter)
		reader := newTextReader(rows, input.Options{Name: "its output", Zone: s.zone, Delimiter: delimiter}, answer)
		reader.checkCluster = func(name string) error { return s.identity.observe(ctx, bySacct, name) }
		reader.wholeStepsOnly = asked.steps
		err := reader.read()
		switch {
		case errors.Is(err, schemas.ErrWrongCluster):
			return err
		case rows.err != nil && !errors.Is(rows.err, io.EOF):
			return rows.err
		case errors.Is(err, input.ErrNoZone):
			return errors.New("times come without a UTC offset, since the environment cannot be set there: " +
				"give the cluster's timezone in the site file")
		case rows.err != nil && answer.onlyStrayRejects():
			return nil
		}
		return err
	})
	if err != nil {
		return err
	}
	// sacct may print its header before it fails, and a wrapper may hide its exit status.
	switch said := stderr + string(rows.held); {
	case s.dialect.isNoise(said):
		return nil
	case answer.runs == 0:
		return fmt.Errorf("sacct gave no runs and said: %s", shell.Excerpt(said))
	case answer.lacksNames:
		return fmt.Errorf("sacct gave runs without their resources or QOS, and said: %s", shell.Excerpt(said))
	default:
		return nil
	}
}

// answer counts what one query gives.
type answer struct {
	schemas.Receiver
	delimiter     string
	visibility    *visibility
	runs, rejects int
	refused       bool
	// lacksNames says that some run has no resources or no QOS. sacct asks slurmdbd for their names only as it
	// prints. If slurmdbd has stopped by then, it leaves the cells empty and still exits with 0.
	lacksNames bool
}

func (a *answer) Job(job *schemas.Job) error {
	a.runs++
	a.lacksNames = a.lacksNames || job.Qos == "" || job.Requested == "" && job.Allocated == ""
	a.visibility.saw(job.User)
	return a.Receiver.Job(job)
}

// Reject makes a record the same from one query to the next.
func (a *answer) Reject(reject *schemas.Reject) error {
	a.rejects++
	record := strings.ReplaceAll(string(reject.Record), a.delimiter, "|")
	err := a.Receiver.Reject(&schemas.Reject{
		Source: "sacct", Reason: reject.Reason, Record: []byte(record), KeyId: reject.KeyId, KeyTask: reject.KeyTask,
	})
	a.refused = a.refused || err != nil
	return err
}

// onlyStrayRejects tells a quiet window with a bad record in it, which must not
// stop the scraper, from output that cannot be read at all.
func (a *answer) onlyStrayRejects() bool {
	return a.runs == 0 && a.rejects > 0 && a.rejects < 10 && !a.refused
}
