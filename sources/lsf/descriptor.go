// Package lsf reads lsb.acct, the accounting log of LSF 7 to 10.1.
package lsf

import (
	"context"
	"errors"
	"fmt"
	"path"
	"regexp"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/schemas/site"
	"github.com/sluice-hpc/sluice/sources/input"
	"github.com/sluice-hpc/sluice/sources/logfile"
	"github.com/sluice-hpc/sluice/sources/scheduler"
	"github.com/sluice-hpc/sluice/sources/shell"
)

// Descriptor describes LSF.
var Descriptor = scheduler.Descriptor{
	Title: "LSF",
	Jobs:  []scheduler.JobFormat{{Read: ReadAccounting, HasLine: isEvent}},
	Name:  "lsf",
	Connect: func(target scheduler.Target) (schemas.Source, error) {
		follower, err := logfile.NewFollower(target, accountingLog)
		return schemas.Source{Follow: follower.Follow}, err
	},
	HasOwnPath: func(access site.Access) bool { return access.AccountingFile != "" },
	LocalName:  func(ctx context.Context) (string, error) { return clusterName(ctx, shell.New(site.Access{})) },
	LocalNodes: func(context.Context) (*schemas.Nodes, error) { return &schemas.Nodes{}, nil },
}

var format = input.Format{
	Number: 7, Traits: schemas.TraitTasksShareID | schemas.TraitNoEligibleTime,
}

var nameInLsid = regexp.MustCompile(`My cluster name is (\S+)`)

func clusterName(ctx context.Context, cluster *shell.Shell) (string, error) {
	output, err := cluster.Output(ctx, shell.Command{Name: "lsid"})
	if err != nil {
		return "", err
	}
	match := nameInLsid.FindSubmatch(output)
	if match == nil {
		return "", fmt.Errorf("lsid names no cluster: %s", shell.Excerpt(string(output)))
	}
	return string(match[1]), nil
}

// defaultPath returns LSB_SHAREDIR/cluster/logdir/lsb.acct, by lsf.conf and lsid.
func defaultPath(ctx context.Context, cluster *shell.Shell) (string, error) {
	env, err := cluster.Variables(ctx, shell.Command{Name: "env"})
	if err != nil {
		return "", err
	}
	folder := env["LSF_ENVDIR"]
	if folder == "" {
		folder = "/etc"
	}
	conf, err := cluster.Variables(ctx, shell.Command{Name: "cat", Args: []string{path.Join(folder, "lsf.conf")}})
	if err != nil {
		return "", err
	}
	if conf["LSB_SHAREDIR"] == "" {
		return "", errors.New("lsf.conf has no LSB_SHAREDIR")
	}
	name, err := clusterName(ctx, cluster)
	return path.Join(conf["LSB_SHAREDIR"], name, "logdir", "lsb.acct"), err
}
