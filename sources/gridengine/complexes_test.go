package gridengine_test

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/sources"
	"github.com/sluice-hpc/sluice/sources/gridengine"
	"github.com/sluice-hpc/sluice/sources/input"
	"github.com/sluice-hpc/sluice/sources/scheduler"
)

const complexesFile = "../../testdata/gridengine-8.1.9/qconf-sc.txt"

func TestTheScraperAsksQconfForTheConsumables(t *testing.T) {
	m := newMaster(t)
	m.cluster.Exec = []string{"sh", "-c", `[ "$*" = "qconf -sc" ] && cat "$0"`, complexesFile}
	source, err := sources.Connect(scheduler.Target{Cluster: m.cluster})
	require.NoError(t, err)
	snapshot, err := source.Inventory(t.Context())
	require.NoError(t, err)
	per := map[string]string{}
	for _, consumable := range snapshot.Consumables.Consumables {
		per[consumable.Name] = consumable.Per
	}
	assert.Equal(t, map[string]string{"gpu": "slot", "slots": "slot"}, per)
}

func FuzzComplexes(f *testing.F) {
	text, err := os.ReadFile(complexesFile)
	require.NoError(f, err)
	f.Add(string(text))
	f.Fuzz(func(t *testing.T, text string) {
		if snapshot, err := gridengine.ReadComplexes(strings.NewReader(text), input.Options{}); err == nil {
			require.NotEmpty(t, snapshot.Consumables.Consumables)
		}
	})
}
