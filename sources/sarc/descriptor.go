package sarc

import (
	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sources/input"
	"github.com/sluice-hpc/sluice/sources/scheduler"
)

// Descriptor describes SARC's exports. They can be imported, but there is nothing to scrape.
var Descriptor = scheduler.Descriptor{
	Title: "SARC",
	Jobs: []scheduler.JobFormat{
		{Read: ReadCSV, HasLine: isHeader},
		{Read: ReadJSON, OwnKeys: []string{"job_state", "elapsed_time"}},
	},
}

var format = input.Format{Number: schemas.Format_FORMAT_SARC, Traits: schemas.TraitSecondHand}
