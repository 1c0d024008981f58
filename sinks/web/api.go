package web

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sinks/audit"
	"github.com/sluice-hpc/sluice/sinks/report"
	"github.com/sluice-hpc/sluice/sinks/table"
	"github.com/sluice-hpc/sluice/sinks/web/auth"
)

const apiRoot = "/api/v1/"

// In JSON, jobs come a page at a time.
const (
	defaultJobsPerCall = 1000
	mostJobsPerCall    = 100_000
)

var mediaTypes = map[string]string{
	"json": "application/json", "jsonl": "application/jsonl", "csv": "text/csv", "sql": "text/plain",
}

// endpoint is one path of the API.
type endpoint struct {
	*report.Report
	// table, if set, gives the rows in place of the report's query. It is for administrators.
	result func(context.Context, *Audit, audit.Extent) (*table.Table, error)
}

func (s *Server) endpoints() []endpoint {
	var endpoints []endpoint
	endpoints = append(endpoints, statusEndpoint, checkEndpoint)
	for _, r := range append(report.Reports(), report.Periods, report.Weights, report.Awards, report.Rejects) {
		if !slices.ContainsFunc(endpoints, func(e endpoint) bool { return e.Name == r.Name }) {
			endpoints = append(endpoints, endpoint{Report: r})
		}
	}
	return endpoints
}

var (
	statusEndpoint = endpoint{
		&report.Report{Name: "status", Summary: "How current and complete each cluster is"},
		func(ctx context.Context, inspection *Audit, _ audit.Extent) (*table.Table, error) {
			return inspection.Status(ctx)
		},
	}
	checkEndpoint = endpoint{
		&report.Report{Name: "check", Summary: "What the checks find in the runs submitted in a period", Parameters: []report.Parameter{
			{Name: "from", Type: report.TypeTime, Help: "start, inclusive (default: the first run)"},
			{Name: "to", Type: report.TypeTime, Help: "end, exclusive"},
		}},
		func(ctx context.Context, inspection *Audit, extent audit.Extent) (*table.Table, error) {
			findings, err := inspection.Findings(ctx, extent)
			return audit.FindingsTable(findings), err
		},
	}
)

func (e endpoint) outputs() []string {
	if e.result != nil {
		return []string{"json", "jsonl", "csv"}
	}
	return []string{"json", "jsonl", "csv", "sql"}
}

// open starts to answer. With sqlOnly there is no table.
func (d *Dashboard) open(ctx context.Context, e endpoint, values url.Values, viewer report.Viewer, sqlOnly bool) (*report.Question, *table.Table, error) {
	if e.result == nil {
		question, err := d.Reader.Prepare(ctx, e.Report, values, viewer)
		if err != nil || sqlOnly {
			return question, nil, err
		}
		result, err := d.Reader.Table(ctx, question.Query)
		return question, result, err
	}
	switch {
	case !viewer.Everything:
		return nil, nil, report.ErrForbidden
	case len(only(values, names(e.Parameters)...)) < len(values):
		return nil, nil, problem{http.StatusBadRequest, e.Name + " takes no parameter but " + strings.Join(names(e.Parameters, "output"), ", ")}
	case d.Audit == nil:
		return nil, nil, errNoStream
	}
	extent := audit.AllRuns
	for name, bound := range map[string]*int64{"from": &extent.From, "to": &extent.To} {
		t, err := schemas.ParseTime(values.Get(name), time.UTC, time.Now())
		if err != nil {
			return nil, nil, &report.ParameterError{Name: name, Err: err}
		}
		if !t.IsZero() {
			*bound = min(max(t.Unix(), 0), audit.AllRuns.To)
		}
	}
	result, err := e.result(ctx, d.Audit, extent)
	return &report.Question{}, result, err
}

func (s *Server) apiHandler(e endpoint, turns *semaphore.Weighted) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body := &startedWriter{Writer: w}
		err := takeTurn(r.Context(), turns)
		if err == nil {
			defer turns.Release(1)
			err = s.answer(w, body, r, e)
		}
		if err == nil {
			return
		}
		failure := s.explainFailure(r, err)
		if body.started {
			panic(http.ErrAbortHandler) // breaks the connection, so that half a file cannot pass for a whole one
		}
		writeProblem(w, failure)
	})
}

// startedWriter tells whether it is too late to send another status.
type startedWriter struct {
	io.Writer
	started bool
}

func (w *startedWriter) Write(p []byte) (int, error) {
	w.started = true
	return w.Writer.Write(p)
}

