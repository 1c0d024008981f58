package web

import (
	"cmp"
	"slices"
	"time"

	"github.com/sluice-hpc/sluice/sinks/report"
	"github.com/sluice-hpc/sluice/sinks/web/view"
)

func showRates(v *pageRequest) error {
	v.page.Lead = "What a GPU is billed on each cluster, and what it is worth. Times are in UTC."
	weights, err := v.read(report.GPUWeights, only(v.query, "cluster"))
	if err != nil {
		return err
	}
	var clusters []string
	for _, row := range weights.Rows {
		clusters = append(clusters, row["cluster"].Text)
	}
	for _, cluster := range slices.Compact(clusters) {
		v.panel("GPU weights on "+cluster, half, func(p *view.Panel) error {
			p.Sources = sources(report.GPUWeights, with(nil, "cluster", cluster))
			weightsTimeline(p, weights.Where("cluster", cluster))
			return nil
		})
	}
	if clusters == nil {
		v.panel("GPU weights", wide, func(p *view.Panel) error {
			p.Empty = "No weights are known, so billed figures are unknown. Add a slurm.conf with “sluice rates add”."
			return nil
		})
	}
	v.panel("RGUs of each GPU model", wide, func(p *view.Panel) error {
		a, err := v.read(report.RGUs, nil)
		a.annotate(p)
		columns := nonEmptyColumns(a.Data, a.Columns)
		p.Table = view.Tabulate(a.Data, columns, nil)
		view.Gauge(p.Table, a.Data, columns, "rgu", a.Largest("rgu"))
		return err
	})
	return nil
}

// weightsTimeline has a row for each partition and GPU type, and a column for each
// change, with the weights that changed marked.
func weightsTimeline(p *view.Panel, weights view.Data) {
	const mostChanges = 8
	var changes []string
	var kinds [][2]string
	for _, row := range weights.Rows {
		changes = append(changes, row["since"].Text)
		kinds = append(kinds, [2]string{row["partition"].Text, row["gpu_type"].Text})
		if until := row["until"].Text; until != "" {
			changes = append(changes, until)
		}
	}
	slices.Sort(changes)
	if changes = slices.Compact(changes); len(changes) > mostChanges {
		changes, p.Note = changes[len(changes)-mostChanges:], "These are the latest changes. The CSV has all."
	}
	slices.SortFunc(kinds, func(a, b [2]string) int { return slices.Compare(a[:], b[:]) })
	p.Table = &view.Table{Columns: []view.Column{{Title: "Partition"}, {Title: "GPU type"}, {Title: "GPU model"}}}
	for _, since := range changes {
		at, _ := time.Parse(time.RFC3339, since) // The report wrote it.
		p.Table.Columns = append(p.Table.Columns, view.Column{Title: "From " + view.Instant(at), Numeric: true})
	}
	for _, kind := range slices.Compact(kinds) {
		history := weights.Where("partition", kind[0]).Where("gpu_type", kind[1])
		cells := []view.Cell{
			{Text: cmp.Or(kind[0], "(others)")}, {Text: cmp.Or(kind[1], "(any)")},
			{Text: history.Rows[len(history.Rows)-1]["gpu_model"].Text},
		}
		before := ""
		for _, since := range changes {
			cell := weightAt(history, since)
			changed := before != "" && cell.Text != before
			if before = cell.Text; changed {
				cell.Text, cell.Tone = "→ "+cell.Text, view.Warn
			}
			cells = append(cells, cell)
		}
		p.Table.Rows = append(p.Table.Rows, cells)
	}
}

// weightAt finds the weight in force. Times in UTC sort as their text does.
func weightAt(history view.Data, at string) view.Cell {
	for _, row := range history.Rows {
		if until := row["until"].Text; row["since"].Text <= at && (until == "" || at < until) {
			cell := view.Show(row, "billing")
			cell.Hint = row["billing"].Text + ", " + row["origin"].Text
			return cell
		}
	}
	return view.Cell{Text: view.Absent, Tone: view.Faint, Numeric: true}
}
