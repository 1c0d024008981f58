package audit

import (
	"context"
	"fmt"
	"net/url"
	"slices"
	"strconv"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sinks/report"
	"github.com/sluice-hpc/sluice/sinks/table"
)

// Wasters names, as notices, the users whose measured GPUs stood idle the most.
func Wasters(ctx context.Context, reader *report.Reader, extent Extent, most int) ([]Finding, error) {
	values := url.Values{"by": {"cluster,user"}, "with": {"waste"}, "sort": {"-wasted_rgu_hours"}, "limit": {strconv.Itoa(most)}}
	if extent.Cluster != "" {
		values.Set("cluster", extent.Cluster)
	}
	if extent.From > 0 {
		values.Set("from", at(extent.From))
	}
	if extent.To < schemas.LatestTime {
		values.Set("to", at(extent.To))
	}
	question, err := reader.Prepare(ctx, report.Usage, values, report.Viewer{Everything: true})
	if err != nil {
		return nil, err
	}
	result, err := reader.Table(ctx, question.Query)
	if err != nil {
		return nil, err
	}
	var findings []Finding
	for row, err := range result.Rows {
		if err != nil {
			return nil, err
		}
		cell := func(column string) table.Cell { return row[slices.Index(result.Columns, column)] }
		used, _ := cell("used_rgu_hours").Float()
		if wasted, _ := cell("wasted_rgu_hours").Float(); wasted > 0 {
			findings = append(findings, Finding{
				Check: "waste", Cluster: cell("cluster").Text,
				Cause:  prose.Sprintf("%s left %.1f of %.1f measured RGU-hours idle", cell("user").Text, wasted, used+wasted),
				Remedy: fmt.Sprintf("see the jobs with `sluice jobs --user %q --with waste --sort -wasted_rgu_hours`", cell("user").Text),
			})
		}
	}
	return findings, nil
}
