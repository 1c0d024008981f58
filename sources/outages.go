package sources

import (
	"io"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sources/input"
	"github.com/sluice-hpc/sluice/sources/slurm"
)

// ReadOutages reads files that together list a cluster's node events and reservations.
func ReadOutages(paths []string, stdin io.Reader, opts input.Options) ([]*schemas.Outage, error) {
	var tables slurm.OutageTables
	for _, path := range paths {
		if err := withFile(path, stdin, opts, func(in *input.Scanner, opts input.Options) error {
			text, err := input.ReadAll(in)
			if err != nil {
				return opts.Wrap(err)
			}
			return tables.Read(text, opts)
		}); err != nil {
			return nil, err
		}
	}
	return tables.Of(opts.Cluster)
}
