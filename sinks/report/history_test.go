package report_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/ops/test/testbed"
	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sinks/report"
)

func TestHistoryListsEachChange(t *testing.T) {
	t.Parallel()
	cli := testbed.NewCLI(t)
	cli.Must("import", "--cluster", "lab", writeFile(t, "jobs.txt",
		"JobID|User|State|Submit|Start|End|AllocTRES\n1|ada|COMPLETED|1700000000|1700000000|1700003600|cpu=1\n"))
	cli.Must("people", "load", writeFile(t, "people.csv", "login,person\nada,Ada\n"))
	assert.Equal(t, []string{"lab|2023-11-14T22:13:20Z|2023-11-14T23:13:20Z"},
		keysOf(printed(t, cli, "coverage"), "cluster", "since", "until"))

	imported := printed(t, cli, "history", "--cluster", "lab")
	require.Len(t, imported, 1)
	assert.Contains(t, imported[0]["source"], "jobs.txt")
	assert.NotEmpty(t, imported[0]["login"])
	cli.Must("undo", imported[0]["change"])
	assert.Equal(t, []string{"import|true", "people load|false", "undo|false"},
		keysOf(printed(t, cli, "history"), "kind", "undone"))
	assert.Empty(t, printed(t, cli, "coverage"), "an import that is undone proves nothing")
}

func TestARejectIsListedOnceUntilItsRunIsStored(t *testing.T) {
	t.Parallel()
	s, sequence := newSite(t), uint64(0)
	importAs := func(change uint64, id uint64, rejects ...*schemas.Reject) []string {
		sequence++
		message := &schemas.Provenance{Envelope: schemas.Envelope{Cluster: "a", Sequence: sequence, Change: change}}
		require.NoError(t, s.ledger.Write(t.Context(), func(rows schemas.RowWriter) error {
			r := ranFor(id, unix("2025-01-01"), hour)
			r.Key = r.Job.Key()
			rows.Run(message, &r.Run)
			rows.Rest(message, &schemas.Batch{Rejects: rejects})
			return nil
		}))
		return keysOf(s.ask(report.Rejects), "line")
	}
	named := &schemas.Reject{Source: "jobs.txt", Line: 2, Reason: "bad time", KeyId: 7, KeyTask: schemas.NoTask}
	nameless := &schemas.Reject{Source: "jobs.txt", Line: 3, Reason: "no id", NeighborId: 1}
	assert.Equal(t, []string{"2", "3"}, importAs(1, 5, named, nameless))
	assert.Equal(t, []string{"2", "3"}, importAs(1, 1), "the neighbour, later in the same import")
	assert.Equal(t, []string{"2", "3"}, importAs(2, 1, named, nameless), "the same file again")
	assert.Equal(t, []string{"2", "3"}, importAs(3, 8), "another run")
	assert.Equal(t, []string{"3"}, importAs(4, 7), "the run itself")
	assert.Empty(t, importAs(5, 1), "the neighbour, without the fault")
}
