package slurm

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sources/input"
)

var (
	errNotNumber = errors.New("not a whole number")
	errCut       = errors.New("sacct cut this value to fit its column; dump with the command in `sluice import --help`")
)

// rowParser turns the cells of one row of sacct text into a job.
type rowParser struct {
	*layout
	job   input.Draft
	clock input.Clock
	tres  input.Cache[string]
	gres  input.Cache[string]
	cells []string
	// realigned says that the row had more cells than columns, because free text holds the delimiter.
	realigned bool
	jobstats  jobstatsReader
	// err is the row's first fault.
	err error
}

func (p *rowParser) cell(f field) string {
	if i := p.index[f]; i >= 0 {
		return p.cells[i]
	}
	return ""
}

// word returns a cell in which spaces can only be padding.
func (p *rowParser) word(f field) string { return strings.TrimSpace(p.cell(f)) }

// check is small enough to be inlined, since it runs for most cells of every row.
func (p *rowParser) check(f field, err error) {
	if err != nil {
		p.fail(f, err)
	}
}

// fail records a cell's fault. It costs the row its place in the ledger only if usage rests on the cell.
func (p *rowParser) fail(f field, err error) {
	switch {
	case p.isOptional(f):
		p.job.AddTrait(schemas.TraitUnreadCell)
	case p.err == nil:
		p.err = p.fault(f, p.cell(f), err)
	}
}

// checkQuoted is check for an error that quotes the value.
func (p *rowParser) checkQuoted(f field, err error) {
	if err != nil && p.err == nil {
		p.err = fmt.Errorf("%s: %w", p.names[p.index[f]], err)
	}
}

// isStep reports whether the row is a step. A spreadsheet turns step 12.0 into
// 12, but only a step has neither user nor partition.
func (p *rowParser) isStep() bool {
	id := p.cell(p.idField)
	dot := strings.IndexByte(id, '.')
	if dot > 0 && dot+1 < len(id) && id[dot+1] != '.' && id[0] <= '9' && !strings.Contains(id, "E+") {
		return true
	}
	owned := p.has(fieldUser) || p.has(fieldPartition)
	return p.quoted && owned && id != "" &&
		p.cell(fieldUser) == "" && p.cell(fieldPartition) == "" && p.cell(fieldState) != ""
}

// parse fills the job from the cells.
func (p *rowParser) parse() error {
	job := &p.job
	job.Begin(p.format)
	p.err = nil
	p.check(p.idField, readJobID(job, p.cell(p.idField)))
	if id := p.number(fieldJobIDRaw); id > 0 {
		job.JobId = uint64(id)
	}
	p.checkQuoted(fieldState, ReadState(job, p.cell(fieldState)))
	job.User, job.Group, job.Account = p.word(fieldUser), p.word(fieldGroup), p.word(fieldAccount)
	job.Partition, job.Qos, job.Nodes = p.word(fieldPartition), p.word(fieldQOS), p.word(fieldNodeList)
	job.Name, job.Comment = p.cell(fieldJobName), p.cell(fieldComment)
	job.WorkDir, job.Command, job.Reason = p.cell(fieldWorkDir), p.cell(fieldSubmitLine), p.cell(fieldReason)
	p.readLabels()
	job.Backfilled = strings.Contains(p.cell(fieldFlags), "SchedBackfill")
	if priority, _ := input.Whole(p.cell(fieldPriority)); priority < noValue {
		job.Priority = uint32(priority)
	}
	if code, signal, ok := parseExit(p.cell(fieldExitCode)); ok {
		job.SetExit(code, signal)
	}
	// Without its steps, sacct gives every job 0.
	if seconds, _ := parseCPUTime(p.cell(fieldTotalCPU)); seconds > 0 {
		job.SetCPUSeconds(seconds)
	}
	p.readTimes()
	p.readLimit()
	listed := p.readResources()
	Normalize(&job.Job, listed, namesGPU(p.cell(fieldReqGRES)))
	if hasRun(job) {
		p.readUse()
	}
	if !p.has(fieldSubmit) {
		job.Submit = cmp.Or(job.Start, job.End, job.Eligible)
	}
	return p.err
}

// number returns the count in a column, or -1 if it has none.
func (p *rowParser) number(f field) int64 {
	text := p.cell(f)
	if text == "" {
		return -1
	}
	n, ok := input.Whole(text)
	if !ok {
		p.check(f, errNotNumber)
		return -1
	}
	return n
}

// duration returns the seconds in a column, or -1 if it has none.
func (p *rowParser) duration(f field) int64 {
	text := p.cell(f)
	if text == "" || text == "INVALID" {
		return -1
	}
	seconds, err := parseDuration(text)
	p.check(f, err)
	return seconds
}

