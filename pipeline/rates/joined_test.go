package rates_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/pipeline/rates"
	"github.com/sluice-hpc/sluice/schemas"
)

// Since a snapshot tells of nodes before its own date, the re-pricing must reach every run whose nodes it changes.
func TestRepricingReachesEveryJoinedNode(t *testing.T) {
	const step, steps = 8 * 3600, 24
	random, spared := rand.New(rand.NewPCG(7, 8)), 0
	sizes := func(book *rates.Book, at int64) (cpus []uint32) {
		for node := range 3 {
			cpus = append(cpus, book.Cluster("c").At(at).Census(fmt.Sprint("n", node))[0].Group.GetCpus())
		}
		return cpus
	}
	for range 200 {
		book, since := rates.NewBook(), int64(0)
		for revision := uint64(1); revision <= 6; revision++ {
			since += step * (1 + random.Int64N(4))
			snapshot := &schemas.Snapshot{Since: since, Origin: schemas.Origin_ORIGIN_SCRAPE, Nodes: new(schemas.Nodes)}
			event := &schemas.RatesEvent{Snapshots: []*schemas.Snapshot{snapshot}}
			switch random.IntN(6) {
			case 0:
				snapshot.Origin = schemas.Origin_ORIGIN_FILE
			case 1:
				snapshot.Origin, snapshot.Since = schemas.Origin_ORIGIN_FILE, step*random.Int64N(steps)
			case 2:
				event.RemoveSince = []int64{step * random.Int64N(steps)}
			}
			for node := range 3 {
				if random.IntN(2) == 0 {
					group := &schemas.NodeGroup{Nodes: fmt.Sprint("n", node), Cpus: uint32(revision)}
					snapshot.Nodes.Groups = append(snapshot.Nodes.Groups, group)
				}
			}
			before := book.Clone()
			require.NoError(t, book.Apply(revision, "c", event))
			for at := int64(0); at < book.ReachSince(revision-1).From("c"); at += step {
				require.Equal(t, sizes(before, at), sizes(book, at))
				spared++
			}
		}
	}
	assert.Greater(t, spared, 2000, "a change must not simply re-price everything")
}
