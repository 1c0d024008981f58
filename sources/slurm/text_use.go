package slurm

import (
	"slices"
	"strings"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sources/input"
)

// useColumn is a column that tells what a run used. No row is rejected, or told from its neighbours, by one.
type useColumn uint8

const (
	useAdminComment useColumn = iota
	useEnergy
	useInTot
	useMaxRSS
	useTasks
	useColumnCount
)

var useColumnNames = [useColumnCount]string{"admincomment", "consumedenergyraw", "tresusageintot", "maxrss", "ntasks"}

// findUseColumns returns where each is among a header's names, or -1.
func findUseColumns(names []string) (index [useColumnCount]int) {
	for c, wanted := range useColumnNames {
		index[c] = slices.IndexFunc(names, func(name string) bool { return input.Word(name) == wanted })
	}
	return index
}

// useCell returns false for a cell that fixed-width output has cut, or that a delimiter in free text may have moved.
func (p *rowParser) useCell(c useColumn) (text string, sound bool) {
	i := p.useIndex[c]
	if i < 0 {
		return "", true
	}
	text = strings.TrimSpace(p.cells[i])
	if p.widths != nil && strings.HasSuffix(text, "+") || p.realigned && i > p.firstText {
		return "", false
	}
	return text, true
}

// readUse reads what the row of an ended run itself says that it used.
func (p *rowParser) readUse() {
	if list := p.cell(fieldAllocTRES); strings.Contains(list, tresEnergy) {
		eachAmount(list, func(name string, joules float64) {
			if name == tresEnergy {
				setEnergy(&p.job, joules)
			}
		})
	}
	if text, _ := p.useCell(useEnergy); text != "" {
		joules, _ := input.Whole(text)
		setEnergy(&p.job, float64(joules))
	}
	if comment, _ := p.useCell(useAdminComment); comment != "" {
		p.jobstats.readInto(&p.job, comment)
	}
}

// readStep adds the row of a step to its run's totals.
func (p *rowParser) readStep(totals *stepTotals) {
	totals.addState(p.cell(fieldState))
	seconds, _ := parseCPUTime(p.word(fieldTotalCPU))
	totals.cpuSeconds += seconds
	usage, usageSound := p.useCell(useInTot)
	eachAmount(usage, totals.addUsage)
	largestTask, taskSound := p.useCell(useMaxRSS)
	_, name, _ := strings.Cut(p.word(p.idField), ".")
	unmeasured := usageSound && taskSound && usage+largestTask == ""
	if unmeasured && seconds == 0 {
		end, _ := p.clock.Parse(p.cell(fieldEnd))
		totals.addSilent(name, end.Early)
	}
	if unmeasured || usage != "" {
		return
	}
	// Without the sum over the tasks, take each to be as large as the largest, as seff did before Slurm 24.11.
	bytes, err := parseAmount(largestTask, false)
	count, _ := p.useCell(useTasks)
	tasks, counted := input.Whole(count)
	if !counted && isSingleTask(name) {
		tasks, counted = 1, true
	}
	totals.addUsage(schemas.TRESMem, bytes*float64(tasks))
	totals.memoryUnread = totals.memoryUnread || err != nil || !counted && bytes > 0
	totals.gpuPeaksUnread = totals.gpuPeaksUnread || !usageSound
}

// isSingleTask reports whether a step's name, which may be cut, is batch or extern.
func isSingleTask(name string) bool {
	return strings.HasPrefix(name, "b") || strings.HasPrefix(name, "e")
}

// heldRun is an ended run that waits for the steps, which sacct prints under it.
type heldRun struct {
	// buffer has the encoded job, then copies of the texts of id and record, since the scanner overwrites its own.
	buffer []byte
	size   int
	// id is empty if no run is held.
	id     string
	record input.Record
	steps  stepTotals
	job    input.Draft
}

// mayHaveSteps reports whether rows that follow can add to the job that was just read.
func (p *rowParser) mayHaveSteps() bool {
	return hasRun(&p.job) && (p.job.CpuSeconds != nil || p.useIndex[useInTot] >= 0 || p.useIndex[useMaxRSS] >= 0)
}

// emit passes on the run that waited, and then passes on or holds the row that was just read.
func (r *textReader) emit(record input.Record, fault error) error {
	held := &r.held
	if fault != nil && held.id != "" && strings.Contains(record.Text, held.id+".") {
		held.steps.partial = true
	}
	if err := r.release(); err != nil {
		return err
	}
	if fault != nil || !r.mayHaveSteps() {
		return r.out.Emit(&r.job.Job, record, fault)
	}
	id := r.word(r.idField)
	held.size = r.job.SizeVT()
	held.buffer = slices.Grow(held.buffer[:0], held.size+len(id)+len(record.Text)+len(record.Cluster))[:held.size]
	keep := func(text string) string {
		held.buffer = append(held.buffer, text...)
		return input.Alias(held.buffer[len(held.buffer)-len(text):])
	}
	_, err := r.job.MarshalToSizedBufferVT(held.buffer)
	held.id, held.steps = keep(id), stepTotals{}
	held.record = input.Record{Line: record.Line, Text: keep(record.Text), Cluster: keep(record.Cluster)}
	return err
}

// addStep counts a step that stands under its run. whole is false for a row that the end of the file may have cut.
func (r *textReader) addStep(whole bool) {
	if run, _, _ := strings.Cut(r.word(r.idField), "."); r.held.id != "" && run == r.held.id {
		r.readStep(&r.held.steps)
		r.held.steps.partial = r.held.steps.partial || !whole
	}
}

// release passes on the run that waited for its steps, if there is one.
func (r *textReader) release() error {
	held := &r.held
	if held.id == "" {
		return nil
	}
	held.id, held.job.Job = "", schemas.Job{}
	if err := held.job.UnmarshalVTUnsafe(held.buffer[:held.size]); err != nil {
		return err
	}
	if r.wholeStepsOnly && held.steps.isPartial(held.job.End) {
		return nil
	}
	held.steps.applyTo(&held.job)
	return r.out.Emit(&held.job.Job, held.record, nil)
}
