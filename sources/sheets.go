package sources

import (
	"io"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sources/input"
	"github.com/sluice-hpc/sluice/sources/sheets"
)

// ReadPeople reads a table of people from a file or "-". Without a zone, its
// dates are in UTC.
func ReadPeople(path string, stdin io.Reader, opts input.Options) (*schemas.People, error) {
	return readSheet(path, stdin, opts, sheets.ReadPeople)
}

// ReadAwards reads a table of awards from a file or "-". Without a zone, its
// dates are in UTC.
func ReadAwards(path string, stdin io.Reader, opts input.Options) (*schemas.Awards, error) {
	return readSheet(path, stdin, opts, sheets.ReadAwards)
}

func readSheet[T any](
	path string, stdin io.Reader, opts input.Options, read func(io.Reader, input.Options) (*T, error),
) (sheet *T, err error) {
	err = withFile(path, stdin, opts, func(text *input.Scanner, opts input.Options) error {
		sheet, err = read(text, opts)
		return err
	})
	return sheet, err
}
