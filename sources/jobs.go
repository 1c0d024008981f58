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
	return withText(r, opts, jobsInto(out))
}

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
func chooseJobReader(head string, opts input.Options) (scheduler.JobReader, error) {
	offset := 0
	for line := range strings.Lines(head) {
		if !input.Blank(line) {
			if input.IsJSON(head[offset:]) {
				return chooseJSONReader(head[offset:])
			}
			for _, format := range jobFormats {
				if format.HasLine != nil && format.HasLine(input.Chomp(line)) {
					return format.Read, nil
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
			return format.Read, err
		}
	}
	first, _, _ := strings.Cut(strings.TrimSpace(head), "\n")
	if first == "" {
		return nil, errors.New("the file is empty")
	}
	return nil, fmt.Errorf("no known format of job records (%s); it starts with %s", titles(), input.Excerpt(first))
}

var jsonKey = regexp.MustCompile(`"(\w+)"\s*:`)

// chooseJSONReader goes by the first key that only one format has.
func chooseJSONReader(head string) (scheduler.JobReader, error) {
	for _, format := range jobFormats {
		if slices.Contains(format.OpeningKeys, input.FirstKey(head)) {
			return format.Read, nil
		}
	}
	for rest := head; ; {
		match := jsonKey.FindStringSubmatchIndex(rest)
		if match == nil {
			return nil, fmt.Errorf("JSON with no job records of %s; it starts with %s", titles(), input.Excerpt(head))
		}
		for _, format := range jobFormats {
			if slices.Contains(format.OwnKeys, rest[match[2]:match[3]]) {
				return format.Read, nil
			}
		}
		rest = rest[match[1]:]
	}
}
