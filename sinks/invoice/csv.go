package invoice

import (
	"io"
	"slices"

	"github.com/sluice-hpc/sluice/sinks/table"
	"github.com/sluice-hpc/sluice/sinks/web/view"
)

// awardColumns have names of their own, so that the sum of any column of usage is the month's.
var awardColumns = []struct{ name, inReport string }{
	{"award", "award"}, {"award_start", "start"}, {"award_end", "end"},
	{"award_resource", "resource"}, {"award_measure", "measure"},
	{"award_kind", "kind"}, {"awarded_years", "awarded_years"},
	{"used_years", "used_years"}, {"left_years", "left_years"},
	{"pace", "pace"}, {"runs_out", "runs_out"},
	{"award_unknown_gpu_hours", "unknown_gpu_hours"}, {"award_uncounted_job_hours", "uncounted_job_hours"},
}

// writeCSV has a row for each person's login on each cluster, and then one for each award.
func (s *Statement) writeCSV(w io.Writer) error {
	run := s.run
	usage := slices.DeleteFunc(slices.Clone(s.logins.Columns), func(column string) bool {
		return column == "period" || column == run.By
	})
	columns := append([]string{"month", run.By, "row"}, usage...)
	for _, column := range awardColumns {
		columns = append(columns, column.name)
	}
	columns = append(columns, "jobs_position", "rates_position", "only")
	var rows [][]table.Cell
	add := func(kind string, usageRow, awardRow view.Row) {
		row := []table.Cell{table.Text(run.Month.Format("2006-01")), s.Total[run.By], table.Text(kind)}
		for _, column := range usage {
			row = append(row, usageRow[column])
		}
		for _, column := range awardColumns {
			row = append(row, awardRow[column.inReport])
		}
		row = append(row, table.Count(run.Stored.Jobs), table.Count(run.Stored.Rates))
		rows = append(rows, append(row, table.Text(run.narrowing())))
	}
	for _, login := range s.logins.Rows {
		add("usage", login, nil)
	}
	for _, award := range s.awards.Rows {
		add("award", view.Row{"cluster": award["cluster"]}, award)
	}
	return table.Of(columns, rows).WriteCSV(w)
}
