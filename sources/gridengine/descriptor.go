package gridengine

import (
	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/schemas/site"
	"github.com/sluice-hpc/sluice/sources/input"
	"github.com/sluice-hpc/sluice/sources/logfile"
	"github.com/sluice-hpc/sluice/sources/scheduler"
)

// Descriptor describes Grid Engine.
var Descriptor = scheduler.Descriptor{
	Title: "Grid Engine",
	Jobs: []scheduler.JobFormat{
		{Read: ReadAccounting, HasLine: isAccounting, OwnKeys: []string{"job_number", "qname"}},
		{Read: ReadQacct, HasLine: isQacct},
	},
	Name: "gridengine",
	Connect: func(target scheduler.Target) (schemas.Source, error) {
		follower, err := logfile.NewFollower(target, accountingLog)
		return schemas.Source{Follow: follower.Follow}, err
	},
	HasOwnPath: func(access site.Access) bool { return access.AccountingFile != "" },
}

var format = input.Format{
	Number: schemas.Format_FORMAT_GRIDENGINE,
	Traits: schemas.TraitTasksShareID | schemas.TraitMasterNodeOnly | schemas.TraitNoEligibleTime,
}
