package service_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/ops/test/testbed"
)

// These play the commands of beluga's login node. As in Slurm, only scontrol obeys SLURM_CLUSTERS.
var loginNode = map[string]string{
	"sacct": `for option; do case $option in
--helpformat) echo JobID JobIDRaw Cluster Submit State Start End ElapsedRaw AllocTRES; exit;;
--delimiter=*) d=${option#*=};;
esac; done
row() { for cell; do printf '%s%s' "$cell" $d; done; echo; }
row JobID JobIDRaw Cluster Submit State Start End ElapsedRaw AllocTRES
[ -n "$IDLE" ] || row 7 7 beluga 1700000000 COMPLETED 1700000000 1700000009 9 cpu=1`,
	"scontrol": `name=${SLURM_CLUSTERS:-beluga}
case "$*" in
*config) echo "ClusterName = $name";;
*partition) echo "PartitionName=of-$name$SCONTROL_FEDERATION TRESBillingWeights=GRES/gpu=1";;
esac`,
	"sacctmgr": "exit 1",
	"sprio":    "exit 1",
	// These stand for logins whose profile sets the variable. The second cannot run env.
	"login":      `SLURM_CLUSTERS=narval exec "$@"`,
	"restricted": `[ "$1" != env ] || shift 3; case $1 in sacct | scontrol) SLURM_CLUSTERS=narval exec "$@";; esac`,
}

type node struct {
	*testbed.CLI
	t      *testing.T
	folder string
}

func TestMain(m *testing.M) { testbed.Main(m) }

func newNode(t *testing.T, env ...string) node {
	n := node{testbed.NewCLI(t), t, t.TempDir()}
	for name, script := range loginNode {
		require.NoError(t, os.WriteFile(filepath.Join(n.folder, name), []byte("#!/bin/sh\n"+script+"\n"), 0o700))
	}
	n.Env = append(append(n.Env, "PATH="+n.folder+":"+os.Getenv("PATH")), env...)
	return n
}

// config writes a site file, and returns the option that names it.
func (n node) config(clusters string) string {
	path := filepath.Join(n.folder, "site.yaml")
	require.NoError(n.t, os.WriteFile(path, []byte("clusters: {"+clusters+"}"), 0o600))
	return "--config=" + path
}

func (n node) refuses(cause string, args ...string) {
	n.t.Helper()
	result := n.Run(args...)
	assert.Equal(n.t, 1, result.Code, result.Stderr)
	assert.Contains(n.t, result.Stderr, cause)
}

// booked returns the clusters that have jobs, rates or scrapes.
func (n node) booked() string {
	return n.Must("sql", "--output", "csv", `SELECT DISTINCT cluster FROM (SELECT cluster FROM jobs
		UNION ALL SELECT cluster FROM snapshots UNION ALL SELECT cluster FROM scrape_marks) ORDER BY cluster`)
}

func TestTheLocalClusterIsNotBookedUnderAnothersName(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	n.refuses("as its known_as says", "run", "--http-addr=127.0.0.1:0", n.config("prod: {known_as: cedar}"))
	n.refuses("another cluster of the site file",
		"scrape", "--once", "--cluster=narval", n.config("narval: {}, beluga: {exec: [env]}"))
	n.refuses("keep one", "scrape", "--once", n.config("beluga: {}, prod: {known_as: beluga}"))
	assert.Equal(t, "cluster\n", n.booked())

	alias := n.Run("scrape", "--once", n.config("prod: {}"))
	require.Zero(t, alias.Code, alias.Stderr)
	assert.Contains(t, alias.Stderr, "taken as an alias")
	n.refuses("already has its jobs under the name prod", "scrape", "--once")
	assert.Equal(t, "cluster\nprod\n", n.booked())
}

func TestANameInAnotherLetterCaseIsAnAlias(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	for range 2 {
		result := n.Run("scrape", "--once", n.config("Beluga: {}"))
		require.Zero(t, result.Code, result.Stderr)
		assert.Contains(t, result.Stderr, "taken as an alias")
	}
	assert.Equal(t, "cluster\nBeluga\n", n.booked())
}

func TestSlurmClustersMisfilesNothing(t *testing.T) {
	t.Parallel()
	const cause = "SLURM_CLUSTERS"
	n := newNode(t, cause+"=narval", "SCONTROL_FEDERATION=1")
	n.refuses(cause, "init", "-")
	n.refuses(cause, "run", "--http-addr=127.0.0.1:0")
	for _, clusters := range []string{
		"narval: {}", "beluga: {}", "beluga: {}, narval: {}", "beluga: {exec: [login]}", "narval: {exec: [login]}",
		"narval: {exec: [restricted]}", "beluga: {exec: [restricted]}",
	} {
		n.refuses(cause, "scrape", "--once", n.config(clusters))
	}
	n.Env = append(n.Env, "IDLE=1")
	n.refuses(cause, "scrape", "--once", n.config("beluga: {exec: [login]}"))
	assert.Equal(t, "cluster\n", n.booked())

	n.Env = append(n.Env, "IDLE=", cause+"=beluga")
	n.Must("scrape", "--once")
	assert.Equal(t, "cluster\nbeluga\n", n.booked())
	assert.Equal(t, "partition\nof-beluga\n", n.Must("sql", "--output", "csv", "SELECT partition FROM gpu_billing"))
}
