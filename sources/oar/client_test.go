package oar_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/schemas/site"
	"github.com/sluice-hpc/sluice/sources/oar"
)

type jobIDs []uint64

func (ids *jobIDs) Job(job *schemas.Job) error { *ids = append(*ids, job.JobId); return nil }
func (*jobIDs) Reject(*schemas.Reject) error   { return nil }

// recall asks for jobs 1 and 2 of an OAR 2 whose oarstat always gives the same answer.
func recall(t *testing.T, answer string, accounts ...string) (ids jobIDs, err error) {
	const oarstat = `if [ "$2" = -V ]; then echo 'OAR version : 2.5.9'; else echo "$0"; fi`
	client := oar.NewClient(site.Cluster{
		Settings: site.Settings{Accounts: accounts}, Access: site.Access{Exec: []string{"sh", "-c", oarstat, answer}},
	})
	err = client.Recall(t.Context(), []uint64{1, 2}, &ids)
	return ids, err
}

func TestAccountsMatchInAnyLetterCase(t *testing.T) {
	const waits = `"state": "Waiting", "submissionTime": 1700000000`
	ids, err := recall(t, `{"1": {"project": "Physics", `+waits+`}, "2": {"project": "art", `+waits+`}}`, "physics")
	require.NoError(t, err)
	require.Equal(t, jobIDs{1}, ids)
}

func TestAnAnswerWithoutEvenTheNewestJobIsAFailure(t *testing.T) {
	for _, answer := range []string{"", "{}"} {
		_, err := recall(t, answer)
		require.ErrorContains(t, err, "its query failed", answer)
	}
}
