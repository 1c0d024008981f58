package main

import (
	"github.com/sluice-hpc/sluice/pipeline/scrape"
	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sources"
	"github.com/sluice-hpc/sluice/sources/gridengine"
	"github.com/sluice-hpc/sluice/sources/oar"
)

func init() {
	schedulers[schemas.GridEngine] = gridEngineSource
	schedulers[schemas.OAR] = oarSource
}

func gridEngineSource(_ string, cluster schemas.Cluster) (scrape.Source, error) {
	follower, err := gridengine.NewFollower(cluster, sources.Decompress)
	return scrape.Source{Follow: follower.Follow}, err
}

func oarSource(_ string, cluster schemas.Cluster) (scrape.Source, error) {
	client := oar.NewClient(cluster)
	return scrape.Source{Window: client.Window, Recall: client.Recall, Inventory: client.Inventory}, nil
}

// dropUnplaced handles a site file in which several clusters would be read from
// this machine's Grid Engine, or from its OAR. Neither tells its name, so none is.
func (a *app) dropUnplaced(site *schemas.Site) {
	local := map[string][]string{}
	for name, c := range site.Clusters {
		unplaced := c.Scheduler == schemas.GridEngine && c.AccountingFile == "" || c.Scheduler == schemas.OAR && c.Commands["oarstat"] == ""
		if unplaced && c.SSH == "" && len(c.Exec) == 0 {
			local[c.Scheduler] = append(local[c.Scheduler], name)
		}
	}
	for _, names := range local {
		if len(names) < 2 {
			continue
		}
		for _, name := range names {
			delete(site.Clusters, name)
			a.log.Warn("not scraped: it is one of several with neither ssh nor exec; give the local one its accounting_file or the path of its oarstat",
				"cluster", name)
		}
	}
}
