package gridengine

import (
	"cmp"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sources/input"
)

// The places of the fields in a line of the accounting file. Those after the
// category move if it has colons in it.
const (
	atQueue, atHost, atGroup, atOwner, atName, atID, atAccount = 0, 1, 2, 3, 4, 5, 6
	atSubmit, atStart, atEnd, atFailed, atExitStatus           = 8, 9, 10, 11, 12
	atProject, atEnvironment, atSlots, atTask, atCPU           = 31, 33, 34, 35, 36
	atCategory, atIOWait, atPETask, atMaxVMem                  = 39, 40, 41, 42
	// Univa's.
	atDeletedBy, atWorkDir, atCommand = 46, 50, 51
)

// isAccounting reports whether a line is a record of the accounting file in its
// colon format, or the comment that opens that file.
func isAccounting(line string) bool {
	return strings.HasPrefix(line, "# DO NOT MODIFY THIS FILE") ||
		strings.Count(line, ":") >= atMaxVMem && new(lineParser).colons(line) == nil
}

// ReadAccounting reads the accounting file, or any whole lines of it, in the
// colon format or as JSON lines. Having no records is no error.
func ReadAccounting(r io.Reader, opts input.Options, out schemas.Receiver) error {
	in, runs := input.NewScanner(r), newRuns(opts, out)
	parser := &lineParser{}
	var err error
	for err == nil {
		text, number, ok := in.Next()
		if !ok {
			break
		}
		line := strings.TrimSpace(strings.TrimPrefix(text, "\uFEFF"))
		if len(line) <= 1 && strings.HasSuffix(text, "\n") || input.Blank(line) || line[0] == '#' {
			continue
		}
		fault := parser.parse(line)
		if fault != nil && line[0] != '{' && !parser.started && isBanner(text, number) {
			continue
		}
		if parser.started = true; fault != nil && !strings.HasSuffix(text, "\n") {
			fault = input.ErrCutShort
		}
		err = runs.add(&parser.entry, input.Record{Line: number, Text: text}, fault)
	}
	return runs.finish(in, err, nil)
}

// isBanner reports whether a line that is no record may be what a login prints before the first one.
func isBanner(line string, number int) bool {
	return number < 1000 && strings.HasSuffix(line, "\n") && strings.Count(line, ":") < atSubmit &&
		!strings.Contains(line, `":`)
}

type lineParser struct {
	entry
	cells   []string
	fields  input.Fields
	started bool
}

// recordIn returns a line without the space around it, or nothing for a comment
// or one of the lines of a single character that Grid Engine itself skips.
func recordIn(line string) string {
	if line = strings.TrimSpace(strings.TrimPrefix(line, "\uFEFF")); len(line) <= 1 || line[0] == '#' {
		return ""
	}
	return line
}

// parse reads a record in either format.
func (p *lineParser) parse(record string) error {
	if record[0] == '{' {
		return p.json(record)
	}
	return p.colons(record)
}

func isNumber(text string) bool { return text != "" && strings.Trim(text, "0123456789.") == "" }

func (p *lineParser) colons(line string) error {
	p.cells = input.Split(p.cells[:0], line, ":")
	cells, shift := p.cells, 0
	for ; ; shift++ {
		if shift+atMaxVMem >= len(cells) {
			return fmt.Errorf("not a record of the accounting file: %d fields, "+
				"where those have 43 or more in a set order",
				len(cells))
		}
		task := cells[shift+atPETask]
		if isNumber(cells[shift+atIOWait]) && !isNumber(task) && !strings.ContainsAny(task, " ,=") {
			break
		}
	}
	var fault error
	number := func(at int, name string) int64 {
		n, ok := input.Digits(cells[at])
		if !ok {
			fault = cmp.Or(fault, fmt.Errorf("%s %.40q is not a whole number", name, cells[at]))
		}
		return n
	}
	p.entry = entry{
		queue: cells[atQueue], host: cells[atHost], group: cells[atGroup], owner: cells[atOwner], name: cells[atName],
		account: cells[atAccount], project: cells[atProject], environment: cells[atEnvironment],
		peTask:   cells[shift+atPETask],
		category: strings.Join(cells[atCategory:atCategory+shift+1], ":"),
		id:       number(atID, "job_number"), slots: number(atSlots, "slots"),
		failed: number(atFailed, "failed"), wallclock: -1,
		times: input.Times{
			Submit: instant(number(atSubmit, "submission_time")),
			Start:  instant(number(atStart, "start_time")),
			End:    instant(number(atEnd, "end_time")),
		},
	}
	// Some versions write -1 for none.
	if cells[atTask] != "-1" {
		p.task = number(atTask, "task_number")
	}
	if cells[atExitStatus] != "-1" {
		p.exitStatus = number(atExitStatus, "exit_status")
	}
	if univa := cells[shift:]; len(univa) > atCommand {
		p.deleted, p.workDir, p.command = orEmpty(univa[atDeletedBy]) != "", univa[atWorkDir], univa[atCommand]
	}
	var err error
	if p.cpu, err = strconv.ParseFloat(cells[atCPU], 64); err != nil {
		fault = cmp.Or(fault, fmt.Errorf("cpu %.40q is not a number", cells[atCPU]))
	}
	return fault
}

func (p *lineParser) json(line string) error {
	p.entry = entry{wallclock: -1}
	p.fields.Parse(line, func() { p.fields.Object(p.jsonField) })
	return p.fields.Fault
}

func (p *lineParser) jsonField(key string) {
	in := &p.fields
	count := func() int64 {
		n, _ := in.Int()
		return max(n, 0)
	}
	switch key {
	case "submission_time":
		p.times.Submit = instant(count())
	case "start_time":
		p.times.Start = instant(count())
	case "end_time":
		p.times.End = instant(count())
	case "usage", "eusage":
		in.Object(p.jsonField)
	case "cpu":
		var err error
		p.cpu, err = strconv.ParseFloat(cmp.Or(in.String(), "0"), 64)
		in.Fail(err)
	default:
		if text := p.text(key); text != nil {
			*text = in.String()
		} else if number := p.number(key); number != nil {
			*number = count()
		} else {
			in.Skip()
		}
	}
}

// text returns the field of text that JSON or qacct calls by a key, or nil.
func (e *entry) text(key string) *string {
	switch key {
	case "qname":
		return &e.queue
	case "hostname":
		return &e.host
	case "group":
		return &e.group
	case "owner":
		return &e.owner
	case "job_name", "jobname":
		return &e.name
	case "account":
		return &e.account
	case "project":
		return &e.project
	case "granted_pe":
		return &e.environment
	case "pe_taskid", "pe_task_id":
		return &e.peTask
	case "category":
		return &e.category
	case "submit_cmd_line", "submit_cmd":
		return &e.command
	case "cwd":
		return &e.workDir
	}
	return nil
}

// number is like text, for whole numbers.
func (e *entry) number(key string) *int64 {
	switch key {
	case "job_number", "jobnumber":
		return &e.id
	case "task_number", "taskid":
		return &e.task
	case "slots":
		return &e.slots
	case "failed":
		return &e.failed
	case "exit_status":
		return &e.exitStatus
	}
	return nil
}
