package lsf

import (
	"errors"
	"io"
	"regexp"
	"strings"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sources/input"
	"github.com/sluice-hpc/sluice/sources/logfile"
)

const jobFinish = `"JOB_FINISH" `

var eventStart = regexp.MustCompile(`^"[A-Z][A-Z0-9_]+" "\d+\.[\d.]+" \d`)

// isEvent reports whether a line starts with an event's type, LSF's version and a time.
func isEvent(line string) bool { return eventStart.MatchString(line) }

// recordIn returns a line without the space around it, or nothing for a blank one or a comment.
func recordIn(line string) string {
	if line = strings.TrimSpace(strings.TrimPrefix(line, "\uFEFF")); input.Blank(line) || line[0] == '#' {
		return ""
	}
	return line
}

var errNoEvent = errors.New(`not a record of lsb.acct, which starts like "JOB_FINISH" "10.1" 1700000000`)

// ReadAccounting reads lsb.acct, or any whole lines of it. Having no records is no error.
func ReadAccounting(r io.Reader, opts input.Options, out schemas.Receiver) (err error) {
	in, runs := input.NewScanner(r), reader{out: input.NewEmitter(opts, out)}
	for pastBanner := false; err == nil; {
		text, number, ok := in.Next()
		if !ok {
			break
		}
		line := recordIn(text)
		if pastBanner = pastBanner || strings.HasPrefix(line, `"`) || number > 1000; pastBanner && line != "" {
			err = runs.add(line, input.Record{Line: number, Text: text})
		}
	}
	return runs.out.Finish(in, err, nil)
}

// accountingLog describes lsb.acct to its follower. Each record stands alone.
var accountingLog = logfile.Log[struct{}]{
	DefaultPath: defaultPath,
	IsRecord:    func(line string) bool { return recordIn(line) != "" },
	Check: func(line string) error {
		if !isEvent(recordIn(line)) {
			return errNoEvent
		}
		return nil
	},
	Read: func(_ *struct{}, chunk logfile.Chunk, into schemas.Receiver) error {
		runs := reader{out: input.NewEmitter(input.Options{Name: chunk.Path}, into)}
		for record := range chunk.Records {
			if err := runs.add(recordIn(record.Text), record); err != nil {
				return err
			}
		}
		return nil
	},
}

// reader turns records into runs.
type reader struct {
	out    *input.Emitter
	record record
	converter
}

func (r *reader) add(line string, source input.Record) error {
	fields, isJob := strings.CutPrefix(line, jobFinish)
	if !isJob && isEvent(line) {
		r.out.Skip()
		return nil
	}
	fault := errNoEvent
	if isJob {
		fault = r.record.parse(fields)
	}
	if !strings.HasSuffix(source.Text, "\n") && (fault != nil || !r.record.whole) {
		fault = input.ErrCutShort
	}
	if r.job.Begin(format); fault == nil {
		fault = r.convert(&r.record)
	}
	if resized := r.record.resized; fault == nil && r.job.Start != 0 && r.job.Start < resized && resized < r.job.End {
		if err := r.out.Emit(splitAtResize(&r.job.Job, resized), source, nil); err != nil {
			return err
		}
	}
	return r.out.Emit(&r.job.Job, source, fault)
}