// parseQuery refuses what Request.URL.Query would drop: a lost filter gives a wrong total.
func parseQuery(r *http.Request) (url.Values, error) {
	values, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return url.Values{}, problem{http.StatusBadRequest, "the address is malformed: " + err.Error()}
	}
	return values, nil
}

func (s *Server) answer(w http.ResponseWriter, body io.Writer, r *http.Request, e endpoint) error {
	values, err := parseQuery(r)
	if err != nil {
		return err
	}
	output := cmp.Or(strings.ToLower(values.Get("output")), "json")
	if values.Del("output"); !slices.Contains(e.outputs(), output) {
		return problem{http.StatusBadRequest, "output: use one of " + strings.Join(e.outputs(), ", ")}
	}
	allowed := requestTime
	var paging jobPaging
	if e.Report == report.Jobs && output == "json" {
		if paging, err = pageJobs(values, defaultJobsPerCall, mostJobsPerCall); err != nil {
			return err
		}
	} else if e.Report == report.Jobs {
		allowed = writeTimeout
	}
	ctx, cancel := context.WithTimeout(r.Context(), allowed)
	defer cancel()
	// A client that stops reading must not keep its turn. If this fails, the server's own time-out holds.
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(allowed + time.Second))
	question, result, err := s.Dashboard.open(ctx, e, values, auth.ViewerOf(r), output == "sql")
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", mediaTypes[output]+"; charset=utf-8")
	switch output {
	case "sql":
		_, err = fmt.Fprintln(body, question.String())
		return err
	case "csv":
		w.Header().Set("Content-Disposition", `attachment; filename="`+e.Name+`.csv"`)
		return result.WriteCSV(body)
	case "jsonl":
		return result.WriteJSONLines(body)
	}
	return writeEnvelope(body, question, paging.cut(result), &paging.next)
}

// envelope is the JSON around a report's rows.
type envelope struct {
	From    *time.Time `json:"from"`
	To      *time.Time `json:"to"`
	Notes   []string   `json:"notes"`
	Columns []string   `json:"columns"`
}

// writeEnvelope sends the rows as they arrive. next is known only after them.
func writeEnvelope(w io.Writer, question *report.Question, result *table.Table, next **string) error {
	head := envelope{Notes: append([]string{}, question.Notes...), Columns: result.Columns}
	if !question.From.IsZero() && !question.To.IsZero() {
		head.From, head.To = &question.From, &question.To
	}
	text, _ := json.Marshal(head) // its types cannot fail
	out := bufio.NewWriterSize(w, 64<<10)
	fmt.Fprintf(out, `%s,"rows":`, text[:len(text)-1])
	if err := result.WriteJSON(out); err != nil {
		return err
	}
	text, _ = json.Marshal(*next)
	fmt.Fprintf(out, `,"next":%s}`+"\n", text)
	return out.Flush()
}

// jobPaging cuts the job series after a page's rows.
type jobPaging struct {
	rows int
	// hideCursor is set unless the asker wanted that column too.
	hideCursor bool
	// next is the cursor to go on from, or nil on the last page. It is set once the rows are read.
	next *string
}

// pageJobs asks for the cursors, and for one row more than a page, to tell if another follows.
func pageJobs(values url.Values, byDefault, most int) (jobPaging, error) {
	rows, err := strconv.Atoi(cmp.Or(values.Get("limit"), strconv.Itoa(byDefault)))
	if err != nil || rows < 1 || rows > most {
		return jobPaging{}, problem{http.StatusBadRequest, fmt.Sprintf("limit: a page has 1 to %d jobs; the outputs csv and jsonl have no limit", most)}
	}
	asked := strings.ToLower(strings.Join(slices.Concat(values["fields"], values["with"]), ","))
	values.Set("limit", strconv.Itoa(rows+1))
	values.Add("with", "cursor")
	return jobPaging{rows: rows, hideCursor: !strings.Contains(asked, "cursor")}, nil
}

// cut returns the page's rows. The zero value leaves a table as it is.
func (p *jobPaging) cut(result *table.Table) *table.Table {
	if p.rows == 0 {
		return result
	}
	cursor, width := slices.Index(result.Columns, "cursor"), len(result.Columns)
	if p.hideCursor {
		width-- // it was asked for last
	}
	return &table.Table{Columns: result.Columns[:width], Rows: func(yield func([]table.Cell, error) bool) {
		seen, last := 0, ""
		for row, err := range result.Rows {
			if err != nil {
				yield(nil, err)
				return
			}
			if seen++; seen > p.rows {
				p.next = &last
			} else if last = row[cursor].Text; !yield(row[:width], nil) {
				return
			}
		}
	}}
}
