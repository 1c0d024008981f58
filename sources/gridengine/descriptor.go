package gridengine

import (
	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/schemas/site"
	"github.com/sluice-hpc/sluice/sources/input"
	"github.com/sluice-hpc/sluice/sources/logfile"
	"github.com/sluice-hpc/sluice/sources/scheduler"
	"github.com/sluice-hpc/sluice/sources/shell"
)

// Descriptor describes Grid Engine.
var Descriptor = scheduler.Descriptor{
	Title: "Grid Engine",
	Jobs: []scheduler.JobFormat{
		{Read: ReadAccounting, HasLine: isAccounting, OwnKeys: []string{"job_number", "qname"}},
		{Read: ReadQacct, HasLine: isQacct},
	},
	Rates: []scheduler.RatesFormat{{Title: "qconf -sc", Starts: isComplex, Read: scheduler.EachFile(ReadComplexes)}},
	Name:  "gridengine",
	Connect: func(target scheduler.Target) (schemas.Source, error) {
		follower, err := logfile.NewFollower(target, accountingLog)
		return schemas.Source{Follow: follower.Follow, Inventory: askComplexes(shell.New(target.Access))}, err
	},
	HasOwnPath: func(access site.Access) bool { return access.AccountingFile != "" },
}

var format = input.Format{
	Number: schemas.Format_FORMAT_GRIDENGINE,
	Traits: schemas.TraitTasksShareID | schemas.TraitMasterNodeOnly | schemas.TraitNoEligibleTime,
}
