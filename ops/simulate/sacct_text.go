package simulate

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"iter"
	"strconv"
	"strings"
	"time"
)

// TextOptions are sacct's options. The zero value gives `sacct -P` with epoch times.
type TextOptions struct {
	// Zone gives local times with no offset, as sacct prints by default.
	Zone *time.Location
	// Fields default to TextFields.
	Fields []string
	// Delimiter defaults to "|".
	Delimiter string
	// Trailing ends each row with the delimiter, as --parsable does.
	Trailing bool
	// Steps puts a batch step under each run that has ended.
	Steps bool
}

// TextFields are the usual columns. WriteText also knows StepFields and JobstatsFields.
var TextFields = strings.Fields(`JobID JobIDRaw Cluster User Group Account Partition QOS State ExitCode
	Submit Eligible Start End ElapsedRaw Suspended TimelimitRaw NNodes NodeList ReqTRES AllocTRES Flags Reason Priority
	JobName WorkDir`)

// column appends one cell of a run.
type column func(row []byte, r *Run) []byte

func textColumn(get func(*Run) string) column {
	return func(row []byte, r *Run) []byte { return append(row, get(r)...) }
}

func numberColumn(get func(*Run) int64) column {
	return func(row []byte, r *Run) []byte { return strconv.AppendInt(row, get(r), 10) }
}

func timeColumn(zone *time.Location, get func(*Run) int64) column {
	return func(row []byte, r *Run) []byte {
		switch at := get(r); {
		case at == 0 && r.End != 0:
			return append(row, "None"...)
		case at == 0:
			return append(row, "Unknown"...)
		case zone == nil:
			return strconv.AppendInt(row, at, 10)
		default:
			return time.Unix(at, 0).In(zone).AppendFormat(row, "2006-01-02T15:04:05")
		}
	}
}

func (c *Cluster) columns(zone *time.Location) map[string]column {
	return map[string]column{
		"JobID":        appendJobID,
		"JobIDRaw":     numberColumn(func(r *Run) int64 { return int64(r.JobID) }),
		"Cluster":      textColumn(func(*Run) string { return c.Name }),
		"User":         textColumn(func(r *Run) string { return r.User }),
		"Group":        textColumn(func(r *Run) string { return r.Group }),
		"Account":      textColumn(func(r *Run) string { return r.Account }),
		"Partition":    textColumn(func(r *Run) string { return r.Partition }),
		"QOS":          textColumn(func(r *Run) string { return r.QOS }),
		"State":        textColumn(func(r *Run) string { return r.State }),
		"ExitCode":     appendExitCode,
		"Submit":       timeColumn(zone, func(r *Run) int64 { return r.Submit }),
		"Eligible":     timeColumn(zone, func(r *Run) int64 { return r.Eligible }),
		"Start":        timeColumn(zone, func(r *Run) int64 { return r.Start }),
		"End":          timeColumn(zone, func(r *Run) int64 { return r.End }),
		"ElapsedRaw":   numberColumn(func(r *Run) int64 { return r.Elapsed }),
		"Suspended":    textColumn(func(*Run) string { return "00:00:00" }),
		"TimelimitRaw": numberColumn(func(r *Run) int64 { return r.TimeLimit / 60 }),
		"NNodes":       numberColumn(func(r *Run) int64 { return int64(r.NodeCount) }),
		"NodeList":     textColumn((*Run).nodeList),
		"ReqTRES":      appendTRES,
		"AllocTRES": func(row []byte, r *Run) []byte {
			if r.Start == 0 {
				return row
			}
			return appendTRES(row, r)
		},
		"Flags":    textColumn(func(r *Run) string { return r.flag("SchedMain", "SchedBackfill") }),
		"Reason":   textColumn(func(r *Run) string { return r.Reason }),
		"Priority": numberColumn(func(r *Run) int64 { return int64(r.Priority) }),
		"JobName":  textColumn(func(r *Run) string { return r.Name }),
		"WorkDir":  textColumn(func(r *Run) string { return r.WorkDir }),

		"TotalCPU":       appendTotalCPU,
		"TRESUsageInTot": textColumn(func(*Run) string { return "" }),
		"AdminComment":   jobstatsColumn(),
		"Reservation":    textColumn(func(*Run) string { return "" }),
		"ReservationId":  textColumn(func(*Run) string { return "" }),
		"WCKey":          textColumn(func(*Run) string { return "" }),
	}
}

