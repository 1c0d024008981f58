package api

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"slices"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sinks/audit"
	"github.com/sluice-hpc/sluice/sinks/report"
	"github.com/sluice-hpc/sluice/sinks/web/auth"
)

// explainPath is the one call under Root that answers with prose, and so is no report of the catalogue.
const explainPath = "explain"

func (s *server) serveExplanation(w http.ResponseWriter, r *http.Request) {
	job, err := s.explainJob(r)
	if missing, ok := errors.AsType[audit.NoJobError](err); ok {
		err = NotFound(missing.Error())
	}
	if err != nil {
		Explain(s.log, r, err).Write(w)
		return
	}
	w.Header().Set("Content-Type", mediaTypes["json"]+"; charset=utf-8")
	if auth.PrivatePathOf(r) != "" { // as for a report
		w.Header().Set("Content-Disposition", `attachment; filename="`+explainPath+`.json"`)
	}
	_ = json.NewEncoder(w).Encode(job) // It fails only if the visitor has gone.
}

func (s *server) explainJob(r *http.Request) (job audit.ExplainedJob, err error) {
	request, err := readJobRequest(r)
	if err != nil {
		return job, err
	}
	if s.explainer == nil {
		return job, report.ErrNoStreams
	}
	if err := s.calls.Acquire(r.Context()); err != nil {
		return job, err
	}
	defer s.calls.Release()
	ctx, cancel := context.WithTimeout(r.Context(), RequestTime)
	defer cancel()
	return s.explainer.Job(ctx, request, auth.ViewerOf(r))
}

func readJobRequest(r *http.Request) (request audit.JobRequest, err error) {
	values, err := ParseQuery(r)
	if err != nil {
		return request, err
	}
	for name, given := range values {
		if !slices.Contains([]string{"job", "cluster", "timezone"}, name) || len(given) > 1 {
			return request, BadRequest("%.64s: give only job, cluster and timezone, each once", name)
		}
	}
	request.Cluster, request.Zone = values.Get("cluster"), values.Get("timezone")
	if request.Job, err = schemas.ParseJobID(values.Get("job")); err != nil {
		return request, BadRequest("job: %v", err)
	}
	if err := schemas.CheckClusterName(request.Cluster); err != nil && request.Cluster != "" {
		return request, BadRequest("cluster: %v", err)
	}
	return request, nil
}

// ExplainJob asks why a job's figures are what they are.
func (c *Client) ExplainJob(ctx context.Context, request audit.JobRequest) (job audit.ExplainedJob, err error) {
	values := url.Values{"job": {request.Job.String()}, "cluster": {request.Cluster}, "timezone": {request.Zone}}
	body, err := c.fetch(ctx, explainPath, values, mediaTypes["json"])
	if err != nil {
		return job, err
	}
	defer body.Close()
	err = json.NewDecoder(body).Decode(&job)
	return job, err
}
