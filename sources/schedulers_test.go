package sources

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/schemas/site"
	"github.com/sluice-hpc/sluice/sources/scheduler"
)

func TestEachDescriptorIsCompleteAndDistinct(t *testing.T) {
	taken := map[string]bool{}
	take := func(kind string, names ...string) {
		for _, name := range names {
			assert.False(t, taken[kind+name], "two descriptors have the %s %q", kind, name)
			taken[kind+name] = true
		}
	}
	for _, descriptor := range descriptors {
		take("title", descriptor.Title)
		for _, format := range descriptor.Jobs {
			take("JSON key", format.OwnKeys...)
			take("opening key", format.OpeningKeys...)
			assert.True(t, format.HasLine != nil || len(format.OwnKeys) > 0, "%s: never recognised", descriptor.Title)
		}
		if descriptor.Name == "" {
			continue
		}
		take("name", descriptor.Name)
		assert.Equal(t, descriptor.LocalName == nil, descriptor.LocalNodes == nil, descriptor.Name)
		cluster := site.Cluster{Settings: site.Settings{Scheduler: descriptor.Name}}
		assert.True(t, IsLocal(cluster), descriptor.Name)
		source, err := Connect(scheduler.Target{Name: "c", Cluster: cluster})
		require.NoError(t, err)
		assert.NotEqual(t, source.Window == nil, source.Follow == nil, "%s: give Window or Follow", descriptor.Name)
	}
}

func TestASiteFileNamesAKnownScheduler(t *testing.T) {
	_, err := ReadSite(strings.NewReader("clusters: {a: {}, b: {scheduler: OAR}}"))
	require.NoError(t, err)
	_, err = ReadSite(strings.NewReader("clusters: {a: {scheduler: sarc, timezone: Mars}}"))
	require.ErrorContains(t, err, `clusters.a: scheduler: "sarc" is none of slurm, gridengine, pbs, lsf, oar`)
	require.ErrorContains(t, err, "unknown time zone")
}
