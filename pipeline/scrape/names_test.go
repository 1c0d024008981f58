package scrape_test

import (
	"log/slog"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/pipeline/scrape"
	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/schemas/site"
)

func TestAnAliasIsToldFromAnotherClustersName(t *testing.T) {
	w := newWorld(t)
	// The cases share one ledger, and a cluster that is accepted gets jobs in it.
	for _, c := range []struct{ cluster, ownName, siteFile, refusal, logged string }{
		{cluster: "beluga", ownName: "beluga", siteFile: "beluga: {}"},
		{cluster: "lab-west", ownName: "lab.west", siteFile: "lab-west: {}"},
		{cluster: "prod", ownName: "linux", siteFile: "prod: {}", logged: "known_as=linux"},
		{cluster: "test", ownName: "linux", siteFile: "prod: {}, test: {}", logged: "known_as=linux"},

		{cluster: "Cedar", ownName: "cedar", siteFile: "Cedar: {}", logged: "known_as=cedar"},
		{cluster: "Beluga", ownName: "beluga", siteFile: "Beluga: {}", refusal: "the ledger has it as beluga"},
		{cluster: "narval", ownName: "beluga", siteFile: "narval: {}", refusal: "another cluster of the ledger"},
		{cluster: "narval", ownName: "cedar", siteFile: "narval: {}, cedar: {}", refusal: "of the site file"},
		{cluster: "beluga", ownName: "graham", siteFile: "beluga: {}", refusal: `called itself "beluga" until now`},
		{cluster: "linux", ownName: "linux", siteFile: "linux: {}", refusal: "its jobs under the name prod"},
		{cluster: "narval", ownName: "graham", siteFile: "narval: {known_as: n}", refusal: `not "n"`},

		{cluster: "Cedar", ownName: "cedar", siteFile: "Cedar: {known_as: cedar}", logged: "known_as=cedar"},
		{cluster: "cedar", ownName: "cedar", siteFile: "cedar: {}", refusal: "the ledger has it as Cedar"},
		{cluster: "narval", ownName: "beluga", siteFile: "narval: {known_as: Beluga}", logged: "known_as=beluga"},
		{cluster: "narval", ownName: "narval", siteFile: "narval: {}"},
	} {
		siteFile, err := site.ReadSite(strings.NewReader("clusters: {" + c.siteFile + "}"))
		require.NoError(t, err)
		var log strings.Builder
		check := &scrape.NameCheck{
			Streams: w.streams, Cluster: c.cluster, Site: siteFile,
			Log: slog.New(slog.NewTextHandler(&log, nil)),
		}
		if err = check.Check(t.Context(), c.ownName); c.refusal != "" {
			require.ErrorIs(t, err, schemas.ErrWrongCluster, c)
			assert.ErrorContains(t, err, c.refusal)
			assert.ErrorContains(t, err, "give "+c.cluster+" `known_as: "+c.ownName+"`")
			continue
		}
		require.NoError(t, err, c)
		assert.Equal(t, c.logged == "", log.Len() == 0, c)
		assert.Contains(t, log.String(), c.logged)
		require.NoError(t, w.streams.Publisher(t.Context(), c.cluster).Scrape(&schemas.Scrape{AtMs: w.now * 1000}))
	}
}
