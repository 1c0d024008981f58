package audit

import (
	"context"
	"fmt"
	"net/url"
	"strconv"

	"al.essio.dev/pkg/shellescape"

	"github.com/sluice-hpc/sluice/sinks/report"
	"github.com/sluice-hpc/sluice/sinks/table"
	"github.com/sluice-hpc/sluice/sinks/web/view"
)

// Wasters names, as notices, the users whose measured GPUs stood idle the most.
func Wasters(ctx context.Context, reader *report.Reader, extent Extent, most int) ([]Finding, error) {
	values := url.Values{
		"by": {"cluster,user"}, "sort": {"-wasted_rgu_hours"}, "limit": {strconv.Itoa(most)},
		"fields": {"wasted_rgu_hours,wasted_gpu_hours,wasted_gpu_share,observed_gpu_hours,measured_gpu_hours"},
	}
	extent.narrow(values)
	usage, err := view.Ask(ctx, reader, report.Usage, values, administrator)
	var findings []Finding
	for _, row := range usage.Rows {
		if wasted, _ := row["wasted_gpu_hours"].Float(); wasted > 0 {
			findings = append(findings, wasteFinding(row, wasted, extent))
		}
	}
	return findings, err
}

// wasteFinding goes by the share that was idle, since a large user who keeps GPUs busy still wastes many hours.
func wasteFinding(row view.Row, wastedGPUHours float64, extent Extent) Finding {
	user := row["user"].Text
	share, _ := row["wasted_gpu_share"].Float()
	observed, _ := row["observed_gpu_hours"].Float()
	amount := table.Prose.Sprintf("%.0f%% of %.1f measured GPU-hours were idle", 100*share, observed)
	// Slurm's peaks prove idle time, and never use.
	measured, _ := row["measured_gpu_hours"].Float()
	byPeaks := measured < observed*(1-1e-9)
	if byPeaks {
		amount = "at least " + amount
	}
	if rguHours, known := row["wasted_rgu_hours"].Float(); known {
		amount += table.Prose.Sprintf(", worth %.1f RGU-hours", rguHours)
	}
	extent.Cluster = row["cluster"].Text
	jobs := fmt.Sprintf("see the jobs with `sluice jobs --user %s --with waste,advice --sort -wasted_rgu_hours`",
		shellescape.Quote(report.Literal(user))+extent.flags())
	finding := Finding{Check: "waste", Cluster: row["cluster"].Text, GPUHours: wastedGPUHours, Remedy: jobs}
	switch {
	case share >= 0.75:
		finding.Cause = user + " hardly used the GPUs: " + amount
		finding.Remedy = "ask whether the jobs need GPUs at all; " + jobs
	case share > 0.25:
		finding.Cause = user + " used the GPUs only in part: " + amount
	case byPeaks:
		finding.Cause = user + " left GPUs idle in some jobs: " + amount
	default:
		finding.Cause = user + " kept the GPUs busy: only " + amount
		finding.Remedy = "none is needed: few programs do better"
	}
	return finding
}
