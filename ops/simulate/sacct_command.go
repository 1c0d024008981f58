package simulate

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Sacct answers as sacct would at an instant of the simulated period, for the
// options that a scraper uses.
type Sacct struct {
	*Cluster
	Now time.Time
	// Stalled is how long the clock has gone on since Now, with no job starting or ending.
	Stalled time.Duration
	// Epoch is whether SLURM_TIME_FORMAT is %s.
	Epoch bool
	// MaxWindow is slurmdbd's MaxQueryTimeRange; 0 for none.
	MaxWindow time.Duration
}

// Run takes sacct's arguments, which must be long options.
func (s Sacct) Run(args []string, stdout, stderr io.Writer) error {
	options, name := map[string]string{}, ""
	for _, arg := range args {
		value := arg // An argument that is no option is the value of the one before it.
		if option, isOption := strings.CutPrefix(arg, "--"); isOption {
			name, value, _ = strings.Cut(option, "=")
		}
		options[name] = value
	}
	has := func(name string) bool { _, ok := options[name]; return ok }
	if has("helpformat") {
		_, err := fmt.Fprintln(stdout, strings.Join(TextFields, " "))
		return err
	}
	now := min(s.Now.Unix(), s.To.Unix())
	from, to := int64(0), now
	for name, at := range map[string]*int64{"starttime": &from, "endtime": &to} {
		if day, err := time.ParseInLocation(time.DateOnly, options[name], s.Zone); err == nil {
			*at = day.Unix()
		} else if _, err := fmt.Sscanf(options[name], "uts%d", at); has(name) && err != nil {
			return fmt.Errorf("--%s: %w", name, err)
		}
	}
	if has("verbose") {
		local := func(at int64) string { return time.Unix(at, 0).In(s.Zone).Format("Mon Jan 02 15:04:05 2006") }
		fmt.Fprintf(stderr, "sacct: Jobs Eligible in the time window from %s to %s\n", local(from), local(to))
	}
	if s.MaxWindow > 0 && !has("jobs") && to-from > int64(s.MaxWindow.Seconds()) {
		return errors.New("slurmdbd: Too wide of a date range in query")
	}
	ids, accounts := strings.Split(options["jobs"], ","), strings.Split(options["accounts"], ",")
	listed := func(id uint64) bool { return slices.Contains(ids, strconv.FormatUint(id, 10)) }
	text := TextOptions{
		Fields: strings.Split(options["format"], ","), Delimiter: options["delimiter"], Trailing: has("parsable"),
	}
	if !s.Epoch {
		text.Zone = s.Zone
	}
	_, err := s.WriteText(stdout, func(yield func(*Run) bool) {
		var run Run
		for whole := range s.inOrder {
			if run = whole.At(now); run.State == "RUNNING" {
				run.Elapsed = s.Now.Add(s.Stalled).Unix() - run.Start
			}
			selected := run.Eligible < to && (run.End == 0 || run.End >= from)
			if has("jobs") {
				selected = listed(run.JobID) || listed(run.ArrayID)
			}
			if has("accounts") && !slices.Contains(accounts, run.Account) {
				continue
			}
			if selected && run.Submit <= now && !yield(&run) {
				return
			}
		}
	}, text)
	return err
}

// LoginNode describes, in JSON, a cluster that another process is to play.
type LoginNode struct {
	// Config's Zone must be nil; Timezone names it.
	Config
	Timezone  string
	MaxWindow time.Duration
	// Restricted is a key that cannot set the environment.
	Restricted bool
	// Frozen, unless it is zero, is when jobs stopped starting and ending.
	Frozen time.Time
}

// Sacct returns the node's sacct at an instant.
func (n LoginNode) Sacct(now time.Time) (sacct Sacct, err error) {
	if n.Zone, err = time.LoadLocation(n.Timezone); err != nil {
		return sacct, err
	}
	sacct = Sacct{Now: now, MaxWindow: n.MaxWindow}
	if !n.Frozen.IsZero() {
		sacct.Now, sacct.Stalled = n.Frozen, now.Sub(n.Frozen)
	}
	sacct.Cluster, err = New(n.Config)
	return sacct, err
}
