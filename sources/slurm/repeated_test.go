package slurm

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/schemas/site"
)

// Montreal's clocks went back at 1762063200. Each job was submitted at 01:10. Jobs 1 and 5 were eligible before the
// change, job 3 was held until after it, and job 9 came after it.
const sacctInAutumn = `for option; do case $option in
--helpformat) echo JobID JobIDRaw Submit State Eligible Start End AllocTRES; exit;;
--verbose) exit;;
--delimiter=*) d=${option#*=};;
--endtime=*) to=${option#*=uts};;
esac; done
row() { for cell; do printf '%s%s' "$cell" $d; done; echo; }
job() { row $1 $1 2025-11-02T01:10:00 COMPLETED 2025-11-02T$2 2025-11-02T04:00:00 2025-11-02T05:00:00 cpu=1; }
row JobID JobIDRaw Submit State Eligible Start End AllocTRES
job 1 01:10:00; job 5 01:10:00
[ $to -le 1762063201 ] || { job 3 03:00:00; job 9 01:10:00; }`

func TestOnlyASubmitTimeThatSacctCannotProveStaysAGuess(t *testing.T) {
	dir := t.TempDir()
	sacct, err := NewSacct(site.Cluster{
		Settings: site.Settings{Timezone: "America/Montreal"},
		Access: site.Access{
			Exec:     []string{writeScript(t, dir, "without-env", `[ "$1" != env ] && exec "$@"`)},
			Commands: map[string]string{"sacct": writeScript(t, dir, "sacct", sacctInAutumn)},
		},
	})
	require.NoError(t, err)
	const change, early, late = 1762063200, 1762063200 - 3000, 1762063200 + 600
	got := map[uint64][2]int64{}
	note := visitor(func(job *schemas.Job) { got[job.JobId] = [2]int64{job.Submit, int64(job.RepeatedSeconds)} })
	require.NoError(t, sacct.Window(t.Context(), time.Unix(change, 0), time.Unix(change+86400, 0), note))
	assert.Equal(t, map[uint64][2]int64{1: {early, 0}, 5: {early, 0}, 3: {early, 3600}, 9: {late, 0}}, got)
}
