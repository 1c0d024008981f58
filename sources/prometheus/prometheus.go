// Package prometheus asks a Prometheus server what runs made of their GPUs,
// CPUs and memory. It fetches raw samples, since PromQL can neither drop single
// blank values from a range nor give each job of a query its own times.
package prometheus

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	v1 "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/schemas/site"
)

const queryTimeout = 3 * time.Minute

// Source is one cluster's metrics.
type Source struct {
	api      v1.API
	metrics  [site.MetricCount]site.ScaledMetric
	jobLabel model.LabelName
	// matchers select the cluster's series of all the metrics.
	matchers string
	identity string
}

// New checks the settings. It connects only when the source is used.
func New(settings site.Prometheus) (*Source, error) {
	if err := settings.Validate(); err != nil {
		return nil, err
	}
	s := &Source{jobLabel: model.LabelName(cmp.Or(settings.JobLabel, "slurmjobid"))}
	var err error
	if s.metrics, err = settings.Metrics.Resolve(); err != nil {
		return nil, err
	}
	names := []string{s.metrics[site.MetricCPU].Name + counterSuffix}
	for _, metric := range s.metrics {
		names = append(names, metric.Name)
	}
	s.matchers = fmt.Sprintf("__name__=~%q", strings.Join(names, "|"))
	for _, label := range slices.Sorted(maps.Keys(settings.Labels)) {
		s.matchers += fmt.Sprintf(",%s=%q", label, settings.Labels[label])
	}
	s.identity = fmt.Sprintln(strings.TrimRight(settings.URL, "/"), s.matchers, s.jobLabel, s.metrics)
	s.api, err = newAPI(settings)
	return s, err
}

// ForClusters returns the source of each cluster that has one. It refuses two that would read the same series.
func ForClusters(clusters map[string]site.Cluster) (map[string]*Source, error) {
	sources, readers := map[string]*Source{}, map[[3]string]string{}
	for _, name := range slices.Sorted(maps.Keys(clusters)) {
		settings := clusters[name].Prometheus
		if settings.URL == "" {
			continue
		}
		source, err := New(settings)
		if err != nil {
			return nil, fmt.Errorf("clusters.%s: prometheus: %w", name, err)
		}
		// Other credentials may mean another tenant of the same server.
		series := [...]string{source.Identity(), settings.Username, settings.HeadersFile}
		if other, taken := readers[series]; taken {
			return nil, fmt.Errorf("clusters %s and %s would read the same series of Prometheus, "+
				"and their job ids would mix; give each its `labels`", other, name)
		}
		sources[name], readers[series] = source, name
	}
	return sources, nil
}

// counterSuffix is what newer client libraries add to the name of a counter.
const counterSuffix = "_total"

// Identity is equal for sources that read the same series in the same way.
func (s *Source) Identity() string { return s.identity }

// Measure returns a measurement for each run of which enough was seen.
func (s *Source) Measure(ctx context.Context, runs []schemas.MonitoredRun) ([]*schemas.Measurement, error) {
	var measurements []*schemas.Measurement
	for _, query := range plan(runs) {
		if err := s.fetch(ctx, query); err != nil {
			return nil, fmt.Errorf("asking Prometheus: %w", err)
		}
		for _, interval := range query {
			if interval.to < interval.run.End {
				continue
			}
			if measurement := interval.run.finish(); measurement != nil {
				measurement.FetchedMs = time.Now().UnixMilli()
				measurements = append(measurements, measurement)
			}
		}
	}
	return measurements, nil
}

// fetch adds the samples of some intervals, in order of their start, to their runs.
func (s *Source) fetch(ctx context.Context, intervals []interval) error {
	byJob := map[string][]interval{}
	from, to := intervals[0].from, intervals[0].to
	for _, interval := range intervals {
		id := strconv.FormatUint(interval.run.JobID, 10)
		byJob[id] = append(byJob[id], interval)
		to = max(to, interval.to)
	}
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	// The range takes one more second, since Prometheus 3 leaves out its first instant.
	ids := strings.Join(slices.Sorted(maps.Keys(byJob)), "|")
	query := fmt.Sprintf("{%s,%s=~%q}[%ds]", s.matchers, s.jobLabel, ids, to-from+1)
	answer, warnings, _, err := s.api.Query(ctx, query, time.Unix(to, 0))
	if err != nil {
		return err
	}
	if len(warnings) > 0 { // how Thanos and remote reads say that a store is missing
		return fmt.Errorf("the answer may be partial: %s", strings.Join(warnings, "; "))
	}
	matrix, ok := answer.(model.Matrix)
	if !ok {
		return fmt.Errorf("the answer is a %T, not a matrix", answer)
	}
	for _, series := range matrix {
		name := string(series.Metric[model.MetricNameLabel])
		for kind, metric := range s.metrics {
			if name != metric.Name && (kind != site.MetricCPU || name != metric.Name+counterSuffix) {
				continue
			}
			for _, interval := range byJob[string(series.Metric[s.jobLabel])] {
				interval.run.add(kind, metric.Scale, series.Metric, interval.within(series.Values))
			}
		}
	}
	return nil
}
