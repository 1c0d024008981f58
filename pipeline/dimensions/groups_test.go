package dimensions

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/pipeline/rates"
	"github.com/sluice-hpc/sluice/schemas"
)

func TestAStakeInNodesHasCoresBeforeTheFirstSnapshot(t *testing.T) {
	nodes := func(since int64, list string) *schemas.Snapshot {
		groups := []*schemas.NodeGroup{{Nodes: list, Cpus: 10}}
		return &schemas.Snapshot{Since: since, Nodes: &schemas.Nodes{Groups: groups}}
	}
	book := rates.NewBook()
	require.NoError(t, book.Apply(1, "c", &schemas.RatesEvent{
		Settings:  new("groups: [{group: physics, nodes: 'n[1-2]'}]"),
		Snapshots: []*schemas.Snapshot{nodes(100, "n[1-4]"), nodes(200, "n[2-4]")},
	}))
	assert.Equal(t, []dated[contributionRow]{
		{0, 200, contributionRow{Group: "physics", Cores: 20, Scaling: 1}},
		{200, schemas.LatestTime, contributionRow{Group: "physics", Cores: 10, Scaling: 1}},
	}, contributionRows(book.Cluster("c")))
}
