package audit

import (
	"context"
	"maps"
	"net/url"
	"slices"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sinks/report"
	"github.com/sluice-hpc/sluice/sinks/table"
)

// narrow adds the extent's cluster and bounds to a report's parameters.
func (e Extent) narrow(values url.Values) {
	if e.Cluster != "" {
		values.Set("cluster", e.Cluster)
	}
	if e.From > 0 {
		values.Set("from", table.UnixInstant(e.From))
	}
	if e.To < schemas.LatestTime {
		values.Set("to", table.UnixInstant(e.To))
	}
}

// flags spells what narrow adds as further flags of a command.
func (e Extent) flags() (flags string) {
	values := url.Values{}
	e.narrow(values)
	for _, name := range slices.Sorted(maps.Keys(values)) {
		flags += " --" + name + " " + values.Get(name)
	}
	return flags
}

func usageRows(ctx context.Context, reader *report.Reader, values url.Values) ([]map[string]table.Cell, error) {
	return reportRows(ctx, reader, report.Usage, values)
}

// reportRows asks a report as an administrator, and returns its rows by column.
func reportRows(
	ctx context.Context, reader *report.Reader, asked *report.Report, values url.Values,
) ([]map[string]table.Cell, error) {
	question, err := reader.Prepare(ctx, asked, values, report.Viewer{Everything: true})
	if err != nil {
		return nil, err
	}
	result, err := reader.Table(ctx, question.Query)
	if err != nil {
		return nil, err
	}
	var rows []map[string]table.Cell
	for cells, err := range result.Rows {
		if err != nil {
			return nil, err
		}
		row := map[string]table.Cell{}
		for i, column := range result.Columns {
			row[column] = cells[i]
		}
		rows = append(rows, row)
	}
	return rows, nil
}
