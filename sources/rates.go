package sources

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sources/input"
	"github.com/sluice-hpc/sluice/sources/oar"
	"github.com/sluice-hpc/sluice/sources/sheets"
	"github.com/sluice-hpc/sluice/sources/slurm"
)

// ReadRates reads files that together describe a cluster at one time, and
// returns one snapshot with no date. Only a table of weights with a column
// since, given alone, makes several, each with its date.
func ReadRates(paths []string, stdin io.Reader, opts input.Options) ([]*schemas.Snapshot, error) {
	files, err := listFiles(paths)
	if err != nil {
		return nil, err
	}
	var reader ratesReader
	var names []string
	for _, f := range files {
		err := withFile(f.path, stdin, opts, func(text *input.Scanner, opts input.Options) error {
			names = append(names, opts.Name)
			return reader.read(text, opts, filepath.Dir(f.path))
		})
		if err != nil {
			return nil, err
		}
	}
	all := input.Options{Name: strings.ToValidUTF8(strings.Join(names, ", "), "\uFFFD")}
	if len(reader.parts) > 0 && len(files) == 1 {
		for _, part := range reader.parts {
			part.Source = all.Name
		}
		return reader.parts, nil
	}
	snapshot, err := reader.merge()
	if err != nil {
		return nil, all.Wrap(err)
	}
	snapshot.Source = all.Name
	return []*schemas.Snapshot{snapshot}, nil
}

type ratesReader struct {
	// config gathers Slurm's files, which refer to one another's nodes.
	config slurm.Config
	parts  []*schemas.Snapshot
}

func (r *ratesReader) read(in *input.Scanner, opts input.Options, folder string) error {
	text, err := input.ReadAll(in)
	if err != nil {
		return opts.Wrap(err)
	}
	keep := func(part *schemas.Snapshot, err error) error {
		r.parts = append(r.parts, part)
		return err
	}
	whole, offset := strings.NewReader(text), 0
	for line := range strings.Lines(text) {
		inBanner := offset < input.MaxBannerBytes && !input.Blank(line) && line[0] != '#'
		switch {
		case slurm.IsConf(line) && slurm.IsScontrol(text[:min(len(text), offset+input.MaxBannerBytes)]):
			return r.config.ReadScontrol(whole, opts)
		case slurm.IsConf(line):
			return r.config.ReadConf(whole, opts, includeFrom(folder))
		case inBanner && input.IsJSON(text[offset:]):
			return keep(oar.ReadNodes(whole, opts))
		case inBanner && slurm.IsSacctmgr(line):
			return keep(slurm.ReadSacctmgr(whole, opts))
		case inBanner && sheets.IsWeights(line):
			parts, err := sheets.ReadWeights(whole, opts)
			r.parts = append(r.parts, parts...)
			return err
		}
		offset += len(line)
	}
	return opts.Wrap(fmt.Errorf("no known format of rates (slurm.conf, scontrol show, sacctmgr -P show, oarnodes -J, or a table "+
		"with the header gpu_type,billing); it starts with %s", input.Excerpt(text)))
}

// includeFrom opens the files that a slurm.conf in a folder includes. A copy
// from another machine keeps its absolute paths, so a file that is not there is
// looked for beside it.
func includeFrom(folder string) func(string) (io.ReadCloser, error) {
	return func(path string) (io.ReadCloser, error) {
		if !filepath.IsAbs(path) {
			return os.Open(filepath.Join(folder, path))
		}
		file, err := os.Open(path)
		for rest := path; errors.Is(err, fs.ErrNotExist) && strings.Contains(rest, "/"); {
			_, rest, _ = strings.Cut(rest, "/")
			if beside, err := os.Open(filepath.Join(folder, rest)); err == nil {
				return beside, nil
			}
		}
		return file, err
	}
}

func (r *ratesReader) merge() (*schemas.Snapshot, error) {
	whole, err := r.config.Snapshot()
	if err != nil {
		return nil, err
	}
	for _, part := range r.parts {
		if part.Since != 0 {
			return nil, errors.New("a table with dates of its own must be added alone")
		}
		if err := cmp.Or(
			takePart("billing weights", &whole.Weights, part.Weights), takePart("nodes", &whole.Nodes, part.Nodes),
			takePart("associations", &whole.Associations, part.Associations), takePart("QOS", &whole.Qos, part.Qos),
		); err != nil {
			return nil, err
		}
	}
	if whole.SizeVT() == 0 {
		return nil, slurm.ErrNoConfig
	}
	return whole, nil
}

func takePart[T any](name string, into **T, part *T) error {
	if *into != nil && part != nil {
		return fmt.Errorf("two of these files give the %s, and one snapshot has one set: leave one out", name)
	}
	*into = cmp.Or(*into, part)
	return nil
}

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

func readSheet[T any](path string, stdin io.Reader, opts input.Options, read func(io.Reader, input.Options) (*T, error)) (sheet *T, err error) {
	err = withFile(path, stdin, opts, func(text *input.Scanner, opts input.Options) error {
		sheet, err = read(text, opts)
		return err
	})
	return sheet, err
}
