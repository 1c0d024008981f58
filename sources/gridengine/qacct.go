package gridengine

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sources/input"
)

// isQacct reports whether a line opens a job in the output of qacct -j.
func isQacct(line string) bool {
	return strings.HasPrefix(line, "qname ") && len(strings.Fields(line)) == 2
}

// ReadQacct reads qacct -j, whose times are local.
func ReadQacct(r io.Reader, opts input.Options, out schemas.Receiver) error {
	in, runs := input.NewScanner(r), newRuns(opts, out)
	parser := &qacctParser{clock: input.Clock{Zone: opts.Zone}}
	var err error
	for err == nil {
		line, end := in.LineAt(0)
		if end == 0 {
			break
		}
		if strings.HasPrefix(line, "qname ") {
			end = blockEnd(in, end)
			last := in.LineEnd(end) == end
			record := input.Record{Line: in.Line(), Text: in.Text()[:end]}
			err = runs.add(&parser.entry, record, parser.block(record.Text, last))
		}
		in.Advance(end)
	}
	return runs.finish(in, err, errNoRecords)
}

// blockEnd returns the offset of the line that follows a job's.
func blockEnd(in *input.Scanner, offset int) int {
	for {
		next := in.LineEnd(offset)
		if line := in.Text()[offset:next]; line == "" || line[0] == '=' || strings.HasPrefix(line, "qname ") {
			return offset
		}
		offset = next
	}
}

type qacctParser struct {
	entry
	clock input.Clock
	// What the job before had: the line of its requests, and that of maxvmem.
	hadCategory, seenWhole bool
}

// block reads the lines of one job.
func (p *qacctParser) block(text string, last bool) error {
	p.entry = entry{wallclock: -1, requestsNotRecorded: true}
	var fault error
	whole := false
	for line := range strings.Lines(text) {
		key, value, _ := strings.Cut(strings.ReplaceAll(line, "\u00a0", " "), " ")
		if key == "maxvmem" { // it follows every field that all versions print and sluice needs
			whole = true
		} else if !strings.HasPrefix(key, "ru_") || key == "ru_wallclock" {
			if err := p.field(key, strings.TrimSpace(value)); err != nil && fault == nil {
				fault = fmt.Errorf("%s: %w", key, err)
			}
		}
	}
	switch {
	case last && p.isCutShort(text, whole):
		return input.ErrCutShort
	case p.slots == 0 && p.times.Start != input.Instant{}:
		return cmp.Or(fault, errors.New("no slots"))
	}
	p.hadCategory, p.seenWhole = !p.requestsNotRecorded, whole
	return fault
}

// isCutShort reports whether the last job of a file lacks lines that it should have, or the end of its requests.
func (p *qacctParser) isCutShort(text string, whole bool) bool {
	if !whole && (p.times.End == input.Instant{} || p.seenWhole) || p.hadCategory && p.requestsNotRecorded {
		return true
	}
	// The requests are whole if there are none, or if the parallel environment, which comes after them, is there.
	unended := text[strings.LastIndexByte(text, '\n')+1:]
	return strings.HasPrefix(unended, "category") &&
		!strings.Contains(unended, "NONE") && !strings.Contains(unended, " -pe ")
}

func (p *qacctParser) field(key, value string) (err error) {
	switch key {
	case "qsub_time":
		p.times.Submit, err = p.instant(value)
	case "start_time":
		p.times.Start, err = p.instant(value)
	case "end_time":
		p.times.End, err = p.instant(value)
	case "cpu":
		p.cpu, err = strconv.ParseFloat(strings.TrimSuffix(value, "s"), 64)
	case "ru_wallclock":
		seconds, _, _ := strings.Cut(strings.TrimSuffix(value, "s"), ".")
		p.wallclock, _ = input.Digits(seconds)
	case "deleted_by":
		p.deleted = orEmpty(value) != ""
	case "hard_resources":
		p.category, p.requestsNotRecorded = cmp.Or(p.category, "-l "+orEmpty(value)), false
	default:
		if text := p.text(key); text != nil {
			*text, p.requestsNotRecorded = value, p.requestsNotRecorded && key != "category"
		} else if number := p.number(key); number != nil && orEmpty(value) != "" {
			// An explanation may follow a code.
			digits, _, _ := strings.Cut(value, " ")
			var ok bool
			if *number, ok = input.Digits(digits); !ok {
				return fmt.Errorf("%.40q is not a whole number", value)
			}
		}
	}
	return err
}

// instant reads the times of Sun's qacct, of Univa's, and those in ISO form.
func (p *qacctParser) instant(text string) (input.Instant, error) {
	if text == "-/-" || orEmpty(text) == "" {
		return input.Instant{}, nil
	}
	layout := time.DateTime
	if text[0] > '9' {
		layout = time.ANSIC
	} else if strings.Contains(text, "/") {
		layout = "01/02/2006 15:04:05"
	}
	wall, err := time.Parse(layout, text)
	if err != nil {
		return input.Instant{}, fmt.Errorf("%.40q is not a time", text)
	}
	if wall.Year() <= 1970 { // time 0, in the local zone
		return input.Instant{}, nil
	}
	return p.clock.Local(wall.Unix(), text)
}
