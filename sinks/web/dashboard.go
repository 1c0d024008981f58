package web

import (
	"context"
	"net/http"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/sluice-hpc/sluice/sinks/audit"
	"github.com/sluice-hpc/sluice/sinks/report"
	"github.com/sluice-hpc/sluice/sinks/table"
)

// What one request may cost. A download is bounded by writeTimeout instead, as
// it is sent while it is read.
const (
	// requestTime bounds a page or a call of the API.
	requestTime = 30 * time.Second
	// queryMemory bounds each query, in bytes.
	queryMemory = 2 << 30
	// A page runs several queries side by side; together, these stay within the pool of connections.
	concurrentPages = 3
	concurrentCalls = 6
)

// Dashboard is what the pages and the API read.
type Dashboard struct {
	// Reader should be capped at Cap.
	Reader *report.Reader
	// Audit is nil where the server has no stream to read the rates from.
	Audit *Audit
}

// Cap is what the database may spend on one query.
var Cap = report.Cap{Time: writeTimeout, Memory: queryMemory}

// Audit answers what needs the rates or the stream. It ignores the viewer, so its callers may not.
type Audit struct {
	// Explain takes a job as the jobs report's filter does.
	Explain  func(ctx context.Context, cluster, job string) ([]audit.Explanation, error)
	Findings func(context.Context, audit.Extent) ([]audit.Finding, error)
	Status   func(context.Context) (*table.Table, error)
	// Checks names every check.
	Checks []string
}

func (s *Server) routeDashboard(public, private *http.ServeMux) {
	public.HandleFunc("GET /sign-in", s.signIn)
	public.HandleFunc("POST /sign-in", s.signIn)
	private.HandleFunc("POST /sign-out", s.signOut)

	pageTurns, callTurns := semaphore.NewWeighted(concurrentPages), semaphore.NewWeighted(concurrentCalls)
	for _, route := range routes() {
		pattern := "GET /" + route.path
		if route.path == "" {
			pattern += "{$}"
		}
		private.Handle(pattern, s.pageHandler(route, pageTurns))
	}
	private.Handle("GET /", s.pageHandler(route{show: func(*pageRequest) error {
		return problem{http.StatusNotFound, "there is no page at this address"}
	}}, pageTurns))

	endpoints := s.endpoints()
	for _, endpoint := range endpoints {
		private.Handle("GET "+apiRoot+endpoint.Name, s.apiHandler(endpoint, callTurns))
	}
	private.Handle("GET "+apiRoot+"openapi.json", openAPIHandler(endpoints))
	private.HandleFunc("GET "+apiRoot, func(w http.ResponseWriter, _ *http.Request) {
		writeProblem(w, problem{http.StatusNotFound, "there is no such report; " + apiRoot + "openapi.json lists them"})
	})
}

// takeTurn waits until the database has room for one more request.
func takeTurn(ctx context.Context, turns *semaphore.Weighted) error {
	ctx, cancel := context.WithTimeout(ctx, requestTime)
	defer cancel()
	if turns.Acquire(ctx, 1) != nil {
		return errBusy
	}
	return nil
}
