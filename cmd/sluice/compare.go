package main

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/sluice-hpc/sluice/pipeline/stream"
	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sinks/audit"
	"github.com/sluice-hpc/sluice/sinks/report"
)

// compareWithSchedulers is `check --against-scheduler`.
func (a *app) compareWithSchedulers(ctx context.Context, reader *report.Reader, extent audit.Extent, repair bool) ([]audit.Finding, error) {
	site, err := a.scrapedSite(ctx, extent.Cluster)
	if err != nil {
		return nil, err
	}
	book, err := a.book(ctx)
	if err != nil {
		return nil, err
	}
	var findings []audit.Finding
	for _, extent.Cluster = range slices.Sorted(maps.Keys(site.Clusters)) {
		comparison, err := audit.Compare(ctx, reader, book, extent, time.Now(), func(from, to time.Time, into schemas.Receiver) error {
			return a.fetchRuns(ctx, site, extent.Cluster, from, to, into)
		})
		if err != nil {
			return nil, fmt.Errorf("%s: %w", extent.Cluster, err)
		}
		if repair && len(comparison.Repairs) > 0 {
			err := a.publish(ctx, func(streams *stream.Streams) error {
				publisher := streams.Publisher(ctx, extent.Cluster)
				for _, job := range comparison.Repairs {
					if err := publisher.Job(job); err != nil {
						return err
					}
				}
				return publisher.Flush()
			})
			if err != nil {
				return nil, err
			}
		}
		findings = append(findings, comparison.Findings(repair)...)
	}
	return findings, nil
}