func (p *rowParser) instant(f field) input.Instant {
	instant, err := p.clock.Parse(p.cell(f))
	p.checkQuoted(f, err)
	return instant
}

func (p *rowParser) readTimes() {
	job := &p.job
	times := input.Times{
		Submit: p.instant(fieldSubmit), Eligible: p.instant(fieldEligible),
		Start: p.instant(fieldStart), End: p.instant(fieldEnd),
	}
	elapsed, suspended := p.number(fieldElapsedRaw), p.duration(fieldSuspended)
	if elapsed < 0 {
		elapsed = p.duration(fieldElapsed)
	}
	job.Elapsed, job.Suspended = max(elapsed, 0), max(suspended, 0)
	span := job.Elapsed + job.Suspended
	if elapsed < 0 {
		span = -1
	}
	times.Resolve(&job.Job, span)
	switch {
	case !p.has(fieldStart) && job.End == 0 && elapsed > 0:
		p.check(fieldEnd, errors.New("a run that has not ended needs the Start column"))
	case job.Start == 0:
	case !p.has(fieldEnd) && IsEnded(job.State):
		job.End = job.Start + job.Elapsed + job.Suspended
	case job.End == 0:
	case elapsed < 0:
		if job.Elapsed = job.End - job.Start - job.Suspended; job.Elapsed < 0 {
			p.check(fieldEnd, errors.New("before the start"))
		}
	case suspended < 0:
		job.Suspended = max(job.End-job.Start-elapsed, 0)
	}
}

func (p *rowParser) readLimit() {
	if p.has(fieldTimelimitRaw) {
		if !unlimited(p.cell(fieldTimelimitRaw)) {
			p.job.TimeLimit = limitSeconds(p.number(fieldTimelimitRaw))
		}
	} else if !unlimited(p.cell(fieldTimelimit)) {
		if seconds := p.duration(fieldTimelimit); limitSeconds(seconds/60+1) > 0 {
			p.job.TimeLimit = seconds
		}
	}
}

// readResources reports whether the row would list GPUs if the run held any.
func (p *rowParser) readResources() (listed bool) {
	job := &p.job
	job.Allocated = p.resources(fieldAllocTRES, p.cell(fieldAllocTRES))
	job.Requested = p.resources(fieldReqTRES, p.cell(fieldReqTRES))
	if job.Requested == "" {
		job.Requested = p.counted(fieldReqCPUs, fieldReqNodes)
	}
	listed = job.Allocated != "" || p.has(fieldAllocGRES)
	// Of a job that never ran, the columns of counts show the request.
	ran := job.Elapsed > 0 || job.Start != 0 && job.Nodes != "" && job.Nodes != noNodes
	if job.Allocated == "" && ran {
		job.Allocated = p.counted(fieldAllocCPUs, fieldAllocNodes)
	}
	if text := p.cell(fieldAllocGRES); text != "" && ran && !hasGPU(job.Allocated) {
		gpus, err := p.gres.Get(text, gresAsTRES)
		p.checkQuoted(fieldAllocGRES, err)
		job.Allocated = p.resources(fieldAllocGRES, strings.Trim(job.Allocated+","+gpus, ","))
	}
	return listed
}

func (p *rowParser) resources(f field, text string) string {
	list, err := p.tres.Get(text, parseTRES)
	p.check(f, err)
	return list
}

// counted makes a list of resources from the columns that count CPUs and nodes.
func (p *rowParser) counted(cpus, nodes field) string {
	var buffer [64]byte
	text := buffer[:0]
	add := func(name string, f field) {
		if amount, err := parseAmount(p.cell(f), false); err != nil {
			p.job.AddTrait(schemas.TraitUnreadCell)
		} else if amount > 0 {
			text = append(append(append(append(text, ','), name...), '='), p.cell(f)...)
		}
	}
	if p.cell(cpus) != "" {
		add(schemas.TRESCPU, cpus)
	}
	if p.cell(nodes) != "" {
		add(schemas.TRESNode, nodes)
	}
	if len(text) == 0 {
		return ""
	}
	return p.resources(cpus, string(text[1:]))
}

// parseExit reads "code:signal", which a spreadsheet may have taken for a time
// of day and given seconds.
func parseExit(text string) (code int32, signal uint32, ok bool) {
	codeText, rest, _ := strings.Cut(text, ":")
	signalText, _, _ := strings.Cut(rest, ":")
	c, codeOK := input.Digits(codeText)
	s, signalOK := input.Digits(signalText)
	return int32(c), uint32(s), codeOK && signalOK && c < 1<<16 && s < 1<<16
}