func (r *Run) nodeList() string {
	if r.Start == 0 {
		return "None assigned"
	}
	return r.Nodes
}

// flag names the scheduler that started the run, if one did.
func (r *Run) flag(main, backfill string) string {
	switch {
	case r.Start == 0:
		return ""
	case r.Backfilled:
		return backfill
	default:
		return main
	}
}

func appendInt(row []byte, before string, n int) []byte {
	return strconv.AppendInt(append(row, before...), int64(n), 10)
}

func appendJobID(row []byte, r *Run) []byte {
	if r.ArrayID == 0 {
		return strconv.AppendUint(row, r.JobID, 10)
	}
	return appendInt(strconv.AppendUint(row, r.ArrayID, 10), "_", int(r.Task))
}

func appendExitCode(row []byte, r *Run) []byte {
	return appendInt(appendInt(row, "", r.ExitCode), ":", r.Signal)
}

func appendTRES(row []byte, r *Run) []byte {
	row = appendInt(appendInt(row, "billing=", int(r.Billing)), ",cpu=", r.CPUs)
	if r.GPUType != "" {
		row = appendInt(append(append(row, ",gres/gpu:"...), r.GPUType...), "=", r.GPUs)
	}
	if r.GPUs > 0 {
		row = appendInt(row, ",gres/gpu=", r.GPUs)
	}
	return appendInt(appendInt(row, ",mem=", r.MemMiB), "M,node=", r.NodeCount)
}

// writeRuns writes a head, what `record` appends for each run, and a tail.
func writeRuns(w io.Writer, runs iter.Seq[*Run], head string, record column, tail string) (Totals, error) {
	var totals Totals
	out := bufio.NewWriterSize(w, 256<<10)
	_, _ = out.WriteString(head) // the buffer keeps the first error for Flush
	var row []byte
	for run := range runs {
		totals.Add(run)
		row = record(row[:0], run)
		if _, err := out.Write(row); err != nil {
			return totals, err
		}
	}
	_, _ = out.WriteString(tail)
	return totals, out.Flush()
}

// WriteText writes runs, usually c.Runs(), as sacct does, and returns their totals.
func (c *Cluster) WriteText(w io.Writer, runs iter.Seq[*Run], options TextOptions) (Totals, error) {
	fields, delimiter, end := options.Fields, cmp.Or(options.Delimiter, "|"), "\n"
	if fields == nil {
		fields = TextFields
	}
	if options.Trailing {
		end = delimiter + end
	}
	known := c.columns(options.Zone)
	columns, stepColumns := make([]column, len(fields)), make([]column, len(fields))
	for i, field := range fields {
		if columns[i] = known[field]; columns[i] == nil {
			return Totals{}, fmt.Errorf("invalid field requested: %q", field)
		}
		stepColumns[i] = stepColumn(field, columns[i])
	}
	appendRow := func(row []byte, r *Run, columns []column) []byte {
		for i, cell := range columns {
			if i > 0 {
				row = append(row, delimiter...)
			}
			row = cell(row, r)
		}
		return append(row, end...)
	}
	return writeRuns(w, runs, strings.Join(fields, delimiter)+end, func(row []byte, r *Run) []byte {
		if row = appendRow(row, r, columns); options.Steps && r.hasRun() {
			row = appendRow(row, r, stepColumns)
		}
		return row
	}, "")
}
