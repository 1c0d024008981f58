package convert

import (
	"cmp"

	"github.com/sluice-hpc/sluice/schemas"
)

// consumedGPUs returns the GPUs that a Grid Engine job's list of resources asks for through the site's consumable.
// It returns 0 for any other list, and false if the number cannot be told.
func (p *Price) consumedGPUs(list string) (count uint64, known bool) {
	consumable := p.Epoch.Settings.GPUConsumable
	request := schemas.TRESComplex + cmp.Or(consumable.Name, "gpu")
	slots := uint64(1)
	for name, amount := range schemas.EachTRES(list) {
		switch {
		case name == request:
			count = amount
		case name == schemas.TRESCPU && consumable.Per != "job":
			slots = amount
		}
	}
	return count * slots, true
}
