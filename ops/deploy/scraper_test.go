package deploy_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/ops/simulate"
	"github.com/sluice-hpc/sluice/ops/test/testbed"
)

// yesterdaysCluster has a day of jobs, up to the start of a date.
func yesterdaysCluster(today string) (*simulate.Cluster, error) {
	to, err := time.Parse(time.DateOnly, today)
	if err != nil {
		return nil, err
	}
	return simulate.New(simulate.Config{Seed: 1, Name: "beluga", From: to.AddDate(0, 0, -1), To: to, Jobs: 200})
}

// actAsSacct is this program's main when it is called by that name.
func actAsSacct() int {
	cluster, err := yesterdaysCluster(os.Getenv("SIMULATED_TO"))
	if err == nil {
		err = simulate.Sacct{Cluster: cluster, Now: time.Now(),
			Epoch: os.Getenv("SLURM_TIME_FORMAT") == "%s"}.Run(os.Args[1:], os.Stdout, os.Stderr)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	return 0
}

func TestScraperWorksUnderItsLogin(t *testing.T) {
	t.Parallel()
	today := time.Now().UTC().Format(time.DateOnly)
	cluster, err := yesterdaysCluster(today)
	require.NoError(t, err)
	self, err := os.Executable()
	require.NoError(t, err)
	dir := t.TempDir()
	require.NoError(t, os.Symlink(self, filepath.Join(dir, "sacct")))
	site := writeFile(t, dir, "site.yaml", fmt.Sprintf(
		"clusters: {beluga: {timezone: UTC, start: %s, slurm_conf: %s, commands: {sacct: %s/sacct, sacctmgr: 'false', "+
			"sprio: 'false'}}}",
		cluster.From.Format(time.DateOnly), writeFile(t, dir, "slurm.conf", cluster.SlurmConf(cluster.Eras[0])), dir))

	urls := shippedNATS(t)
	cli := with(testbed.NewColdCLI(t), "SIMULATED_TO="+today)
	service := with(cli, natsAt(urls["sluice"]), clickHouseAt(testbed.ClickHouse(t)))
	service.Must("replay")
	for range 2 { // the second goes on from the checkpoints of the first
		with(cli, natsAt(urls["beluga"])).Must("scrape", "--once", "--config", site)
	}
	service.Must("replay")
	assert.Equal(t, "200", value(service, "SELECT count() FROM jobs"))
	assert.Equal(t, "1", value(service, "SELECT count() FROM snapshots"))

	stranger := with(cli, natsAt(urls["narval"])).Run("import", "--cluster", "beluga", "--timezone", "UTC",
		oneRun(t, 1))
	assertFails(t, stranger, "Permissions Violation")
	assert.NotContains(t, stranger.Stderr, "s3cret")
}
