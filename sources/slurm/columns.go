package slurm

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sources/input"
)

// field is a column of sacct text, as far as sluice tells columns apart.
type field uint8

const (
	fieldOther field = iota
	fieldJobID
	fieldJobIDRaw
	fieldCluster
	fieldUser
	fieldGroup
	fieldAccount
	fieldPartition
	fieldQOS
	fieldState
	fieldExitCode
	fieldSubmit
	fieldEligible
	fieldStart
	fieldEnd
	fieldElapsed
	fieldElapsedRaw
	fieldSuspended
	fieldTimelimit
	fieldTimelimitRaw
	fieldTotalCPU
	fieldNodeList
	fieldAllocTRES
	fieldReqTRES
	fieldAllocGRES
	fieldReqGRES
	fieldAllocCPUs
	fieldAllocNodes
	fieldReqCPUs
	fieldReqNodes
	fieldFlags
	fieldReason
	fieldPriority
	fieldReservation
	fieldReservationID
	// fieldTrailer is the nothing after the delimiter with which sacct -p ends a row.
	fieldTrailer
	// The fields from here on are free text, which may hold anything.
	fieldJobName
	fieldComment
	fieldWorkDir
	fieldSubmitLine
	fieldWCKey
	fieldOtherText
	fieldCount
)

func (f field) isText() bool { return f >= fieldJobName }

var fieldsByName = map[string]field{
	"jobid": fieldJobID, "jobidraw": fieldJobIDRaw, "cluster": fieldCluster, "user": fieldUser, "group": fieldGroup,
	"account": fieldAccount, "partition": fieldPartition, "qos": fieldQOS,
	"state": fieldState, "exitcode": fieldExitCode,
	"submit": fieldSubmit, "eligible": fieldEligible, "start": fieldStart, "end": fieldEnd,
	"elapsed": fieldElapsed, "elapsedraw": fieldElapsedRaw, "suspended": fieldSuspended,
	"timelimit": fieldTimelimit, "timelimitraw": fieldTimelimitRaw,
	"totalcpu": fieldTotalCPU, "nodelist": fieldNodeList,
	"alloctres": fieldAllocTRES, "reqtres": fieldReqTRES, "allocgres": fieldAllocGRES, "reqgres": fieldReqGRES,
	"alloccpus": fieldAllocCPUs, "ncpus": fieldAllocCPUs, "allocnodes": fieldAllocNodes, "nnodes": fieldAllocNodes,
	"reqcpus": fieldReqCPUs, "reqnodes": fieldReqNodes,
	"flags": fieldFlags, "reason": fieldReason, "priority": fieldPriority, "reservation": fieldReservation,
	"reservationid": fieldReservationID,
	"jobname":       fieldJobName, "comment": fieldComment, "workdir": fieldWorkDir, "submitline": fieldSubmitLine,
	"admincomment": fieldOtherText, "systemcomment": fieldOtherText, "constraints": fieldOtherText,
	"container": fieldOtherText, "extra": fieldOtherText, "licenses": fieldOtherText, "wckey": fieldWCKey,
	"stdin": fieldOtherText, "stdout": fieldOtherText, "stderr": fieldOtherText,
}

// DumpCommand prints all that sluice reads of a cluster's jobs. sacct escapes nothing, so with a delimiter that users
// can know, a job's name could forge a row. This one is drawn for each dump, and --parsable ends every row with it.
const DumpCommand = "SLURM_TIME_FORMAT=%s SLURM_BITSTR_LEN=0 sacct " +
	"--allusers --allocations --duplicates --noconvert --starttime 2024-01-01 " +
	`--parsable --delimiter="|$(shuf -i 100000000000-999999999999 -n 1)|" ` +
	"--format JobID,JobIDRaw,Cluster,User,Group,Account,Partition,QOS,State,ExitCode,Submit,Eligible,Start,End," +
	"ElapsedRaw,Suspended,TimelimitRaw,NodeList,ReqTRES,AllocTRES,Flags,Reason,Priority," +
	"Reservation,ReservationId,AdminComment,WCKey,JobName"

// layout is the columns of one dump and how they are set apart.
type layout struct {
	names  []string
	fields []field
	// index gives each field's column, or -1.
	index     [fieldCount]int
	useIndex  [useColumnCount]int
	firstText int
	// idField is JobID or, in a dump without it, JobIDRaw.
	idField field
	// format has the traits that follow from the columns.
	format    input.Format
	delimiter string
	// widths are the ends of the columns of fixed-width output, in bytes.
	widths []int
	// quoted says that a spreadsheet may have written the rows.
	quoted bool
	// padded says that spaces stand around the cells.
	padded bool
	// resaved says that a spreadsheet took the rows for CSV, and ended each with
	// the separators of empty cells.
	resaved bool
}

