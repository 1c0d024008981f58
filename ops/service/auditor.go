package service

import (
	"context"

	"github.com/sluice-hpc/sluice/sinks/audit"
	"github.com/sluice-hpc/sluice/sinks/table"
)

// Auditor is a report.Auditor made of the functions behind `sluice status` and `sluice check`.
type Auditor struct {
	StatusTable func(context.Context) (*table.Table, error)
	Findings    func(context.Context, audit.Extent) ([]audit.Finding, error)
}

// Status returns a row for each cluster.
func (a Auditor) Status(ctx context.Context) (*table.Table, error) { return a.StatusTable(ctx) }

// Check returns the findings on the runs submitted in [from, to), in Unix seconds.
func (a Auditor) Check(ctx context.Context, from, to int64) (*table.Table, error) {
	findings, err := a.Findings(ctx, audit.Extent{From: from, To: min(to, audit.AllRuns.To)})
	return audit.FindingsTable(findings), err
}
