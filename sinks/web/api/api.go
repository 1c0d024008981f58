// Package api serves each report of the catalogue over HTTP, and describes them all in an OpenAPI document.
// The pages share its limits, its paging of jobs and its wording of failures.
package api

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/sluice-hpc/sluice/sinks/audit"
	"github.com/sluice-hpc/sluice/sinks/report"
	"github.com/sluice-hpc/sluice/sinks/web/auth"
)

// Root is the path under which the API answers.
const Root = "/api/v1/"

var mediaTypes = map[string]string{
	"json": "application/json", "jsonl": "application/jsonl", "csv": "text/csv", "sql": "text/plain",
	outputCells: "application/vnd.sluice.cells",
}

// Outputs returns the forms in which a report can be had.
func Outputs(r *report.Report) []string {
	if r.HasSQL() {
		return []string{"json", "jsonl", "csv", "sql"}
	}
	return []string{"json", "jsonl", "csv"}
}

type server struct {
	reader    *report.Reader
	explainer *audit.Explainer
	log       *slog.Logger
	calls     Limiter
}

// Handler answers the requests under Root, for the viewer that auth.WithViewer has attached to each. explainer is
// nil where the server has no streams.
func Handler(reader *report.Reader, explainer *audit.Explainer, log *slog.Logger) http.Handler {
	s := &server{reader: reader, explainer: explainer, log: log, calls: NewLimiter(concurrentCalls)}
	mux := http.NewServeMux()
	mux.HandleFunc("GET "+Root+"openapi.json", serveOpenAPI)
	mux.HandleFunc("GET "+Root+explainPath, s.serveExplanation)
	mux.HandleFunc("GET "+Root, s.serveReport)
	return mux
}

func (s *server) serveReport(w http.ResponseWriter, r *http.Request) {
	body := &startedWriter{ResponseWriter: w}
	err := s.answer(body, r)
	if err == nil {
		return
	}
	problem := Explain(s.log, r, err)
	if body.started {
		panic(http.ErrAbortHandler) // This breaks the connection, so that half a file cannot pass for a whole one.
	}
	problem.Write(w)
}

// startedWriter tells whether it is too late to send another status.
type startedWriter struct {
	http.ResponseWriter
	started bool
}

func (w *startedWriter) Write(p []byte) (int, error) {
	w.started = true
	return w.ResponseWriter.Write(p)
}

// Unwrap lets http.ResponseController reach the connection.
func (w *startedWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

// ParseQuery refuses the parameters that Request.URL.Query would drop, since a lost filter gives a wrong total.
func ParseQuery(r *http.Request) (url.Values, error) {
	values, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return url.Values{}, BadRequest("the address is malformed: %v", err)
	}
	return values, nil
}

// RefuseRepeats fails if one of some parameters has several values. It is for those that are read before a report
// sees them, where all but the first would be lost.
func RefuseRepeats(values url.Values, names ...string) error {
	for _, name := range names {
		if len(values[name]) > 1 {
			return BadRequest("%s: give it once", name)
		}
	}
	return nil
}

func (s *server) answer(w http.ResponseWriter, r *http.Request) error {
	asked := report.Find(strings.TrimPrefix(r.URL.Path, Root))
	if asked == nil {
		return NotFound("there is no such report; " + Root + "openapi.json lists them")
	}
	values, err := ParseQuery(r)
	if err = cmp.Or(err, RefuseRepeats(values, "output", "limit")); err != nil {
		return err
	}
	output := cmp.Or(strings.ToLower(values.Get("output")), "json")
	if values.Del("output"); !slices.Contains(append(Outputs(asked), outputCells), output) {
		return BadRequest("output: use one of %s", strings.Join(Outputs(asked), ", "))
	}
	allowed := RequestTime
	var page JobPage
	if asked == report.Jobs && output == "json" {
		if page, err = PageJobs(values, defaultJobsPerCall, mostJobsPerCall); err != nil {
			return err
		}
	} else if asked == report.Jobs {
		allowed = DownloadTime
	}
	if err := s.calls.Acquire(r.Context()); err != nil {
		return err
	}
	defer s.calls.Release()
	ctx, cancel := context.WithTimeout(r.Context(), allowed)
	defer cancel()
	// A client that stops reading must not hold up others. If this fails, the server's own time-out holds.
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(allowed + time.Second))

	question, err := s.reader.Prepare(ctx, asked, values, auth.ViewerOf(r))
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", mediaTypes[output]+"; charset=utf-8")
	// Text that a browser shows has no script to take a session's private path out of the address bar.
	if output == "csv" || auth.PrivatePathOf(r) != "" {
		w.Header().Set("Content-Disposition", `attachment; filename="`+asked.Name+"."+output+`"`)
	}
	if output == "sql" {
		_, err = fmt.Fprintln(w, question.String())
		return err
	}
	reply, err := s.reader.Reply(ctx, question)
	if err != nil {
		return err
	}
	switch output {
	case "csv":
		return reply.Rows.WriteCSV(w)
	case "jsonl":
		return reply.Rows.WriteJSONLines(w)
	case outputCells:
		return writeCells(w, reply)
	}
	return writeEnvelope(w, reply, &page)
}

// envelope is the JSON that comes before a report's rows.
type envelope struct {
	From    *time.Time `json:"from"`
	To      *time.Time `json:"to"`
	Notes   []string   `json:"notes"`
	Columns []string   `json:"columns"`
}

// writeEnvelope sends the rows as they arrive. The cursor of the next page is known only after them.
func writeEnvelope(w io.Writer, reply report.Reply, page *JobPage) error {
	result := page.Cut(reply.Rows)
	head := envelope{Notes: append([]string{}, reply.Notes...), Columns: result.Columns}
	if !reply.From.IsZero() && !reply.To.IsZero() {
		head.From, head.To = &reply.From, &reply.To
	}
	text, err := json.Marshal(head)
	if err != nil {
		return err
	}
	out := bufio.NewWriterSize(w, 64<<10)
	fmt.Fprintf(out, `%s,"rows":`, text[:len(text)-1])
	if err := result.WriteJSON(out); err != nil {
		return err
	}
	if text, err = json.Marshal(page.Next); err != nil {
		return err
	}
	fmt.Fprintf(out, `,"next":%s}`+"\n", text)
	return out.Flush()
}
