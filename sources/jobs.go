// Package sources reads files of any supported format: it opens them, tells
// their format from their content, and hands them to that format's reader.
package sources

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sources/gridengine"
	"github.com/sluice-hpc/sluice/sources/input"
	"github.com/sluice-hpc/sluice/sources/oar"
	"github.com/sluice-hpc/sluice/sources/sarc"
	"github.com/sluice-hpc/sluice/sources/slurm"
)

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
	offset := 0
	for line := range strings.Lines(head) {
		switch {
		case input.Blank(line):
		case input.IsJSON(head[offset:]):
			return chooseJSONReader(head[offset:])
		case sarc.IsHeader(line):
			return sarc.ReadCSV, nil
		case slurm.IsHeader(input.Chomp(line)):
			return slurm.ReadText, nil
		case gridengine.IsAccounting(input.Chomp(line)):
			return gridengine.ReadAccounting, nil
		case gridengine.IsQacct(line):
			return gridengine.ReadQacct, nil
		}
		if offset += len(line); len(opts.Columns) > 0 && strings.Contains(line, "|") {
			break // what follows may be a user's text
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

var jsonKey = regexp.MustCompile(`"(\w+)"\s*:`)

// chooseJSONReader goes by the first key that only one format has.
func chooseJSONReader(head string) (jobReader, error) {
	if slurm.IsAnswerKey(input.FirstKey(head)) {
		return slurm.ReadJSON, nil
	}
	for rest := head; ; {
		match := jsonKey.FindStringSubmatchIndex(rest)
		if match == nil {
			return nil, fmt.Errorf("JSON with no job records of sacct, SARC, Grid Engine or OAR; it starts with %s", input.Excerpt(head))
		}
		switch rest[match[2]:match[3]] {
		case "job_state", "elapsed_time":
			return sarc.ReadJSON, nil
		case "tres", "submission", "allocation_nodes", "accrue_time":
			return slurm.ReadJSON, nil
		case "job_number", "qname":
			return gridengine.ReadAccounting, nil
		case "Job_Id", "submissionTime", "stop_time", "resubmit_job_id", "queue_name":
			return oar.ReadJobs, nil
		}
		rest = rest[match[1]:]
	}
}
