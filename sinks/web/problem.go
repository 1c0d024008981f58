package web

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"

	"github.com/sluice-hpc/sluice/sinks/report"
)

// problem is a failure as a visitor may see it.
type problem struct {
	status  int
	message string
}

func (p problem) Error() string { return p.message }

var (
	errBusy = problem{http.StatusServiceUnavailable, "the server is busy; try again in a moment"}
	// errNoStream is the answer to what needs the rates themselves.
	errNoStream = problem{http.StatusNotImplemented, "this server reads only the database; with SLUICE_NATS_URL set, it could show this too"}
)

// problemOf keeps the database's own words from visitors: they may quote others' data.
func problemOf(err error) problem {
	if known, ok := errors.AsType[problem](err); ok {
		return known
	}
	if wrong, ok := errors.AsType[*report.ParameterError](err); ok {
		return problem{http.StatusBadRequest, wrong.Error()}
	}
	switch {
	case errors.Is(err, report.ErrForbidden):
		return problem{http.StatusForbidden, report.ErrForbidden.Error()}
	case report.TooCostly(err):
		return problem{http.StatusUnprocessableEntity, "this needs more time or memory than one request may take; ask for a shorter period or fewer rows"}
	}
	return problem{http.StatusInternalServerError, "the database did not answer; the server's log has the cause"}
}

// explainFailure logs what the visitor is not told.
func (s *Server) explainFailure(r *http.Request, err error) problem {
	p := problemOf(err)
	if (p.status == http.StatusInternalServerError || report.TooCostly(err)) && !errors.Is(r.Context().Err(), context.Canceled) {
		s.Log.Warn("a request failed", "path", r.URL.Path, "error", err)
	}
	return p
}

type problemBody struct {
	Error string `json:"error"`
}

func writeProblem(w http.ResponseWriter, p problem) {
	w.Header().Del("Content-Disposition")
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(p.status)
	_ = json.NewEncoder(w).Encode(problemBody{p.message}) // the visitor has gone
}
