package sources

import (
	"cmp"
	"io"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sources/input"
	"github.com/sluice-hpc/sluice/sources/scheduler"
)

// ReadOutages reads files that together list a cluster's node events and reservations. The first scheduler that can
// read them does. If none can, the error is that of the first.
func ReadOutages(paths []string, stdin io.Reader, opts input.Options) ([]*schemas.Outage, error) {
	var files []scheduler.File
	for _, path := range paths {
		file, err := readWhole(path, stdin, opts)
		if err != nil {
			return nil, err
		}
		files = append(files, file)
	}
	var refusal error
	for _, descriptor := range descriptors {
		if descriptor.ReadOutages == nil {
			continue
		}
		outages, err := descriptor.ReadOutages(files, opts.Cluster)
		if err == nil {
			return outages, nil
		}
		refusal = cmp.Or(refusal, err)
	}
	return nil, refusal
}
