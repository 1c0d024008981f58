package pbs

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"os/exec"
	"path"
	"strings"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sources/input"
	"github.com/sluice-hpc/sluice/sources/logfile"
	"github.com/sluice-hpc/sluice/sources/scheduler"
	"github.com/sluice-hpc/sluice/sources/shell"
)

// followed is what a scraper keeps of the log. The fields are exported for gob.
type followed struct {
	Log logState
	// Held are the last lines of the file Path, which start at line HeldAt. They wait for the rest of their record.
	Path, Held string
	HeldAt     int
}

// scraper reads one cluster's log, and asks its qstat.
type scraper struct {
	shell   *shell.Shell
	options input.Options
	reader  logReader
	// qstatFailure is the last one that was logged.
	qstatFailure string
}

func connect(target scheduler.Target) (schemas.Source, error) {
	zone, err := target.Location()
	if err != nil {
		return schemas.Source{}, err
	}
	s := &scraper{shell: shell.New(target.Access), options: input.Options{Cluster: target.Name, Zone: zone}}
	follower, err := logfile.NewFollower(target, logfile.Log[followed]{
		Daily: true, DefaultPath: defaultPath, Read: s.readChunk, OpenRuns: s.openRuns,
		IsRecord: func(line string) bool { return strings.TrimSpace(line) != "" },
		Check: func(line string) error {
			if !isRecord(line) {
				return errNotARecord
			}
			return nil
		},
	})
	return schemas.Source{
		Follow: follower.Follow,
		Inventory: func(ctx context.Context) (*schemas.Snapshot, error) {
			snapshot, err := inventory(ctx, s.shell, target.GPUConsumable)
			if errors.Is(err, exec.ErrNotFound) { // this machine only has the log
				return &schemas.Snapshot{}, nil
			}
			return snapshot, err
		},
	}, err
}

// defaultPath returns the folder of the log, by the environment or pbs.conf.
func defaultPath(ctx context.Context, cluster *shell.Shell) (string, error) {
	env, err := cluster.Variables(ctx, shell.Command{Name: "env"})
	if err != nil {
		return "", err
	}
	// Torque has no such file.
	conf, _ := cluster.Variables(ctx,
		shell.Command{Name: "cat", Args: []string{cmp.Or(env["PBS_CONF_FILE"], "/etc/pbs.conf")}})
	return path.Join(cmp.Or(env["PBS_HOME"], conf["PBS_HOME"], "/var/spool/pbs"), "server_priv", "accounting"), nil
}

func (s *scraper) readChunk(state *followed, chunk logfile.Chunk, into schemas.Receiver) error {
	if chunk.Path != state.Path || chunk.Lines.Line == 1 {
		if err := s.readHeld(state, fileEnds, into); err != nil {
			return err
		}
	}
	if state.Held == "" {
		state.Path, state.HeldAt = chunk.Path, chunk.Lines.Line
	}
	state.Held += chunk.Lines.Text
	return s.readHeld(state, moreFollows, into)
}

func (s *scraper) readHeld(state *followed, how ending, into schemas.Receiver) error {
	s.options.Name = state.Path
	s.reader.begin(&state.Log, s.options, into)
	s.reader.pastBanner = state.HeldAt > 1
	used, err := s.reader.read(input.Record{Line: state.HeldAt, Text: state.Held}, how)
	state.HeldAt, state.Held = state.HeldAt+strings.Count(state.Held[:used], "\n"), state.Held[used:]
	return s.reader.finish(err)
}

// openRuns reports the jobs that wait or run. The log knows them too, so it answers alone where qstat cannot.
func (s *scraper) openRuns(ctx context.Context, state *followed, into schemas.Receiver) error {
	if err := s.readHeld(state, mayGrow, into); err != nil {
		return err
	}
	listing, err := askQstat(ctx, s.shell, state.Log.Server)
	if ctx.Err() != nil || errors.Is(err, shell.ErrUnreachable) {
		return cmp.Or(err, ctx.Err())
	}
	s.noteQstat(err)
	s.options.Name = "qstat"
	s.reader.begin(&state.Log, s.options, into)
	if err != nil {
		return s.reader.finish(s.reader.emitLogged())
	}
	return s.reader.finish(s.reader.emitListed(listing))
}

// noteQstat logs a failure of qstat, unless it is the last one again or qstat is not installed.
func (s *scraper) noteQstat(err error) {
	if err == nil || errors.Is(err, exec.ErrNotFound) {
		s.qstatFailure = ""
	} else if err.Error() != s.qstatFailure {
		s.qstatFailure = err.Error()
		slog.Warn("qstat gave no list of jobs; open runs are taken from the log alone",
			"cluster", s.options.Cluster, "error", err)
	}
}
