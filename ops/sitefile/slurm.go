package sitefile

import (
	"os"
	"regexp"
	"strings"

	"github.com/sluice-hpc/sluice/sources"
	"github.com/sluice-hpc/sluice/sources/input"
)

// The setting has this form both in slurm.conf and in `scontrol show config`.
var clusterName = regexp.MustCompile(`(?im)^[\x{FEFF} \t]*ClusterName[ \t]*=[ \t]*"?([\w.-]+)`)

// ReadConf reads a slurm.conf, or saved output of scontrol. Neither has a time zone.
func ReadConf(path string) (cluster Cluster, err error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return cluster, err
	}
	snapshots, err := sources.ReadRates([]string{path}, nil, input.Options{})
	if err != nil {
		return cluster, err
	}
	if match := clusterName.FindSubmatch(text); match != nil {
		// Slurm lowers the name, and a scraper takes the dots out of it.
		cluster.Name = strings.ReplaceAll(strings.ToLower(string(match[1])), ".", "-")
	}
	cluster.Nodes = snapshots[0].Nodes
	return cluster, nil
}
