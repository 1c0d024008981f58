package slurm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/schemas/site"
	"github.com/sluice-hpc/sluice/sources/shell"
)

// clustersVariable makes scontrol and sprio answer for another cluster, while sacct and sacctmgr ignore it.
const clustersVariable = "SLURM_CLUSTERS"

// newShell returns a shell whose commands inherit none of the variables that change what Slurm's commands show.
func newShell(access site.Access) *shell.Shell {
	return shell.New(access, clustersVariable, "SLURM_TIME_FORMAT", "SACCT_", "SCONTROL_", "SPRIO_")
}

// A cluster's name comes from two places, which need not agree.
const (
	// bySacct is the name in the records of jobs.
	bySacct = iota
	// byController is the name that comes with the rates, from scontrol or slurm.conf.
	byController
)

// identity tracks which cluster is answering. It is safe for concurrent use.
type identity struct {
	// accept is the target's CheckName, and may be nil.
	accept func(ctx context.Context, ownName string) error

	mutex sync.Mutex
	// names holds the latest name from each place, in lower case; "" before the first.
	names [2]string
}

// observe notes the name that an answer bears, if any, and returns an error if that answer must not be used.
func (i *identity) observe(ctx context.Context, by int, name string) error {
	i.mutex.Lock()
	i.names[by] = cmp.Or(strings.ToLower(name), i.names[by])
	i.mutex.Unlock()
	_, err := i.check(ctx)
	return err
}

// check returns the cluster's own name, or "" if it has given none, with an error if that is the wrong cluster.
func (i *identity) check(ctx context.Context) (string, error) {
	i.mutex.Lock()
	ofJobs, ofRates := i.names[bySacct], i.names[byController]
	i.mutex.Unlock()
	if ofJobs != "" && ofRates != "" && ofJobs != ofRates {
		return "", fmt.Errorf("%w: sacct gives the jobs of %.64q, but the configuration is that of %.64q; "+
			"unset %s where the commands run, or correct `commands` or `slurm_conf`",
			schemas.ErrWrongCluster, ofJobs, ofRates, clustersVariable)
	}
	name := cmp.Or(ofJobs, ofRates)
	if name == "" || i.accept == nil {
		return name, nil
	}
	return name, i.accept(ctx, name)
}

// clusterName asks scontrol what the cluster calls itself. It refuses an environment in which a user who ran
// scontrol would see another cluster, since that user may mean the other one.
func (c *controller) clusterName(ctx context.Context) (string, error) {
	config, err := c.ask(ctx, hasClusterName, showConfig)
	if err != nil {
		return "", err
	}
	var own string
	shown := clusterNameIn(string(config))
	if c.target.IsRemote() {
		// A key that cannot run env leaves this to the comparison with the records of jobs.
		command := showConfig
		command.Unset = clustersVariable
		config, _ = c.shell.Output(ctx, command)
		own = cmp.Or(clusterNameIn(string(config)), shown)
	} else {
		own, shown = shown, cmp.Or(os.Getenv(clustersVariable), shown)
	}
	if !strings.EqualFold(own, shown) {
		return "", fmt.Errorf("%w: %s is set, so scontrol answers for %.64q while sacct gives the jobs of %.64q; "+
			"unset it, and reach another cluster with `ssh` in the site file",
			schemas.ErrWrongCluster, clustersVariable, shown, own)
	}
	return own, nil
}

// verifyTimeout keeps a controller that is down from holding back the jobs, which come from the database.
const verifyTimeout = 10 * time.Second

// Verify checks the cluster's name, if scontrol or slurm.conf tells it.
func (c *controller) Verify(ctx context.Context) error {
	asking, cancel := context.WithTimeout(ctx, verifyTimeout)
	defer cancel()
	var name string
	var err error
	if c.target.SlurmConf != "" {
		_, name, err = c.ratesFromConf(asking)
	} else {
		name, err = c.clusterName(asking)
	}
	if errors.Is(err, schemas.ErrWrongCluster) {
		return err
	}
	return c.identity.observe(ctx, byController, name)
}
