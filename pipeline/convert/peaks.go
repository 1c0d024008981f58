package convert

import (
	"slices"

	"github.com/sluice-hpc/sluice/pipeline/rates"
	"github.com/sluice-hpc/sluice/schemas"
)

// peaksNotes notes a run whose GPU peaks may leave out some of its GPUs, which would then look idle.
func (c *Converter) peaksNotes(epoch *rates.Epoch, run *schemas.Run) schemas.Notes {
	used := run.Job.Consumption
	if used == nil || used.GpuPeaks == nil || used.Jobstats != nil && used.Jobstats.Gpu != nil {
		return 0 // there are none, or a true mean takes their place
	}
	census := c.census(epoch, run.Job.Nodes).hosts
	someNodeHas := func(peaks schemas.GpuPeaks) bool {
		return slices.ContainsFunc(census, func(hosts rates.Hosts) bool { return hosts.Group.GetGpuPeaks() == peaks })
	}
	// Billing confirms that nodes were as a later snapshot has them, but not that their release was.
	knowsRelease := len(census) > 0 && epoch.Nodes.GetOrigin() != schemas.Origin_ORIGIN_INFERRED
	readsAll := knowsRelease && !someNodeHas(schemas.GpuPeaks_GPU_PEAKS_OF_ONE)
	oneOnEachNode := orZero(run.GPUs) <= float64(max(orZero(run.NodeCount), 1))
	if someNodeHas(schemas.GpuPeaks_GPU_PEAKS_WRONG) || !readsAll && !oneOnEachNode {
		return schemas.NoteGPUPeaksPartial
	}
	return 0
}
