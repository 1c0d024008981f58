package demo

import (
	"github.com/sluice-hpc/sluice/ops/simulate"
	"github.com/sluice-hpc/sluice/sinks/table"
)

func (w *writer) outages(c *simulate.Cluster) {
	events, reservations := c.Outages()
	w.load("outages", "load", "--cluster", c.Name, "--from", table.Instant(c.From), "--to", table.Instant(c.To),
		w.text(c.Name+"-events.txt", events), w.text(c.Name+"-reservations.txt", reservations))
}
