package audit

import (
	"time"

	"github.com/sluice-hpc/sluice/pipeline/infer"
	"github.com/sluice-hpc/sluice/sinks/table"
)

// InferredTable lists the weights that were inferred, and those that the runs cannot tell.
func InferredTable(rows []infer.Row) *table.Table {
	weight := func(bounds infer.Bounds) table.Cell {
		if value, decided := bounds.Weight(); decided {
			return table.Number(value)
		}
		return table.Cell{}
	}
	var cells [][]table.Cell
	for _, row := range rows {
		var after, mode table.Cell
		if row.LastOld != 0 {
			after = table.Time(time.Unix(row.LastOld, 0).UTC())
		}
		if word := row.Mode.Word(); word != "" {
			mode = table.Text(word)
		}
		verdict := "found"
		if !row.Decided() {
			verdict = "cannot tell"
		}
		cells = append(cells, []table.Cell{
			table.Time(time.Unix(row.Since, 0).UTC()), table.Text(row.Partition), table.Text(row.GPUType),
			weight(row.Bounds), mode, weight(row.CPU), weight(row.MemGiB), table.Count(row.Runs),
			table.Number(float64(row.Explained) / float64(row.Runs)), after, table.Text(verdict),
		})
	}
	return table.Of([]string{
		"since", "partition", "gpu_type", "billing", "mode", "cpu_weight", "gib_weight",
		"jobs", "explained", "changed_after", "verdict",
	}, cells)
}
