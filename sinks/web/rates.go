package web

import (
	"cmp"
	"maps"
	"slices"

	"github.com/sluice-hpc/sluice/sinks/report"
	"github.com/sluice-hpc/sluice/sinks/web/view"
)

func showRates(v *pageRequest) error {
	values := only(v.query, "cluster", "timezone")
	weights, err := v.read(report.GPUWeights, values)
	if err != nil {
		return err
	}
	v.page.Lead = "What a GPU is billed on each cluster, and what it is worth. Times are in " +
		weights.Question.Zone.String() + "."
	v.explainIfEmpty(report.GPUWeights, values, func() (answer, error) { return weights, nil })
	for _, ofCluster := range weights.Split("cluster") {
		cluster := ofCluster.Rows[0]
		v.panel("GPU weights on "+cluster["cluster"].Text, wide, func(p *view.Panel) error {
			p.Sources = sources(report.GPUWeights, with(values, "cluster", cluster.Filter("cluster")))
			p.Table = weightsTable(ofCluster)
			return nil
		})
	}
	if len(weights.Rows) == 0 {
		v.panel("GPU weights", wide, func(p *view.Panel) error {
			p.Empty = "No weights are known, so billed figures are unknown. " +
				"“sluice rates add --cluster NAME --since DATE slurm.conf” adds them."
			return nil
		})
	}
	v.panel("RGUs of each GPU model", wide, func(p *view.Panel) error {
		a, err := v.read(report.RGUs, only(v.query, "timezone"))
		a.annotate(p)
		columns := a.Filled(a.Columns...)
		p.Table = view.Tabulate(a.Data, columns, nil)
		view.Gauge(p.Table, a.Data, columns, "rgu", a.Largest("rgu"))
		return err
	})
	return nil
}

// weightsTable has a row for each weight that a partition's GPU type has had, the newest first.
// Those that no longer hold are faint.
func weightsTable(weights view.Data) *view.Table {
	var stretches view.Data
	for _, history := range weights.Split("partition", "gpu_type") {
		joined := joinUnchanged(history.Rows)
		slices.Reverse(joined)
		stretches.Rows = append(stretches.Rows, joined...)
	}
	columns := slices.Concat([]string{"partition", "gpu_type", "gpu_model", "billing", "since"},
		stretches.Filled("until"))
	shown := view.Tabulate(stretches, columns, func(row view.Row, column string, cell *view.Cell) {
		switch column {
		case "partition":
			cell.Text = cmp.Or(cell.Text, "(others)")
		case "gpu_type":
			cell.Text = cmp.Or(cell.Text, "(any)")
		case "gpu_model":
			if row["gpu_type"].Text == "" && row[column].Text == "" { // The weight is that of every model.
				*cell = view.Cell{Text: view.Absent, Tone: view.Faint}
			}
		case "billing":
			cell.Hint = joinNonEmpty(", ", row["billing"].Text, row["mode"].Text, row["origin"].Text)
		case "since", "until":
			if at := row.Time(column); !at.IsZero() {
				cell.Text = view.Instant(at)
			}
		}
		if row["until"].Text != "" {
			cell.Tone = view.Faint
		}
	})
	shown.Emphasize(slices.Index(columns, "billing"))
	return shown
}

// joinUnchanged joins the rows of one GPU type that follow each other and differ only in some other type's weight.
func joinUnchanged(history []view.Row) (joined []view.Row) {
	for _, row := range history {
		last := len(joined) - 1
		differs := func(column string) bool { return joined[last][column] != row[column] }
		if last >= 0 && joined[last]["until"] == row["since"] &&
			!slices.ContainsFunc([]string{"billing", "gpu_model", "mode"}, differs) {
			joined[last]["until"] = row["until"]
		} else {
			joined = append(joined, maps.Clone(row))
		}
	}
	return joined
}
