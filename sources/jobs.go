// Package sources reads files of any supported format and connects to clusters of any supported scheduler. It opens
// the files, tells their format from their content, and leaves the rest to that scheduler's package.
package sources

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sources/input"
	"github.com/sluice-hpc/sluice/sources/scheduler"
)

// ReadJobs reads job records of any supported format, compressed or not.
func ReadJobs(r io.Reader, opts input.Options, out schemas.Receiver) error {
	return withText(r, opts, jobsInto(out, nil))
}

// openSeries are those that the files of one import have begun, by their format.
type openSeries map[*scheduler.JobFormat]scheduler.Series

// jobsInto returns the reader of a text of any format. With no series, each text stands alone.
func jobsInto(out schemas.Receiver, series openSeries) func(*input.Scanner, input.Options) error {
	return func(text *input.Scanner, opts input.Options) error {
		format, err := chooseJobFormat(text.Head(), opts)
		if err != nil {
			return opts.Wrap(cmp.Or(text.Err(), err))
		}
		if series == nil || format.NewSeries == nil {
			return format.Read(text, opts, out)
		}
		if series[format] == nil {
			series[format] = format.NewSeries()
		}
		return series[format].Read(text, opts, out)
	}
}

// chooseJobFormat goes by the first line that belongs to some format.
func chooseJobFormat(head string, opts input.Options) (*scheduler.JobFormat, error) {
	offset := 0
	for line := range strings.Lines(head) {
		if !input.Blank(line) {
			if input.IsJSON(head[offset:]) {
				return chooseJSONFormat(head[offset:])
			}
			for _, format := range jobFormats {
				if format.HasLine != nil && format.HasLine(input.Chomp(line)) {
					return format, nil
				}
			}
		}
		if offset += len(line); len(opts.Columns) > 0 && strings.Contains(line, "|") {
			break // The rows that the columns describe have begun, and what follows may be a user's text.
		}
	}
	for _, format := range jobFormats {
		if format.Fallback == nil {
			continue
		}
		if takes, err := format.Fallback(head, opts); takes || err != nil {
			return format, err
		}
	}
	first, _, _ := strings.Cut(strings.TrimSpace(head), "\n")
	if first == "" {
		return nil, errors.New("the file is empty")
	}
	return nil, fmt.Errorf("no known format of job records (%s); it starts with %s", titles(), input.Excerpt(first))
}

var jsonKey = regexp.MustCompile(`"(\w+)"\s*:`)

// chooseJSONFormat goes by the first key that only one format has.
func chooseJSONFormat(head string) (*scheduler.JobFormat, error) {
	for _, format := range jobFormats {
		if slices.Contains(format.OpeningKeys, input.FirstKey(head)) {
			return format, nil
		}
	}
	for rest := head; ; {
		match := jsonKey.FindStringSubmatchIndex(rest)
		if match == nil {
			return nil, fmt.Errorf("JSON with no job records of %s; it starts with %s", titles(), input.Excerpt(head))
		}
		for _, format := range jobFormats {
			if slices.Contains(format.OwnKeys, rest[match[2]:match[3]]) {
				return format, nil
			}
		}
		rest = rest[match[1]:]
	}
}
