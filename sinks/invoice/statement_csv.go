package invoice

import (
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

// awardCostColumns have the amounts of an award in money.
var awardCostColumns = []string{"awarded_cost", "used_cost", "left_cost"}

// rows has a row for each person's login on each cluster, and then one for each award.
func (s *Statement) rows() *table.Table {
	batch := s.batch
	usage := slices.DeleteFunc(slices.Clone(s.logins.Columns), func(column string) bool {
		return column == "period" || column == batch.By
	})
	columns := append([]string{"month", batch.By, "row"}, usage...)
	for _, column := range awardColumns {
		columns = append(columns, column.name)
	}
	columns = append(columns, "jobs_position", "rates_position", "only")
	inMoney := batch.ifPriced(append(slices.Clone(awardCostColumns), "currency")...)
	columns = append(columns, inMoney...)
	var rows [][]table.Cell
	add := func(kind string, usageRow, awardRow view.Row) {
		row := []table.Cell{table.Text(batch.Month.Format("2006-01")), s.Total[batch.By], table.Text(kind)}
		row = append(row, cellsOf(usageRow, usage)...)
		for _, column := range awardColumns {
			row = append(row, awardRow[column.inReport])
		}
		row = append(row, table.Count(batch.Stored.Jobs), table.Count(batch.Stored.Rates))
		if row = append(row, table.Text(batch.narrowing())); inMoney != nil {
			row = append(append(row, cellsOf(awardRow, awardCostColumns)...), table.Text(batch.Currency))
		}
		rows = append(rows, row)
	}
	for _, login := range s.logins.Rows {
		add("usage", login, nil)
	}
	for _, award := range s.awards.Rows {
		add("award", view.Row{"cluster": award["cluster"]}, award)
	}
	return table.Of(columns, rows)
}
