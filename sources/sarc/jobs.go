// Package sarc brings over the history and the settings of SARC
// (github.com/mila-iqia/SARC).
package sarc

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/schemas/hostlist"
	"github.com/sluice-hpc/sluice/sources/input"
	"github.com/sluice-hpc/sluice/sources/slurm"
)

// The fields of a job, in a document or a flat row.
const (
	fieldJobID = iota + 1
	fieldArrayID
	fieldTaskID
	fieldCluster
	fieldClusterID
	fieldName
	fieldUser
	fieldClusterUser
	fieldGroup
	fieldAccount
	fieldState
	fieldExitCode
	fieldSignal
	fieldPartition
	fieldQOS
	fieldNodes
	fieldWorkDir
	fieldSubmitLine
	fieldPriority
	fieldBackfilled
	fieldTimeLimit
	fieldSubmit
	fieldStart
	fieldEnd
	fieldElapsed
	fieldModel
	// Each of these is the first of a field for each of resourceKeys.
	fieldRequested
	fieldAllocated = fieldRequested + len(resourceKeys)
	fieldCount     = fieldAllocated + len(resourceKeys)
)

// The places of the GPUs' count and type among resourceKeys.
const atGPUCount, atGPUType = 4, 5

var (
	resourceKeys = [...]string{"billing", "cpu", "mem", "node", "gres_gpu", "gpu_type"}
	resourceTRES = [...]string{schemas.TRESBilling, schemas.TRESCPU, schemas.TRESMem, schemas.TRESNode, schemas.TRESGPU}
)

// keys are the fields by their names in JSON, and columns by those in a table.
var keys, columns = func() (map[string]int, input.Columns) {
	keys := map[string]int{
		"job_id": fieldJobID, "array_job_id": fieldArrayID, "task_id": fieldTaskID,
		"cluster_name": fieldCluster, "cluster_id": fieldClusterID, "name": fieldName,
		"user": fieldUser, "cluster_user": fieldClusterUser, "group": fieldGroup, "account": fieldAccount,
		"job_state": fieldState, "exit_code": fieldExitCode, "signal": fieldSignal,
		"partition": fieldPartition, "qos": fieldQOS, "nodes": fieldNodes, "harmonized_gpu_type": fieldModel,
		"work_dir": fieldWorkDir, "submit_line": fieldSubmitLine, "priority": fieldPriority,
		"STARTED_ON_BACKFILL": fieldBackfilled, "time_limit": fieldTimeLimit, "elapsed_time": fieldElapsed,
		"submit_time": fieldSubmit, "start_time": fieldStart, "end_time": fieldEnd,
	}
	for i, key := range resourceKeys {
		keys["requested_"+key], keys["allocated_"+key] = fieldRequested+i, fieldAllocated+i
	}
	columns := input.Columns{"cluster": fieldCluster}
	for key, field := range keys {
		columns[input.Word(key)] = field
	}
	return keys, columns
}()

// parser turns the text of a job's fields into a job.
type parser struct {
	out    *input.Emitter
	fields [fieldCount]string
	job    input.Draft
	clock  input.Clock
	tres   input.Cache[string]
	hosts  input.Cache[string]
	text   []byte
	err    error
	// noGPUColumn says that the table does not count allocated GPUs, so that a run without any may have held some.
	noGPUColumn bool
	// noEndColumn says that the table has elapsed times in place of ends.
	noEndColumn bool
}

var errNoJobs = errors.New("no jobs")

// ReadJSON reads job documents or flat rows, as an array or as JSON lines.
func ReadJSON(r io.Reader, opts input.Options, out schemas.Receiver) error {
	in := &input.JSON{Scanner: input.NewScanner(r)}
	p := &parser{out: input.NewEmitter(opts, out), clock: input.Clock{Zone: opts.Zone}}
	var nodes []byte
	decodeField := func(key string) {
		switch field := keys[key]; {
		case key == "requested":
			p.decodeResources(in, fieldRequested)
		case key == "allocated":
			p.decodeResources(in, fieldAllocated)
		case field == fieldNodes:
			nodes = nodes[:0]
			in.List(func() { nodes = append(append(nodes, in.String()...), ' ') })
			p.fields[field] = input.Alias(nodes)
		case field != 0:
			p.fields[field] = decodeValue(in)
		default:
			in.Skip()
		}
	}
	err := in.Documents(p.out, func() error {
		return in.Records(func() error {
			record, err := in.Decode(func() {
				clear(p.fields[:])
				in.Object(decodeField)
			})
			if err != nil {
				return err
			}
			return p.emit(record, in.Fault)
		})
	})
	return p.out.Finish(in.Scanner, err, errNoJobs)
}

func (p *parser) decodeResources(in *input.JSON, first int) {
	in.Object(func(key string) {
		for i, known := range resourceKeys {
			if key == known {
				p.fields[first+i] = decodeValue(in)
				return
			}
		}
		in.Skip()
	})
}

