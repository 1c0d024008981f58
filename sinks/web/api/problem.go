package api

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sinks/report"
)

// Problem is a failure as a visitor may see it.
type Problem struct {
	Status  int
	Message string
}

func (p Problem) Error() string { return p.Message }

// BadRequest returns the problem of a wrong parameter.
func BadRequest(format string, args ...any) Problem {
	return Problem{http.StatusBadRequest, fmt.Sprintf(format, args...)}
}

// NotFound returns the problem of an address that leads nowhere.
func NotFound(message string) Problem { return Problem{http.StatusNotFound, message} }

// ProblemOf returns what a visitor is told of an error. That is never the database's own words, which may quote other
// people's data.
func ProblemOf(err error) Problem {
	if known, ok := errors.AsType[Problem](err); ok {
		return known
	}
	if wrong, ok := errors.AsType[*report.ParameterError](err); ok {
		return Problem{http.StatusBadRequest, wrong.Error()}
	}
	switch {
	case errors.Is(err, report.ErrForbidden):
		return Problem{http.StatusForbidden, report.ErrForbidden.Error()}
	case errors.Is(err, report.ErrNoStreams):
		return Problem{
			http.StatusNotImplemented,
			"this server reads only the database; with SLUICE_NATS_URL set, it could show this too",
		}
	case errors.Is(err, schemas.ErrIncomplete):
		return Problem{
			http.StatusServiceUnavailable,
			"the database is being filled from the streams, so its figures are incomplete; try again later",
		}
	case report.TooCostly(err):
		return Problem{
			http.StatusUnprocessableEntity,
			"this needs more time or memory than one request may take; ask for a shorter period or fewer rows",
		}
	}
	return Problem{http.StatusInternalServerError, "the database did not answer; the server's log has the cause"}
}

// Explain returns ProblemOf an error, and logs the cause where the visitor is not told it.
func Explain(log *slog.Logger, r *http.Request, err error) Problem {
	p := ProblemOf(err)
	causeHidden := p.Status == http.StatusInternalServerError || report.TooCostly(err)
	if causeHidden && !errors.Is(r.Context().Err(), context.Canceled) {
		log.Warn("a request failed", "path", r.URL.Path, "error", err)
	}
	return p
}

type problemBody struct {
	Error string `json:"error"`
}

// Write answers a request with the problem, as JSON.
func (p Problem) Write(w http.ResponseWriter) {
	w.Header().Del("Content-Disposition")
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(p.Status)
	_ = json.NewEncoder(w).Encode(problemBody{p.Message}) // It fails only if the visitor has gone.
}
