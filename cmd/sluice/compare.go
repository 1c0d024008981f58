package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sluice-hpc/sluice/pipeline/settings"
	"github.com/sluice-hpc/sluice/pipeline/stream"
	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sinks/audit"
)

// compareWithSchedulers is `check --against-scheduler`.
func (a *app) compareWithSchedulers(
	ctx context.Context, inspection *audit.Audit, repair bool,
) ([]audit.Finding, error) {
	siteFile, err := a.scrapedSite(ctx, inspection.Extent.Cluster)
	if err != nil {
		return nil, err
	}
	var findings []audit.Finding
	change := settings.NewDraft(schemas.KindRepair, "the scheduler")
	defer func() { printChangeNumber(a.stderr, change.Number) }()
	for _, cluster := range clusterNames(siteFile) {
		inspection.Extent.Cluster = cluster
		comparison, err := inspection.Compare(ctx, func(from, to time.Time, into schemas.Receiver) error {
			return a.fetchRuns(ctx, siteFile, cluster, from, to, into)
		})
		if err == nil && repair {
			err = a.publish(ctx, func(streams *stream.Streams) error {
				return errors.Join(change.PublishRuns(ctx, streams, cluster, comparison.Repairs, false),
					change.PublishRuns(ctx, streams, cluster, comparison.Replacements, true))
			})
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", cluster, err)
		}
		findings = append(findings, comparison.Findings(repair)...)
	}
	return findings, nil
}