// decodeValue returns a value, which mongoexport may have put in an object such
// as {"$date": ...}.
func decodeValue(in *input.JSON) (value string) {
	if !in.IsObject() {
		return in.String()
	}
	in.Object(func(string) { value = decodeValue(in) })
	return value
}

// isHeader reports whether a line is the header of flat rows.
func isHeader(line string) bool { return columns.IsHeader(line, fieldJobID, fieldState) }

// ReadCSV reads flat rows.
func ReadCSV(r io.Reader, opts input.Options, out schemas.Receiver) error {
	in := input.NewScanner(r)
	p := &parser{out: input.NewEmitter(opts, out), clock: input.Clock{Zone: opts.Zone}}
	return p.out.Finish(in, p.readRows(in), errNoJobs)
}

func (p *parser) readRows(in *input.Scanner) error {
	table, err := input.NewTable(in, columns, fieldJobID, fieldState)
	if err != nil {
		return err
	}
	if !hasTimes(table) {
		return errors.New("SARC's rows need the columns submit_time, start_time and end_time")
	}
	table.IDColumn = fieldJobID
	for table.Next() {
		if table.IsTotal() {
			continue
		}
		for field := range p.fields[1:] {
			p.fields[field+1] = table.Cell(field + 1)
		}
		fault := table.Surplus()
		if whole := strings.HasSuffix(table.Text, "\n"); !whole && (table.Short() || in.Err() != nil) {
			fault = input.ErrCutShort
		} else if table.Short() {
			fault = errors.New("fewer cells than the header has")
		}
		// Joined files may have different headers.
		p.noGPUColumn, p.noEndColumn = !table.Has(fieldAllocated+atGPUCount), !table.Has(fieldEnd)
		if err := p.emit(table.Record, fault); err != nil {
			return err
		}
	}
	return nil
}

func hasTimes(table *input.Table) bool {
	return table.Has(fieldSubmit) && table.Has(fieldStart) && (table.Has(fieldEnd) || table.Has(fieldElapsed))
}

func (p *parser) emit(record input.Record, fault error) error {
	if fault != nil {
		return p.out.Reject(record, fault)
	}
	for field := fieldRequested; field < fieldCount; field++ {
		p.fields[field] = p.value(field)
	}
	job, f := &p.job, &p.fields
	job.Begin(format)
	p.err = nil
	if err := slurm.ReadState(job, strings.TrimPrefix(f[fieldState], "SlurmState.")); err != nil {
		p.fail(fmt.Errorf("%s: %w", keyOf(fieldState), err))
	}
	job.JobId = uint64(max(p.count(fieldJobID), 0))
	job.User, job.Group, job.Account = cmp.Or(f[fieldClusterUser], f[fieldUser]), f[fieldGroup], f[fieldAccount]
	job.Name, job.WorkDir, job.Command = f[fieldName], f[fieldWorkDir], f[fieldSubmitLine]
	job.Partition, job.Qos, job.GpuModel = f[fieldPartition], f[fieldQOS], p.value(fieldModel)
	job.Backfilled = f[fieldBackfilled] != "" && strings.Contains("tT1", f[fieldBackfilled][:1])
	job.Allocated = p.resources(fieldAllocated)
	if !p.optional(func() { job.Requested = p.resources(fieldRequested) }) {
		job.Requested = ""
	}
	var err error
	job.Nodes, err = p.hosts.Get(p.value(fieldNodes), compressNodes)
	if err != nil {
		job.Nodes = ""
		job.AddTrait(schemas.TraitUnreadCell)
	}
	if priority := p.optionalCount(fieldPriority); priority > 0 && priority < math.MaxUint32-1 {
		job.Priority = uint32(priority)
	}
	if limit := p.optionalCount(fieldTimeLimit); limit > 0 && limit <= math.MaxInt32 {
		job.TimeLimit = limit
	}
	code, signal := p.optionalCount(fieldExitCode), p.optionalCount(fieldSignal)
	if max(code, signal) >= 0 && max(code, signal) < 1<<16 {
		job.SetExit(int32(max(code, 0)), uint32(max(signal, 0)))
	}
	p.readTimes()
	slurm.Normalize(&job.Job, job.Allocated != "" && !p.noGPUColumn, p.hintsAtGPUs())
	switch array, task := p.count(fieldArrayID), p.count(fieldTaskID); {
	case array > 0 && task >= 0 && task < math.MaxUint32-1:
		job.SetTask(uint64(array), uint32(task))
	case array > 0 && job.Start == 0 && p.err == nil:
		// SARC does not say which tasks a waiting range holds, so no record could
		// ever replace it. It used nothing.
		return nil
	}
	record.Cluster = cmp.Or(f[fieldCluster], f[fieldClusterID])
	return p.out.Emit(&job.Job, record, p.err)
}

