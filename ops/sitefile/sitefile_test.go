package sitefile_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/ops/sitefile"
	"github.com/sluice-hpc/sluice/ops/test/testbed"
	"github.com/sluice-hpc/sluice/ops/test/testbed/fixture"
	"github.com/sluice-hpc/sluice/schemas/site"
	"github.com/sluice-hpc/sluice/sources"
)

func TestMain(m *testing.M) { testbed.Main(m) }

func writeFile(t *testing.T, path, text string) string {
	t.Helper()
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(t, os.WriteFile(path, []byte(text), 0o700))
	return path
}

func readSite(t *testing.T, text string) *site.Site {
	t.Helper()
	siteFile, err := site.ReadSite(strings.NewReader(text))
	require.NoError(t, err, text)
	return siteFile
}

var suggestion = regexp.MustCompile(`(?m)^( *)# (- \{|\w+: [^ ]+ +#|prometheus:)`)

func TestDraftGuessesNothingAndEachSuggestionIsValid(t *testing.T) {
	cluster, err := sources.DiscoverInFile(writeFile(t, filepath.Join(t.TempDir(), "slurm.conf"),
		"\uFEFFclustername=Lab.West\r\n"+
			"NodeName=v[1-2] Gres=gpu:v100:4\r\nNodeName=v3 CPUs=8 Gres=gpu:v100:2\r\nNodeName=l1 Gres=gpu:l40s:4\r\n"+
			"NodeName=u[1-2] Gres=gpu:2\r\nNodeName=m1 Gres=gpu:1g.5gb:7\r\nNodeName=x1 Gres=gpu:big:1\r\n"))
	require.NoError(t, err)
	draft, err := sitefile.FromCluster(cluster.Name, cluster)
	require.NoError(t, err)
	assert.Equal(t, map[string]site.Cluster{"lab-west": {}}, readSite(t, draft.Text).Clusters)
	assert.Equal(t, []string{"those with no type", "1g.5gb", "big", "v100"}, draft.WithoutValue)
	assert.Contains(t, draft.Text, "v100: 10 GPUs on v[1-3].")
	assert.Contains(t, draft.Text, "l40s: 4 GPUs on l1. They are L40S")

	filled := readSite(t, suggestion.ReplaceAllString(draft.Text, "$1$2")).Clusters["lab-west"]
	assert.Contains(t, filled.GPUs, site.GPUMapping{Type: "v100", Model: "V100-SXM2-32GB"})
	assert.Contains(t, filled.GPUs, site.GPUMapping{Nodes: "u[1-2]", Model: "MODEL"})
	assert.NotEmpty(t, filled.SSH)
	assert.NotEmpty(t, filled.Prometheus.URL)
}

func TestADraftFromSARCHasSARCsScale(t *testing.T) {
	config := "clusters:\n  mila:\n    timezone: UTC\n"
	draft, err := sitefile.FromSARC(writeFile(t, filepath.Join(t.TempDir(), "sarc.yaml"), config))
	require.NoError(t, err)
	assert.Equal(t, "iguane-1.0-2025-08", readSite(t, draft.Text).RGU.Scale)
}

func TestInitAsksTheLocalSlurmAndReplacesNothing(t *testing.T) {
	t.Parallel()
	cli := testbed.NewCLI(t)
	dir := t.TempDir()
	siteFile := filepath.Join(dir, "site.yaml")
	cli.Env = append(cli.Env, "PATH="+dir, "TZ=America/Montreal")
	assert.Contains(t, cli.Run("init", siteFile).Stderr, "give --slurm-conf FILE")

	writeFile(t, filepath.Join(dir, "scontrol"), "#!/bin/sh\nPATH=/usr/bin:/bin\n"+
		"cd '"+fixture.Testdata(t, "slurm-22.05")+"'\n"+
		`case "$*" in *config) cat scontrol-show-config.txt;; *node) cat scontrol-o-show-node.txt;; esac`)
	result := cli.Run("init", siteFile)
	require.Zero(t, result.Code, result.Stderr)
	assert.Regexp(t, `no RGU value.*v100`, result.Stderr)
	assert.Contains(t, cli.Must("apply", siteFile), "+timezone: America/Montreal")

	assert.Equal(t, "lab", readSite(t, cli.Must("init", "--cluster", "Prod", "-")).Clusters["Prod"].KnownAs)

	writeFile(t, siteFile, "mine")
	assert.Contains(t, cli.Run("init", siteFile).Stderr, "exists already")
	kept, err := os.ReadFile(siteFile)
	require.NoError(t, err)
	assert.Equal(t, "mine", string(kept))
}
