package oar

import (
	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/schemas/site"
	"github.com/sluice-hpc/sluice/sources/input"
	"github.com/sluice-hpc/sluice/sources/scheduler"
)

// Descriptor describes OAR.
var Descriptor = scheduler.Descriptor{
	Title: "OAR",
	Jobs: []scheduler.JobFormat{
		{Read: ReadJobs, OwnKeys: []string{"Job_Id", "submissionTime", "stop_time", "resubmit_job_id", "queue_name"}},
	},
	Rates: []scheduler.RatesFormat{{
		Title: "oarnodes -J", Read: scheduler.EachFile(ReadNodes),
		Starts: func(_, rest string) bool { return input.IsJSON(rest) },
	}},
	Name: "oar",
	Connect: func(target scheduler.Target) (schemas.Source, error) {
		client := NewClient(target.Cluster)
		return schemas.Source{Window: client.Window, Recall: client.Recall, Inventory: client.Inventory}, nil
	},
	HasOwnPath: func(access site.Access) bool { return access.Commands["oarstat"] != "" },
}

var format = input.Format{
	Number: schemas.Format_FORMAT_OAR,
	Traits: schemas.TraitTasksAreJobs | schemas.TraitResourceIDs | schemas.TraitNoEligibleTime,
}
