package sources

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sources/input"
	"github.com/sluice-hpc/sluice/sources/scheduler"
)

// ReadRates reads files that together describe a cluster at one time, and returns one snapshot with no date.
// Only a table of weights with a column since, given alone, makes several, each with its date.
func ReadRates(paths []string, stdin io.Reader, opts input.Options) ([]*schemas.Snapshot, error) {
	files, err := listFiles(paths)
	if err != nil {
		return nil, err
	}
	byFormat := make([][]scheduler.File, len(ratesFormats))
	var names []string
	for _, f := range files {
		file, format, err := openRates(f.path, stdin, opts)
		if err != nil {
			return nil, err
		}
		byFormat[format], names = append(byFormat[format], file), append(names, file.Options.Name)
	}
	var parts []*schemas.Snapshot
	for format, files := range byFormat {
		if len(files) == 0 {
			continue
		}
		snapshots, err := ratesFormats[format].Read(files)
		if err != nil {
			return nil, err
		}
		parts = append(parts, snapshots...)
	}
	all := input.Options{Name: strings.ToValidUTF8(strings.Join(names, ", "), "\uFFFD")}
	if len(files) > 1 {
		whole, err := mergeSnapshots(parts)
		if err != nil {
			return nil, all.Wrap(err)
		}
		parts = []*schemas.Snapshot{whole}
	}
	for _, part := range parts {
		part.Source = all.Name
	}
	return parts, nil
}

// openRates reads a file, and returns it with its index in ratesFormats.
func openRates(path string, stdin io.Reader, opts input.Options) (file scheduler.File, format int, err error) {
	if file, err = readWhole(path, stdin, opts); err != nil {
		return file, 0, err
	}
	format, file.Start, err = recogniseRates(file.Text)
	return file, format, file.Options.Wrap(err)
}

// recogniseRates goes by the first line at which some format starts, and returns that line's offset too.
func recogniseRates(text string) (format, offset int, err error) {
	for line := range strings.Lines(text) {
		nearTop := offset < input.MaxBannerBytes && !input.Blank(line) && line[0] != '#'
		for i, format := range ratesFormats {
			if (nearTop || format.Anywhere) && format.Starts(line, text[offset:]) {
				return i, offset, nil
			}
		}
		offset += len(line)
	}
	var titles []string
	for _, format := range ratesFormats {
		titles = append(titles, format.Title)
	}
	return 0, 0, fmt.Errorf("no known format of rates (%s); it starts with %s",
		strings.Join(titles, ", "), input.Excerpt(text))
}

func mergeSnapshots(parts []*schemas.Snapshot) (*schemas.Snapshot, error) {
	whole := &schemas.Snapshot{}
	for _, part := range parts {
		if part.Since != 0 {
			return nil, errors.New("a table with dates of its own must be added alone")
		}
		if err := cmp.Or(
			takePart("billing weights", &whole.Weights, part.Weights),
			takePart("billing flags", &whole.Flags, part.Flags),
			takePart("nodes", &whole.Nodes, part.Nodes),
			takePart("associations", &whole.Associations, part.Associations),
			takePart("QOS", &whole.Qos, part.Qos),
			takePart("consumables", &whole.Consumables, part.Consumables),
		); err != nil {
			return nil, err
		}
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
