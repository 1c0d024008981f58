package audit

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/sluice-hpc/sluice/pipeline/rates"
	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sinks/clickhouse"
	"github.com/sluice-hpc/sluice/sinks/report"
	"github.com/sluice-hpc/sluice/sinks/table"
	"github.com/sluice-hpc/sluice/sinks/web/view"
)

// Explainer explains jobs, for the command line and for the API.
type Explainer struct {
	Reader  *report.Reader
	Ledger  *clickhouse.Ledger
	Reports ReadReports
	// Book returns the current rates.
	Book func(context.Context) (*rates.Book, error)
}

// JobRequest names the job to explain.
type JobRequest struct {
	// Cluster may be empty if only one has such a job.
	Cluster string
	Job     schemas.JobID
	// Zone names that of the times. Empty stands for the site's.
	Zone string
}

// ExplainedJob has an explanation for each run of a job, oldest first.
type ExplainedJob struct {
	Cluster string        `json:"cluster"`
	Runs    []Explanation `json:"runs"`
	Notes   []string      `json:"notes"`
}

// NoJobError says that the viewer sees no such job. It reads the same whether or not somebody else has one.
type NoJobError string

func (e NoJobError) Error() string { return string(e) }

// Job explains the runs of a job that a viewer may see. It fails with a NoJobError or a *report.ParameterError where
// the fault is the asker's.
func (x Explainer) Job(ctx context.Context, request JobRequest, viewer report.Viewer) (ExplainedJob, error) {
	job := ExplainedJob{Cluster: request.Cluster, Notes: []string{}}
	book, err := x.Book(ctx)
	if err != nil {
		return job, err
	}
	zone, err := schemas.LoadZone(cmp.Or(request.Zone, book.Timezone, "UTC"))
	if err != nil {
		return job, &report.ParameterError{Name: "timezone", Err: err}
	}
	if job.Cluster == "" {
		if job.Cluster, err = x.clusterOf(ctx, request.Job, viewer); err != nil {
			return job, err
		}
	}
	runs, rows, err := x.visibleRuns(ctx, job.Cluster, request.Job, viewer)
	switch {
	case err != nil:
		return job, err
	case len(runs) == 0:
		return job, x.missing(ctx, book, request, viewer)
	case len(runs) == MostStoredRuns:
		job.Notes = append(job.Notes,
			fmt.Sprintf("These are the first %d runs. Name one task as %d_TASK.", len(runs), request.Job.ID))
	}
	job.Runs = Explain(book, job.Cluster, runs, zone)
	for i, run := range runs {
		if lines := UseLines(run.rowIn(rows)); lines != nil {
			job.Runs[i].Sections = append(job.Runs[i].Sections, Section{Title: UseTitle, Lines: lines})
		}
	}
	if !viewer.Everything {
		return job, nil
	}
	return job, x.addOrigins(ctx, book, job.Cluster, job.Runs)
}

// clusterOf returns the only cluster on which the viewer sees a job.
func (x Explainer) clusterOf(ctx context.Context, job schemas.JobID, viewer report.Viewer) (string, error) {
	clusters, err := x.Reader.AskAs(viewer).Column(ctx, report.Jobs,
		url.Values{"job": {job.String()}, "fields": {"cluster"}}, "cluster")
	switch slices.Sort(clusters); {
	case err != nil:
		return "", err
	case len(clusters) == 0:
		return "", noJob("the ledger", job, viewer)
	case len(clusters) > 1:
		return "", &report.ParameterError{Name: "cluster", Err: fmt.Errorf(
			"job %s is on each of %s: name one, as in `sluice explain --cluster %s %[1]s`",
			job, strings.Join(clusters, ", "), clusters[0])}
	}
	return clusters[0], nil
}

// visibleRuns returns the runs of a job that a viewer may see, and their rows of the report `jobs`.
func (x Explainer) visibleRuns(
	ctx context.Context, cluster string, job schemas.JobID, viewer report.Viewer,
) ([]StoredRun, []view.Row, error) {
	runs, err := ReadStoredRuns(ctx, x.Reader, cluster, job.ID, job.Task)
	if err != nil || len(runs) == 0 {
		return nil, nil, err
	}
	from, to := int64(schemas.LatestTime), int64(0)
	for _, run := range runs {
		from, to = min(from, run.Submit.Unix()), max(to, run.Submit.Unix()+1, run.Until.Unix()+1)
	}
	visible, err := view.Ask(ctx, x.Reader, report.Jobs, url.Values{
		"cluster": {cluster}, "job": {job.String()}, "from": {table.UnixInstant(from)}, "to": {table.UnixInstant(to)},
		"fields": slices.Concat(IdentityFields, UseFields),
	}, viewer)
	return KeepVisible(runs, visible.Rows, viewer), visible.Rows, err
}

// IdentityFields are the columns of the report `jobs` that tell runs apart.
var IdentityFields = []string{"job_id", "task_id", "submit_time", "attempt", "user"}

// KeepVisible returns the runs that are among a viewer's rows of the report `jobs`. Ids are reused, so the ledger may
// have other people's runs too. They must go before Explain, since an explanation counts and cites the other runs.
func KeepVisible(runs []StoredRun, rows []view.Row, viewer report.Viewer) []StoredRun {
	return slices.DeleteFunc(runs, func(run StoredRun) bool { return !viewer.Everything && run.rowIn(rows) == nil })
}

// rowIn returns the run's row among some of the report `jobs`, or nil.
func (r StoredRun) rowIn(rows []view.Row) view.Row {
	var task table.Cell
	if r.Task >= 0 {
		task = table.Count(uint64(r.Task))
	}
	for _, row := range rows {
		if row["job_id"] == table.Count(r.JobID) && row["task_id"] == task && row["user"] == table.Text(r.User) &&
			row.Time("submit_time").Equal(r.Submit) && row["attempt"] == table.Count(uint64(r.Attempt)) {
			return row
		}
	}
	return nil
}

// missing tells an administrator of a misspelt cluster.
func (x Explainer) missing(ctx context.Context, book *rates.Book, request JobRequest, viewer report.Viewer) error {
	if viewer.Everything && request.Cluster != "" {
		known, err := KnownClusters(ctx, x.Reader, book)
		if err != nil {
			return err
		}
		if !slices.Contains(known, request.Cluster) {
			return NoJobError(schemas.UnknownName("cluster", request.Cluster, known))
		}
	}
	return noJob(cmp.Or(request.Cluster, "the ledger"), request.Job, viewer)
}

func noJob(where string, job schemas.JobID, viewer report.Viewer) error {
	message := fmt.Sprintf("%s has no job %s", where, job)
	if !viewer.Everything {
		message += " among those that you may see"
	}
	return NoJobError(message)
}
