package sources

import (
	"cmp"
	"context"
	"errors"
	"os"
	"os/exec"
	"strings"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/schemas/site"
	"github.com/sluice-hpc/sluice/sources/input"
	"github.com/sluice-hpc/sluice/sources/scheduler"
)

// Discovery is what can be learned of a cluster without a site file.
type Discovery struct {
	// Name is the cluster's own, in the form of a name in the ledger. It is empty if it is not known.
	Name string
	// Settings has the scheduler, unless that is the default, and the time zone if it is known.
	site.Settings
	Nodes *schemas.Nodes
}

// ErrNoLocalCluster means that no scheduler that tells its cluster's name is installed.
var ErrNoLocalCluster = errors.New("this machine has no scheduler's commands in its PATH")

// DiscoverLocal finds the cluster that this machine belongs to, and if withNodes asks for its nodes.
// A scheduler that is installed and does not answer gives way to one that does.
func DiscoverLocal(ctx context.Context, withNodes bool) (found Discovery, err error) {
	var firstFailure error
	for _, descriptor := range descriptors {
		if descriptor.LocalName == nil {
			continue
		}
		name, err := descriptor.LocalName(ctx)
		if errors.Is(err, exec.ErrNotFound) {
			continue
		}
		if err != nil && !errors.Is(err, schemas.ErrWrongCluster) {
			firstFailure = cmp.Or(firstFailure, err)
			continue
		}
		found = newDiscovery(descriptor.Name, name)
		if found.Timezone = localZoneName(); err == nil && withNodes {
			found.Nodes, err = descriptor.LocalNodes(ctx)
		}
		return found, err
	}
	return found, cmp.Or(firstFailure, ErrNoLocalCluster)
}

// DiscoverInFile reads a cluster's configuration, such as a slurm.conf. No such file gives a time zone.
func DiscoverInFile(path string) (found Discovery, err error) {
	file, index, err := openRates(path, os.Stdin, input.Options{})
	if err != nil {
		return found, err
	}
	format := ratesFormats[index]
	snapshots, err := format.Read([]scheduler.File{file})
	if err != nil {
		return found, err
	}
	found = newDiscovery(format.scheduler, "")
	if format.ClusterName != nil {
		found.Name = site.NameFor(format.ClusterName(file.Text))
	}
	found.Nodes = snapshots[0].Nodes
	return found, nil
}

func newDiscovery(schedulerName, ownName string) Discovery {
	found := Discovery{Name: site.NameFor(ownName)}
	if schedulerName != site.DefaultScheduler {
		found.Scheduler = schedulerName
	}
	return found
}

// localZoneName is empty if the machine's zone has no name. A local scheduler gives Unix times, so the zone
// matters only to reports.
func localZoneName() string {
	link, _ := os.Readlink("/etc/localtime")
	name := strings.TrimPrefix(cmp.Or(os.Getenv("TZ"), link), ":")
	if _, below, isPath := strings.Cut(name, "zoneinfo/"); isPath {
		name = below
	}
	if _, err := schemas.LoadZone(name); err != nil {
		return ""
	}
	return name
}
