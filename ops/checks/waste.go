package checks

import (
	"context"
	"fmt"
	"net/url"
	"slices"
	"strconv"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sinks/report"
)

// Wasters names, as notices, the users whose measured GPUs stood idle the most.
func Wasters(ctx context.Context, reader *report.Reader, extent report.Extent, most int) ([]report.Finding, error) {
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
	table, err := reader.Table(ctx, question.Query)
	if err != nil {
		return nil, err
	}
	var findings []report.Finding
	for row, err := range table.Rows {
		if err != nil {
			return nil, err
		}
		cell := func(column string) report.Cell { return row[slices.Index(table.Columns, column)] }
		used, _ := cell("used_rgu_hours").Float()
		if wasted, _ := cell("wasted_rgu_hours").Float(); wasted > 0 {
			findings = append(findings, report.Finding{
				Check: "waste", Cluster: cell("cluster").Text,
				Cause:  prose.Sprintf("%s left %.1f of %.1f measured RGU-hours idle", cell("user").Text, wasted, used+wasted),
				Remedy: fmt.Sprintf("see the jobs with `sluice jobs --user %q --with waste --sort -wasted_rgu_hours`", cell("user").Text),
			})
		}
	}
	return findings, nil
}
