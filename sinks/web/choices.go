package web

import (
	"context"
	"encoding/json"
	"net/http"
	"slices"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sinks/report"
	"github.com/sluice-hpc/sluice/sinks/web/api"
	"github.com/sluice-hpc/sluice/sinks/web/auth"
)

// mostChoices is how many values a field offers. Any other can still be typed.
const mostChoices = 5000

// choicesHandler lists the values that a filter's field offers, as JSON. The browser asks only when a visitor turns
// to the field, so no page waits for them.
func (s *Server) choicesHandler(limiter api.Limiter) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		values, err := s.choices(r, limiter)
		if err != nil {
			api.Explain(s.Log, r, err).Write(w)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(values) // It fails only if the visitor has gone.
	}
}

func (s *Server) choices(r *http.Request, limiter api.Limiter) ([]string, error) {
	i := slices.IndexFunc(dimensions, func(d string) bool { return filterName(d) == r.URL.Query().Get("of") })
	if i < 0 {
		return nil, api.BadRequest("of: name a filter, such as account")
	}
	ctx, cancel := context.WithTimeout(r.Context(), api.RequestTime)
	defer cancel()
	if err := limiter.Acquire(ctx); err != nil {
		return nil, err
	}
	defer limiter.Release()
	names, err := s.Dashboard.Reader.Names(ctx, dimensions[i], auth.ViewerOf(r))
	if dimensions[i] == "state" {
		names = append(names, schemas.StatePending) // The others are those of runs that have started.
	}
	values := []string{}
	for _, name := range names[:min(len(names), mostChoices)] {
		values = append(values, report.Literal(name))
	}
	return values, err
}
