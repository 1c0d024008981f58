package oar

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/schemas/site"
	"github.com/sluice-hpc/sluice/sources/input"
	"github.com/sluice-hpc/sluice/sources/scheduler"
	"github.com/sluice-hpc/sluice/sources/shell"
)

// Client asks a cluster's oarstat and oarnodes. Window and Recall serve one caller
// at a time.
type Client struct {
	shell    *shell.Shell
	accounts []string
	// major is OAR's version; 0 until it has been asked, and again after a failure.
	major int
}

// NewClient returns the client for a cluster of the site file. It asks nothing yet.
func NewClient(cluster site.Cluster) *Client {
	return &Client{shell: shell.New(cluster.Access), accounts: cluster.Accounts}
}

// idsAtOnce keeps a command line far below any system's limit.
const idsAtOnce = 1000

// Window reads the jobs that ended in [from, to) and, if `to` is in the future, the open ones.
func (c *Client) Window(ctx context.Context, from, to time.Time, into schemas.Receiver) error {
	within := func(column string) string {
		return fmt.Sprintf("%s >= %d AND %[1]s < %[3]d", column, from.Unix(), to.Unix())
	}
	const ended = "jobs.state IN ('Terminated', 'Error')"
	// A job that was deleted while it waited has its start time, if any, as its stop time.
	// It ended with its last event.
	where := fmt.Sprintf("%s AND (%s OR jobs.stop_time <= jobs.start_time AND "+
		"(%s OR jobs.job_id IN (SELECT e.job_id FROM event_logs e WHERE %s)))",
		ended, within("jobs.stop_time"), within("jobs.submission_time"), within("e.date"))
	current := to.After(time.Now())
	if current {
		where += " OR NOT " + ended
	}
	return c.query(ctx, where, into, func(job *schemas.Job) bool {
		return job.End == 0 && current || from.Unix() <= job.End && job.End < to.Unix()
	})
}

// Recall reads the jobs with these ids.
func (c *Client) Recall(ctx context.Context, ids []uint64, into schemas.Receiver) error {
	for some := range slices.Chunk(ids, idsAtOnce) {
		wanted := func(job *schemas.Job) bool { return slices.Contains(some, job.JobId) }
		if err := c.query(ctx, "jobs.job_id IN "+sqlList(some), into, wanted); err != nil {
			return err
		}
	}
	return nil
}

func sqlList(ids []uint64) string {
	list := make([]string, len(ids))
	for i, id := range ids {
		list[i] = strconv.FormatUint(id, 10)
	}
	return "(" + strings.Join(list, ",") + ")"
}

// Inventory reads the resources.
func (c *Client) Inventory(ctx context.Context) (*schemas.Snapshot, error) {
	output, err := c.shell.Output(ctx, shell.Command{Name: "oarnodes", Args: []string{"-J"}})
	if err != nil {
		return nil, err
	}
	return ReadNodes(bytes.NewReader(output), input.Options{Name: "oarnodes"})
}

// records are jobs by id, each with its fields as oarstat gave them.
type records map[uint64]map[string]json.RawMessage

// query passes on the jobs that a condition on the table of jobs finds, and that are wanted.
func (c *Client) query(
	ctx context.Context, where string, into schemas.Receiver, wanted func(*schemas.Job) bool,
) (err error) {
	defer func() {
		if err != nil {
			c.major = 0 // OAR may have been upgraded
		}
	}()
	if err := c.askVersion(ctx); err != nil {
		return err
	}
	jobs, err := c.selectJobs(ctx, where, "-f")
	if err != nil {
		return err
	}
	if c.major >= 3 {
		if err := c.addResourcesAndEvents(ctx, jobs); err != nil {
			return err
		}
	}
	answer := &answer{Receiver: into, wanted: wanted, accounts: c.accounts}
	if answer.firstTasks, err = c.hiddenFirstTasks(ctx, jobs); err != nil {
		return err
	}
	text, err := json.Marshal(jobs)
	if err != nil {
		return err
	}
	err = ReadJobs(bytes.NewReader(text), input.Options{Name: "oarstat"}, answer)
	if answer.onlyStrayRejects(len(jobs)) {
		return nil
	}
	return err
}

var versionLine = regexp.MustCompile(`OAR version ?: ?(\d{1,3})\.`)

func (c *Client) askVersion(ctx context.Context) error {
	if c.major != 0 {
		return nil
	}
	output, err := c.shell.Output(ctx, shell.Command{Name: "oarstat", Args: []string{"-V"}})
	if err != nil {
		return err
	}
	match := versionLine.FindSubmatch(output)
	if match == nil {
		return fmt.Errorf("oarstat -V gave no version: %s", shell.Excerpt(string(output)))
	}
	c.major, err = strconv.Atoi(string(match[1]))
	return err
}

// selectJobs returns the jobs that meet a condition, and the newest job. OAR 2 is
// silent both when nothing matches and when the query fails, so that job is the
// proof that it ran.
func (c *Client) selectJobs(ctx context.Context, where string, options ...string) (jobs records, err error) {
	options = append(options, "--sql", "("+where+" OR jobs.job_id = (SELECT MAX(newest.job_id) FROM jobs newest))")
	if c.major >= 3 {
		// Without a period, OAR 3 looks only among open jobs. It is in local time, so it is left wide.
		options = append(options, "--gantt", "1990-01-01 00:00:00, 2100-01-01 00:00:00")
	}
	if err = c.oarstat(ctx, &jobs, options...); err == nil && len(jobs) == 0 {
		err = errSilent
	}
	if errors.Is(err, errSilent) {
		err = fmt.Errorf("%w: its query failed, or OAR has never had a job", err)
	}
	return jobs, err
}

var (
	errSilent   = errors.New("oarstat gave no answer")
	startOfJSON = regexp.MustCompile(`(?m)^\{\s*["}]`)
)

// oarstat decodes one whole answer, after any login banner.
func (c *Client) oarstat(ctx context.Context, answer any, options ...string) error {
	output, err := c.shell.Output(ctx, shell.Command{Name: "oarstat", Args: append([]string{"-J"}, options...)})
	if err != nil {
		return err
	}
	start := startOfJSON.FindIndex(output)
	if start == nil {
		if said := shell.Excerpt(string(output)); said != "" {
			return fmt.Errorf("%w, only %q", errSilent, said)
		}
		return errSilent
	}
	if err := json.NewDecoder(bytes.NewReader(output[start[0]:])).Decode(answer); err != nil {
		return fmt.Errorf("the answer of oarstat: %w", err)
	}
	return nil
}

// answer picks from what one query gives.
type answer struct {
	schemas.Receiver
	wanted   func(*schemas.Job) bool
	accounts []string
	// firstTasks maps the ids of jobs to the arrays that they open.
	firstTasks map[uint64]uint64
	// rejects counts those that the receiver took.
	rejects int
}

func (a *answer) Job(job *schemas.Job) error {
	if !a.wanted(job) || !scheduler.InAccounts(a.accounts, job.Account) {
		return nil
	}
	if array := a.firstTasks[job.JobId]; array != 0 {
		job.ArrayId, job.Task = array, new(uint32(1))
	}
	return a.Receiver.Job(job)
}

func (a *answer) Reject(reject *schemas.Reject) error {
	err := a.Receiver.Reject(reject)
	if err == nil {
		a.rejects++
	}
	return err
}

// onlyStrayRejects tells a quiet window with a bad record in it, which must not
// stop the scraper, from an answer that cannot be read at all.
func (a *answer) onlyStrayRejects(records int) bool { return a.rejects == records && records < 10 }
