package sources

import (
	"cmp"
	"errors"
	"io"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sources/input"
)

// ImportJobs reads the job records of files, folders and "-". A file that was
// only found in a folder and cannot be read is a reject, so that the rest land.
func ImportJobs(paths []string, stdin io.Reader, opts input.Options, out schemas.Receiver) error {
	files, err := listFiles(paths)
	if err != nil {
		return err
	}
	guard := input.NewGuard(opts.Cluster, out)
	series := openSeries{}
	var firstRefusal error
	read := 0
	for _, f := range files {
		err := withFile(f.path, stdin, opts, jobsInto(guard, series))
		// An import that names no cluster learns its zone from the first record. Standard input cannot be read again.
		if zoned := opts; f.size >= 0 {
			if zoned.Zone = guard.ZoneFor(err); zoned.Zone != nil {
				err = withFile(f.path, stdin, zoned, jobsInto(guard, series))
				guard.ZoneFor(nil)
			}
		}
		if err == nil {
			read++
			continue
		}
		if f.found && !guard.Failed() && !errors.Is(err, input.ErrNoZone) {
			firstRefusal = cmp.Or(firstRefusal, err)
			reason := input.Reason(err)
			err = guard.Reject(input.NewReject(f.path, input.Record{Line: 1}, reason))
		}
		if err != nil {
			return guard.Close(err)
		}
	}
	if read == 0 {
		return guard.Close(firstRefusal)
	}
	for _, open := range series {
		err = errors.Join(err, open.Close(guard))
	}
	return guard.Close(err)
}
