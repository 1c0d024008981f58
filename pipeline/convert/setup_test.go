package convert_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/pipeline/convert"
	"github.com/sluice-hpc/sluice/pipeline/rates"
	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sources"
	"github.com/sluice-hpc/sluice/sources/input"
)

// Snapshots hold from march, and jobs start at june, unless a test says otherwise.
const (
	february = 1706745600
	march    = 1709251200
	june     = 1717200000
)

// testSite builds the rates of cluster c.
type testSite struct {
	t    testing.TB
	book *rates.Book
}

func newSite(t testing.TB) *testSite { return &testSite{t, rates.NewBook()} }

func (s *testSite) apply(event *schemas.RatesEvent) *testSite {
	require.NoError(s.t, s.book.Apply(s.book.Revision+1, "c", event))
	return s
}

func (s *testSite) settings(yaml string) *testSite {
	if yaml == "" {
		return s
	}
	return s.apply(&schemas.RatesEvent{Settings: &yaml})
}

// snapshot adds a file of any format that `rates add` takes.
func (s *testSite) snapshot(since int64, text string) *testSite {
	if text == "" {
		return s
	}
	path := filepath.Join(s.t.TempDir(), "rates")
	require.NoError(s.t, os.WriteFile(path, []byte(text), 0o600))
	snapshots, err := sources.ReadRates([]string{path}, nil, input.Options{Cluster: "c"})
	require.NoError(s.t, err)
	snapshots[0].Since = since
	return s.apply(&schemas.RatesEvent{Snapshots: snapshots})
}

func (s *testSite) convert(job *schemas.Job) schemas.Run {
	require.NoError(s.t, job.Validate())
	return convert.New(s.book).Run("c", job)
}

// hourLong returns a run of one hour in partition p.
func hourLong(start int64, nodes, allocated string) *schemas.Job {
	return &schemas.Job{
		Format: schemas.Format_FORMAT_SLURM_TEXT, JobId: 1, State: "COMPLETED", Partition: "p", Nodes: nodes,
		Allocated: allocated,
		Submit:    start, Start: start, End: start + 3600, Elapsed: 3600,
	}
}

// unknown stands for NULL among expected figures.
const unknown = -1

func orUnknown[T uint32 | uint64 | float64](figure *T) float64 {
	if figure == nil {
		return unknown
	}
	return float64(*figure)
}

func codes(notes schemas.Notes) (codes []string) {
	for _, code := range notes.Codes() {
		codes = append(codes, code.Code)
	}
	return codes
}
