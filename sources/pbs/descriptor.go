// Package pbs reads the accounting logs of OpenPBS, PBS Pro and Torque, and asks qstat and pbsnodes.
package pbs

import (
	"context"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/schemas/site"
	"github.com/sluice-hpc/sluice/sources/input"
	"github.com/sluice-hpc/sluice/sources/scheduler"
	"github.com/sluice-hpc/sluice/sources/shell"
)

// Descriptor describes PBS.
var Descriptor = scheduler.Descriptor{
	Title: "PBS",
	Jobs: []scheduler.JobFormat{{
		Read: ReadAccounting, NewSeries: func() scheduler.Series { return new(series) }, HasLine: isRecord,
	}},
	Rates: []scheduler.RatesFormat{{
		Title: "pbsnodes -av -F json", Starts: isNodes, Read: scheduler.EachFile(ReadNodes), ClusterName: serverIn,
	}},
	Name:       "pbs",
	Connect:    connect,
	HasOwnPath: func(access site.Access) bool { return access.AccountingFile != "" },
	LocalName: func(ctx context.Context) (string, error) {
		text, err := askNodes(ctx, shell.New(site.Access{}))
		return serverIn(text), err
	},
	LocalNodes: func(ctx context.Context) (*schemas.Nodes, error) {
		snapshot, err := inventory(ctx, shell.New(site.Access{}), site.GPUConsumable{})
		return snapshot.GetNodes(), err
	},
}

var format = input.Format{
	Number: 6,
	Traits: schemas.TraitTasksShareID | schemas.TraitIDsFromZero | schemas.TraitLatestIsAttemptZero,
}
