// Package sources reads files of any supported format: it opens them, tells
// their format from their content, and hands them to that format's reader.
package sources

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sources/input"
	"github.com/sluice-hpc/sluice/sources/slurm"
)

// ImportJobs reads the job records of files, folders and "-". A file that was
// only found in a folder and cannot be read is a reject, so that the rest land.
func ImportJobs(paths []string, stdin io.Reader, opts input.Options, out schemas.Receiver) error {
	files, err := listFiles(paths)
	if err != nil {
		return err
	}
	guard := input.NewGuard(opts.Cluster, out)
	var firstRefusal error
	read := 0
	for _, f := range files {
		err := withFile(f.path, stdin, opts, jobsInto(guard))
		if err == nil {
			read++
			continue
		}
		if f.found && !guard.Failed() && !errors.Is(err, input.ErrNoZone) {
			firstRefusal = cmp.Or(firstRefusal, err)
			reason := strings.TrimPrefix(err.Error(), f.path+": ")
			err = guard.Reject(input.NewReject(f.path, input.Record{Line: 1}, reason))
		}
		if err != nil {
			return guard.Close(err)
		}
	}
	if read == 0 {
		return guard.Close(firstRefusal)
	}
	return guard.Close(nil)
}

// ReadJobs reads job records of any supported format, compressed or not.
func ReadJobs(r io.Reader, opts input.Options, out schemas.Receiver) error {
	return withText(r, opts, jobsInto(out))
}

type jobReader func(io.Reader, input.Options, schemas.Receiver) error

func jobsInto(out schemas.Receiver) func(*input.Scanner, input.Options) error {
	return func(text *input.Scanner, opts input.Options) error {
		read, err := chooseJobReader(text.Head(), opts)
		if err != nil {
			return opts.Wrap(cmp.Or(text.Err(), err))
		}
		return read(text, opts, out)
	}
}

// chooseJobReader goes by the first line that belongs to some format.
func chooseJobReader(head string, opts input.Options) (jobReader, error) {
	for line := range strings.Lines(head) {
		if slurm.IsHeader(input.Chomp(line)) {
			return slurm.ReadText, nil
		}
	}
	first, _, _ := strings.Cut(strings.TrimSpace(head), "\n")
	switch {
	case len(opts.Columns) > 0 || opts.Delimiter != "":
		return slurm.ReadText, nil
	case first == "":
		return nil, errors.New("the file is empty")
	case strings.HasPrefix(first, "sacct: "):
		return nil, fmt.Errorf("an error from sacct, and no jobs: %s", input.Excerpt(head))
	case strings.Count(first, "|") >= 3:
		return nil, fmt.Errorf("no header: if this is sacct text, name its columns with --columns; it starts with %s", input.Excerpt(first))
	}
	return nil, fmt.Errorf("no known format of job records (sacct text or JSON, SARC, Grid Engine, OAR); it starts with %s", input.Excerpt(first))
}