func newLayout(names []string, delimiter string) *layout {
	l := &layout{delimiter: strings.Clone(delimiter), firstText: len(names)}
	l.quoted = delimiter == "," || delimiter == ";" || delimiter == "\t"
	for f := range l.index {
		l.index[f] = -1
	}
	for i, name := range names {
		name, _, _ = strings.Cut(name, "%")
		word := input.Word(name)
		f := fieldsByName[word]
		if word == "" && i == len(names)-1 {
			f = fieldTrailer
		}
		l.names, l.fields = append(l.names, strings.Clone(strings.Trim(name, `" `))), append(l.fields, f)
		if !l.has(f) {
			l.index[f] = i
		}
		if f.isText() {
			l.firstText = min(l.firstText, i)
		}
	}
	l.useIndex = findUseColumns(l.names)
	l.idField, l.format = fieldJobID, textFormat
	if !l.has(fieldJobID) {
		l.idField, l.format.Traits = fieldJobIDRaw, l.format.Traits|schemas.TraitRawIDOnly
	}
	if !l.has(fieldSubmit) {
		l.format.Traits |= schemas.TraitNoSubmitTime
	}
	if !l.has(fieldFlags) {
		l.format.Traits &^= schemas.TraitReportsBackfill
	}
	if l.has(fieldWCKey) {
		l.format.Traits |= schemas.TraitReportsWCKey
	}
	if l.has(fieldReservation) {
		l.format.Traits |= schemas.TraitReportsReservation
	}
	return l
}

func (l *layout) has(f field) bool { return l.index[f] >= 0 }

// isOptional reports whether a run is worth keeping without a cell: its usage and its owner do not rest on it.
func (l *layout) isOptional(f field) bool {
	switch f {
	case fieldGroup, fieldQOS, fieldExitCode, fieldTimelimit, fieldTimelimitRaw, fieldTotalCPU, fieldNodeList,
		fieldReqTRES, fieldReqCPUs, fieldReqNodes, fieldFlags, fieldReason, fieldPriority, fieldReservationID:
		return true
	}
	return f == fieldJobIDRaw && l.has(fieldJobID)
}

// framed reports whether a delimiter that no text holds ends every cell.
func (l *layout) framed() bool { return len(l.delimiter) > 3 && l.has(fieldTrailer) }

// maxHeaderBytes is several times the header of sacct --format=ALL.
const maxHeaderBytes = 32 << 10

// parseHeader returns the layout that a line announces, or nil if it is no
// header. An empty delimiter is taken from the line.
func parseHeader(line, delimiter string) *layout {
	if len(line) > maxHeaderBytes {
		return nil
	}
	line = strings.TrimPrefix(line, "\uFEFF")
	quoted := strings.HasPrefix(line, `"`)
	if delimiter == "" {
		delimiter = delimiterOf(line)
	}
	var names []string
	if delimiter == "" {
		names = strings.Fields(line)
	} else {
		names = strings.Split(line, delimiter)
	}
	known := 0
	for _, name := range names {
		// A row's text may spell the names of columns, but its figures do not.
		if word := input.Word(name); word != "" && word[0] <= '9' {
			return nil
		} else if fieldsByName[word] != fieldOther {
			known++
		}
	}
	if known < 2 {
		return nil
	}
	l := newLayout(names, delimiter)
	l.quoted = l.quoted || quoted && len(delimiter) == 1
	l.resaved = delimiter == "|" && strings.TrimRight(line, ",;\t") != line
	l.padded = strings.Contains(line, " ") && !l.framed()
	if !l.has(fieldJobID) && !l.has(fieldJobIDRaw) && (known < 3 || 2*known < len(names)) {
		return nil
	}
	return l
}

// delimiterOf returns what stands between a header's first two names, or ""
// if that is only spaces.
func delimiterOf(header string) string {
	inName := func(r rune) bool { return r == '_' || r >= 'A' && r <= 'Z' || r >= 'a' && r <= 'z' }
	rest := strings.TrimLeftFunc(header, func(r rune) bool { return inName(r) || r == ' ' || r == '"' })
	end := strings.IndexFunc(rest, inName)
	delimiter := strings.Trim(rest[:max(end, 0)], `" `)
	if len(delimiter) > 1 && strings.Trim(delimiter, delimiter[:1]) == "" && strings.Contains(",;\t", delimiter[:1]) {
		return delimiter[:1] // empty columns of a spreadsheet
	}
	return delimiter
}

// setWidths takes the columns from the rule under a fixed-width header.
func (l *layout) setWidths(rule string) bool {
	if strings.Trim(rule, "- ") != "" {
		return false
	}
	for i := range len(rule) {
		if rule[i] == '-' && (i+1 == len(rule) || rule[i+1] == ' ') {
			l.widths = append(l.widths, i+1)
		}
	}
	return len(l.widths) == len(l.fields)
}

// check refuses a dump from which runs or their usage cannot be told.
func (l *layout) check() error {
	var missing []string
	need := func(name string, fields ...field) {
		if !slices.ContainsFunc(fields, l.has) {
			missing = append(missing, name)
		}
	}
	need("JobID", fieldJobID, fieldJobIDRaw)
	need("State", fieldState)
	if timed := l.has(fieldElapsed) || l.has(fieldElapsedRaw); timed {
		need("Start", fieldStart, fieldEnd)
	} else {
		need("Start", fieldStart)
		need("End", fieldEnd)
	}
	need("AllocTRES", fieldAllocTRES, fieldAllocGRES, fieldAllocCPUs)
	if len(missing) == 0 {
		return nil
	}
	return fmt.Errorf("this sacct output lacks the columns %s; dump it again with:\n  %s",
		strings.Join(missing, ", "), DumpCommand)
}

// fault names the column and the value that could not be read. err must not quote the value itself.
func (l *layout) fault(f field, value string, err error) error {
	return fmt.Errorf("%s %.80q: %w", l.names[l.index[f]], value, err)
}
