package audit

import (
	"context"
	"fmt"
	"net/url"
	"strconv"

	"al.essio.dev/pkg/shellescape"

	"github.com/sluice-hpc/sluice/sinks/report"
	"github.com/sluice-hpc/sluice/sinks/table"
)

// Wasters names, as notices, the users whose measured GPUs stood idle the most.
func Wasters(ctx context.Context, reader *report.Reader, extent Extent, most int) ([]Finding, error) {
	values := url.Values{
		"by": {"cluster,user"}, "with": {"waste"}, "sort": {"-wasted_rgu_hours"}, "limit": {strconv.Itoa(most)},
	}
	extent.narrow(values)
	rows, err := usageRows(ctx, reader, values)
	var findings []Finding
	for _, row := range rows {
		user := row["user"].Text
		used, _ := row["used_rgu_hours"].Float()
		if wasted, _ := row["wasted_rgu_hours"].Float(); wasted > 0 {
			findings = append(findings, Finding{
				Check: "waste", Cluster: row["cluster"].Text,
				Cause: table.Prose.Sprintf("%s left %.1f of %.1f measured RGU-hours idle", user, wasted, used+wasted),
				Remedy: fmt.Sprintf("see the jobs with `sluice jobs --user %s --with waste --sort -wasted_rgu_hours`",
					shellescape.Quote(user)),
			})
		}
	}
	return findings, err
}