// hintsAtGPUs reports whether the record shows a sign of GPUs that its lists of resources may lack: a type or a model
// with no count, or a request for some among cells that could not all be read.
func (p *parser) hintsAtGPUs() bool {
	if cmp.Or(p.fields[fieldAllocated+atGPUType], p.job.GpuModel) != "" && p.fields[fieldAllocated+atGPUCount] == "" {
		return true
	}
	if p.job.Requested != "" {
		return false
	}
	count, ok := input.Whole(cmp.Or(p.fields[fieldRequested+atGPUCount], "0"))
	return !ok || count > 0
}

func (p *parser) fail(err error) {
	if p.err == nil {
		p.err = err
	}
}

// value returns a field, or "" for the words that databases and data frames
// write for none.
func (p *parser) value(field int) string {
	switch text := p.fields[field]; text {
	case "NULL", "null", "None", "NaN", "nan", "NaT", "<NA>", "NA", "N/A", "n/a", `\N`:
		return ""
	default:
		return text
	}
}

// count returns a whole number, or -1 for none.
func (p *parser) count(field int) int64 {
	text := p.value(field)
	n, ok := input.Whole(text)
	if ok {
		return n
	}
	if _, negative := input.Whole(strings.TrimPrefix(text, "-")); text != "" && !negative {
		p.fail(fmt.Errorf("%s: %.40q is not a whole number", keyOf(field), text))
	}
	return -1
}

// optional reads fields on which no usage rests, so that their fault does not cost the run. It reports whether they
// were sound.
func (p *parser) optional(read func()) bool {
	earlier := p.err
	p.err = nil
	read()
	sound := p.err == nil
	if p.err = earlier; !sound {
		p.job.AddTrait(schemas.TraitUnreadCell)
	}
	return sound
}

// optionalCount is count for such a field.
func (p *parser) optionalCount(field int) (n int64) {
	p.optional(func() { n = p.count(field) })
	return n
}

func keyOf(field int) string {
	for key, f := range keys {
		if f == field {
			return key
		}
	}
	return ""
}

func (p *parser) instant(field int) input.Instant {
	text := p.value(field)
	if _, ok := input.Digits(text); ok && len(text) == 13 { // milliseconds, from MongoDB or pandas
		text = text[:10]
	}
	instant, err := p.clock.Parse(text)
	if err != nil {
		p.fail(fmt.Errorf("%s: %w", keyOf(field), err))
	}
	return instant
}

func (p *parser) readTimes() {
	job, elapsed := &p.job, p.count(fieldElapsed)
	times := input.Times{Submit: p.instant(fieldSubmit), Start: p.instant(fieldStart), End: p.instant(fieldEnd)}
	times.Resolve(&job.Job, elapsed)
	// SARC's start is the end less the elapsed time, or else old JSON's eligible
	// time, so it says nothing of suspensions.
	if job.Elapsed = max(elapsed, 0); elapsed < 0 && job.Start != 0 && job.End != 0 {
		job.Elapsed = job.End - job.Start
	}
	if p.noEndColumn && job.Start != 0 && elapsed >= 0 && slurm.IsEnded(job.State) {
		job.End = job.Start + elapsed
	}
}

// resources returns the canonical list of the request or of the allocation.
func (p *parser) resources(first int) string {
	p.text = p.text[:0]
	for i := range resourceTRES {
		p.text = append(strconv.AppendInt(p.text, p.count(first+i), 10), ',')
	}
	p.text = append(p.text, p.fields[first+atGPUType]...)
	list, err := p.tres.Get(input.Alias(p.text), formatResources)
	p.fail(err)
	return list
}

var notInTRES = strings.NewReplacer(",", " ", "=", " ")

// formatResources takes a count for each of resourceTRES and the GPUs' type.
func formatResources(text string) (string, error) {
	parts := strings.SplitN(text, ",", len(resourceKeys))
	var list []schemas.TRES
	held := false
	for i, name := range resourceTRES {
		count, ok := input.Digits(parts[i])
		if held = held || count > 0; !ok || name == schemas.TRESGPU && count == 0 {
			continue
		}
		if err := slurm.CheckCount(name, uint64(count)); err != nil {
			return "", err
		}
		list = append(list, schemas.TRES{Name: name, Count: uint64(count)})
		if label := parts[atGPUType]; name == schemas.TRESGPU && label != "" {
			typed := schemas.TRESTypedGPU + notInTRES.Replace(strings.TrimPrefix(label, "gpu:"))
			list = append(list, schemas.TRES{Name: typed, Count: uint64(count)})
		}
	}
	if !held {
		return "", nil
	}
	return schemas.FormatTRES(list), nil
}

var listMarks = strings.NewReplacer(`"`, "", "'", "")

// compressNodes reads names or a hostlist, bare or as a list of Python, JSON or
// PostgreSQL.
func compressNodes(text string) (string, error) {
	if text = strings.TrimSpace(text); len(text) > 1 && (text[0] == '[' || text[0] == '{') {
		text = text[1 : len(text)-1]
	}
	if text = listMarks.Replace(text); text == "None assigned" {
		return "", nil
	}
	names, err := hostlist.Expand(text)
	return hostlist.Compress(names), err
}
