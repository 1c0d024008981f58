package web

import (
	"context"
	"net/http"

	"github.com/sluice-hpc/sluice/pipeline/rates"
	"github.com/sluice-hpc/sluice/sinks/audit"
	"github.com/sluice-hpc/sluice/sinks/report"
	"github.com/sluice-hpc/sluice/sinks/web/api"
)

// concurrentPages is low because each page runs several queries side by side.
const concurrentPages = 3

// Dashboard is what the pages and the API read.
type Dashboard struct {
	// Reader should be capped at api.Cap.
	Reader *report.Reader
	// Rates returns the current rates, by which a job is explained. It is nil where the server has no streams.
	Rates func(context.Context) (*rates.Book, error)
	// Explainer answers the API's explain. It too is nil without streams.
	Explainer *audit.Explainer
}

func (s *Server) routeDashboard(public, private *http.ServeMux) {
	public.HandleFunc("GET /sign-in", s.signIn)
	public.HandleFunc("POST /sign-in", s.signIn)
	private.HandleFunc("POST /sign-out", s.signOut)
	private.Handle("GET "+api.Root, api.Handler(s.Dashboard.Reader, s.Dashboard.Explainer, s.Log))

	pages := api.NewLimiter(concurrentPages)
	private.Handle("GET /choices", s.choicesHandler(pages))
	for _, route := range routes() {
		pattern := "GET /" + route.path
		if route.path == "" {
			pattern += "{$}"
		}
		private.Handle(pattern, s.pageHandler(route, pages))
	}
	private.Handle("GET /", s.pageHandler(route{show: func(*pageRequest) error {
		return api.NotFound("there is no page at this address")
	}}, pages))
}
