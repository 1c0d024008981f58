package service

import (
	"context"
	"log/slog"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/sluice-hpc/sluice/sinks/audit"
)

// checksMaxAge is long, since the checks read the whole ledger.
const checksMaxAge = 5 * time.Minute

var (
	checkFaults   = describe("check_faults", "Faults that a check finds.", "check")
	checkGPUHours = describe("check_gpu_hours", "The size of the faults that a check finds.", "check", "cluster")
)

// Checks returns the collector of what the checks find.
func Checks(find func(context.Context, audit.Extent) ([]audit.Finding, error), log *slog.Logger) prometheus.Collector {
	return &cached{name: "checks", maxAge: checksMaxAge, log: log, fetch: func(ctx context.Context, g *gauges) error {
		findings, err := find(ctx, audit.AllRuns)
		faults, sizes := map[string]float64{}, map[[2]string]float64{}
		for _, f := range findings {
			if f.Fault {
				faults[f.Check]++
				sizes[[2]string{f.Check, f.Cluster}] += f.GPUHours
			}
		}
		for _, name := range audit.Names {
			g.add(checkFaults, faults[name], name)
		}
		for labels, size := range sizes {
			g.add(checkGPUHours, size, labels[:]...)
		}
		return err
	}}
}
