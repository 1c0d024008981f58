package sources_test

import (
	"bytes"
	"encoding/json"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/ops/simulate"
	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sources"
)

type counter struct{ jobs int }

func (c *counter) Job(*schemas.Job) error       { c.jobs++; return nil }
func (c *counter) Reject(*schemas.Reject) error { return nil }

// repeatAfter repeats what follows the first lines of a text.
func repeatAfter(lines int, text string, times int) string {
	parts := strings.SplitAfterN(text, "\n", lines+1)
	return strings.Join(parts[:lines], "") + strings.Repeat(parts[lines], times)
}

// BenchmarkReadJobs reports the time for a job, and its ratio to that of
// splitting the same bytes into lines and words with the standard library.
func BenchmarkReadJobs(b *testing.B) {
	psv, document := sample(b, "slurm-22.05/final.psv"), sample(b, "slurm-22.05/final.json")
	var compact bytes.Buffer
	require.NoError(b, json.Compact(&compact, []byte(document)))
	for _, c := range []struct{ name, cluster, text string }{
		{"sacct-text", "lab", repeatAfter(1, psv, 500)},
		{"sacct-text-local-times", "lab", repeatAfter(1, withLocalTimes(psv, montreal), 500)},
		{"sacct-text-under-alias", "other", repeatAfter(1, psv, 500)},
		{"sacct-json", "lab", strings.Repeat(document, 100)},
		{"sacct-json-compact", "lab", strings.Repeat(compact.String(), 100)},
		{"sarc-json", "beluga", strings.Repeat(sample(b, "sarc/beluga-job.json"), 20000)},
		{"sarc-csv", "beluga", repeatAfter(1, belugaRows, 20000)},
		{"gridengine", "lab", strings.Repeat(sample(b, "gridengine-8.1.9/accounting"), 2000)},
		{"qacct", "lab", strings.Repeat(sample(b, "gridengine-8.1.9/qacct-j.txt"), 1000)},
		{"pbs", "lab", simulatedPBS(b)},
		{"oar", "lab", strings.Repeat(sample(b, "oar-2.5.9/all-f-J.json"), 1000)},
	} {
		b.Run(c.name, func(b *testing.B) {
			opts, out := options(), &counter{}
			opts.Cluster = c.cluster
			baseline := cpuTime(b)
			for line := range strings.Lines(c.text) {
				strings.FieldsFunc(line, func(r rune) bool { return r == '|' || r == ':' || r == ',' })
			}
			start := cpuTime(b)
			baseline = start - baseline
			b.ReportAllocs()
			for b.Loop() {
				require.NoError(b, sources.ReadJobs(strings.NewReader(c.text), opts, out))
			}
			spent := float64(cpuTime(b) - start)
			b.ReportMetric(spent/float64(out.jobs), "cpu-ns/job")
			b.ReportMetric(spent/float64(b.N)/float64(baseline), "x-baseline")
		})
	}
}

// simulatedPBS is ten days of a log with three records for each run.
func simulatedPBS(b *testing.B) string {
	to := time.Unix(1_750_000_000, 0)
	cluster, err := simulate.New(simulate.Config{
		Seed: 1, Name: "lab", From: to.AddDate(0, 0, -10), To: to, Jobs: 50_000,
	})
	require.NoError(b, err)
	var log strings.Builder
	_, err = cluster.WritePBS(func(_ string, text []byte) error {
		_, err := log.Write(text)
		return err
	})
	require.NoError(b, err)
	return log.String()
}

func cpuTime(b *testing.B) int64 {
	var usage syscall.Rusage
	require.NoError(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return usage.Utime.Nano() + usage.Stime.Nano()
}
