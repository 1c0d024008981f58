package audit

import (
	"context"
	"fmt"
	"time"

	"github.com/sluice-hpc/sluice/sinks/query"
	"github.com/sluice-hpc/sluice/sinks/report"
	"github.com/sluice-hpc/sluice/sinks/table"
)

// A reject that nobody has mended is a fault for this long, and then a notice.
const rejectsMatterFor = 7 * 24 * time.Hour

func (a *Audit) checkScrapes(ctx context.Context) ([]Finding, error) {
	scrapes, err := a.Reader.Scrapes(ctx)
	if err != nil {
		return nil, err
	}
	var findings []Finding
	for _, s := range scrapes {
		last := s.Succeeded()
		if !s.Overdue(a.Now) {
			continue
		}
		finding := Finding{
			Cluster: s.Cluster, Fault: true, Cause: "no scrape has succeeded yet",
			Remedy: "start `sluice scrape` and `sluice work`, or read their logs; the missing jobs are then fetched",
		}
		if s.SucceededMs > 0 {
			finding.Cause = "the last scrape that succeeded was at " + table.Instant(last)
			if finding.GPUHours, err = a.usualGPUHours(s.Cluster, a.Now.Sub(last)); err != nil {
				return nil, err
			}
		}
		if s.Failing {
			finding.Cause += "; the last attempt failed: " + s.Error
		}
		findings = append(findings, finding)
	}
	return findings, nil
}

// usualGPUHours estimates a cluster's usage in some time from its latest days.
func (a *Audit) usualGPUHours(cluster string, over time.Duration) (float64, error) {
	days, err := a.days()
	for _, series := range byCluster(days) {
		if series[0].Cluster == cluster {
			_, hours := typical(series[max(len(series)-baselineDays, 0):])
			return hours * over.Hours() / 24, nil
		}
	}
	return 0, err
}

func (a *Audit) checkDurability(ctx context.Context) ([]Finding, error) {
	risks, err := a.Durability(ctx)
	var findings []Finding
	for _, risk := range risks {
		findings = append(findings, Finding{
			Fault: risk.Certain, Cause: risk.Reason,
			Remedy: "configure NATS as ops/deploy does",
		})
	}
	return findings, err
}

func (a *Audit) checkRejects(ctx context.Context) ([]Finding, error) {
	counts, err := readRejectCounts(ctx, a.Reader)
	var findings []Finding
	for _, c := range counts {
		findings = append(findings, Finding{
			Cluster: c.Cluster, Fault: a.Now.Sub(c.Last) < rejectsMatterFor,
			Cause: fmt.Sprintf("%s rejected, the last on %s: %s",
				table.Counted(c.Records, "record"), date(c.Last.Unix()), c.Example),
			Remedy: "see them with `sluice rejects --cluster " + c.Cluster + "`, mend them and import them again",
		})
	}
	return findings, err
}

// rejectCount sums a cluster's rejects.
type rejectCount struct {
	Cluster string    `ch:"cluster"`
	Records uint64    `ch:"records"`
	Last    time.Time `ch:"last"`
	// Example is where the last one was, and why it was rejected.
	Example string `ch:"example"`
}

// readRejectCounts returns the count of each cluster that has rejects.
func readRejectCounts(ctx context.Context, r *report.Reader) ([]rejectCount, error) {
	return query.Select[rejectCount](ctx, r.Conn(), query.Query{SQL: `
		SELECT CAST(cluster AS String) AS cluster, count() AS records, max(received) AS last,
			argMax(concat(source, ':', toString(line), ': ', reason), received) AS example
		FROM rejects GROUP BY ALL ORDER BY cluster`})
}
