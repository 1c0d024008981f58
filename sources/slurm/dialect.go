package slurm

import (
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/sluice-hpc/sluice/sources/input"
	"github.com/sluice-hpc/sluice/sources/shell"
)

// sacctFields are asked for where the version has them. Elapsed and Timelimit
// stand in for their raw forms in old versions.
var sacctFields = strings.Fields(`JobID JobIDRaw Cluster Submit User Group Account Partition QOS State ExitCode
	Eligible Start End ElapsedRaw Elapsed Suspended TimelimitRaw Timelimit NodeList ReqTRES AllocTRES Flags Reason
	Priority Reservation ReservationId AdminComment WCKey JobName Comment WorkDir SubmitLine`)

// stepFields are added when steps are asked for. The last two stand in for TRESUsageInTot before Slurm 18.08.
var stepFields = strings.Fields("TotalCPU TRESUsageInTot MaxRSS NTasks")

// sacctEnv asks for epoch times and for whole lists of pending tasks.
var sacctEnv = []string{"SLURM_TIME_FORMAT=%s", "SLURM_BITSTR_LEN=0"}

// dialect is how one cluster's sacct can be asked.
type dialect struct {
	fields, stepFields []string
	// env is nil where it cannot be set. Times then come as local text.
	env []string
	// noise is what sacct prints on standard error when nothing is wrong.
	noise string
}

// isNoise reports whether all the errors in a text are those that sacct always prints.
func (d *dialect) isNoise(said string) bool {
	for line := range strings.Lines(said) {
		if strings.Contains(line, "sacct: error:") && !strings.Contains(d.noise, line) {
			return false
		}
	}
	return true
}

// negotiate prefers to set the environment, and falls back on local times where a restricted key refuses that.
func (s *Sacct) negotiate(ctx context.Context) (*dialect, error) {
	d, err := s.askFields(ctx, sacctEnv)
	if err == nil || errors.Is(err, shell.ErrUnreachable) || ctx.Err() != nil {
		return d, err
	}
	if d, err = s.askFields(ctx, nil); err != nil {
		return nil, err
	}
	if err := s.checkZone(ctx); err != nil {
		return nil, err
	}
	return d, nil
}

func (s *Sacct) output(ctx context.Context, command shell.Command) (stdout, stderr string, err error) {
	stderr, err = s.shell.Stream(ctx, command, func(r io.Reader) (err error) {
		stdout, err = input.ReadAll(r)
		return err
	})
	return stdout, stderr, err
}

func (s *Sacct) askFields(ctx context.Context, env []string) (*dialect, error) {
	help, stderr, err := s.output(ctx, shell.Command{Name: "sacct", Args: []string{"--helpformat"}, Env: env})
	if err != nil {
		return nil, err
	}
	known := strings.Fields(help)
	if !slices.Contains(known, "JobIDRaw") {
		return nil, fmt.Errorf("sacct --helpformat lists no fields, which may be a refusal: %q",
			shell.Excerpt(help+stderr))
	}
	offered := func(fields []string) []string {
		return slices.DeleteFunc(slices.Clone(fields), func(field string) bool {
			return !slices.Contains(known, field) || field != "JobID" && slices.Contains(known, field+"Raw")
		})
	}
	return &dialect{fields: offered(sacctFields), stepFields: offered(stepFields), env: env, noise: stderr + help}, nil
}

var windowEcho = regexp.MustCompile(`in the time window from (.+) to (.+)`)

// checkZone has sacct print two instants, half a year apart, in its own zone.
// A login node that is not in the cluster's zone would shift every run.
func (s *Sacct) checkZone(ctx context.Context) error {
	if s.zone == nil {
		return nil // The first time without an offset will stop the scrape.
	}
	now := time.Now()
	instants := []time.Time{now.AddDate(0, -6, 0), now}
	stdout, stderr, err := s.output(ctx, shell.Command{Name: "sacct", Args: []string{
		"--verbose", "--jobs=1", "--format=JobID",
		"--starttime=" + uts(instants[0].Unix()), "--endtime=" + uts(instants[1].Unix()),
	}})
	echo := windowEcho.FindStringSubmatch(stderr + stdout)
	if echo == nil { // This sacct does not tell, so the site file's zone is trusted.
		if errors.Is(err, shell.ErrUnreachable) {
			return err
		}
		return ctx.Err()
	}
	for i, instant := range instants {
		for _, layout := range []string{time.ANSIC, "2006-01-02T15:04:05"} {
			theirs, err := time.Parse(layout, strings.TrimSpace(echo[i+1]))
			ours := instant.In(s.zone).Format(time.DateTime)
			// sacct may move a window's end by a second, while zones differ by a quarter of an hour or more.
			if wall, _ := time.Parse(time.DateTime, ours); err == nil && theirs.Sub(wall).Abs() > time.Minute {
				return fmt.Errorf("sacct prints %s for what is %s in %s: "+
					"give the zone of the machine that runs sacct as the cluster's timezone",
					theirs.Format(time.DateTime), ours, s.zone)
			}
		}
	}
	return nil
}
