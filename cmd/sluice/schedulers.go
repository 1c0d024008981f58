package main

import (
	"cmp"

	"github.com/sluice-hpc/sluice/pipeline/scrape"
	"github.com/sluice-hpc/sluice/schemas/site"
	"github.com/sluice-hpc/sluice/sources"
	"github.com/sluice-hpc/sluice/sources/gridengine"
	"github.com/sluice-hpc/sluice/sources/oar"
	"github.com/sluice-hpc/sluice/sources/slurm"
)

// schedulers builds a cluster's source, by the site file's `scheduler`, which reading the file has checked.
var schedulers = map[string]func(name string, cluster site.Cluster) (scrape.Source, error){
	site.Slurm: slurmSource, site.GridEngine: gridEngineSource, site.OAR: oarSource,
}

func slurmSource(name string, cluster site.Cluster) (scrape.Source, error) {
	sacct, err := slurm.NewSacct(cluster)
	controller := slurm.NewController(name, cluster.Access)
	return scrape.Source{
		Window: sacct.Window, Recall: sacct.Recall, Scope: sacct.Scope,
		Rates: controller.Rates, Inventory: controller.Inventory, Priorities: controller.Priorities,
	}, err
}

func sourceOf(name string, cluster site.Cluster) (scrape.Source, error) {
	return schedulers[cmp.Or(cluster.Scheduler, site.Slurm)](name, cluster)
}

func gridEngineSource(_ string, cluster site.Cluster) (scrape.Source, error) {
	follower, err := gridengine.NewFollower(cluster, sources.Decompress)
	return scrape.Source{Follow: follower.Follow}, err
}

func oarSource(_ string, cluster site.Cluster) (scrape.Source, error) {
	client := oar.NewClient(cluster)
	return scrape.Source{Window: client.Window, Recall: client.Recall, Inventory: client.Inventory}, nil
}
