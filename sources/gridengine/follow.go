package gridengine

import (
	"cmp"
	"context"
	"path"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sources/input"
	"github.com/sluice-hpc/sluice/sources/logfile"
	"github.com/sluice-hpc/sluice/sources/shell"
)

// accountingLog describes the accounting file to its follower.
var accountingLog = logfile.Log[unfinished]{
	DefaultPath: defaultPath,
	IsRecord:    func(line string) bool { return recordIn(line) != "" },
	Check:       func(line string) error { return new(lineParser).parse(recordIn(line)) },
	Read:        readChunk,
}

// defaultPath returns the accounting file's path in the usual layout.
func defaultPath(ctx context.Context, cluster *shell.Shell) (string, error) {
	env, err := cluster.Variables(ctx, shell.Command{Name: "env"})
	if err != nil {
		return "", err
	}
	// Debian's packages set neither.
	root, cell := cmp.Or(env["SGE_ROOT"], "/var/lib/gridengine"), cmp.Or(env["SGE_CELL"], "default")
	return path.Join(root, cell, "common", "accounting"), nil
}

// readChunk passes on the runs of a chunk, and keeps the parallel jobs that later records may add to.
func readChunk(kept *unfinished, chunk logfile.Chunk, into schemas.Receiver) error {
	runs := newRuns(input.Options{Name: chunk.Path}, into)
	before, err := kept.restore(runs)
	if err != nil {
		return err
	}
	var parser lineParser
	for record := range chunk.Records {
		if err := runs.add(&parser.entry, record, parser.parse(recordIn(record.Text))); err != nil {
			return err
		}
	}
	*kept, err = finishChunk(runs, before)
	return err
}
