package report_test

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/ops/test/testbed"
	"github.com/sluice-hpc/sluice/pipeline/dimensions"
	"github.com/sluice-hpc/sluice/pipeline/rates"
	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sinks/clickhouse"
	"github.com/sluice-hpc/sluice/sinks/query"
	"github.com/sluice-hpc/sluice/sinks/report"
	"github.com/sluice-hpc/sluice/sinks/table"
)

func TestMain(m *testing.M) { testbed.Main(m) }

const (
	hour = 3600
	day  = 24 * hour
)

var administrator = report.Viewer{Everything: true}

// site is a ledger that a test fills with rows and rates of its own making.
type site struct {
	t      *testing.T
	ledger *clickhouse.Ledger
	reader *report.Reader
	book   *rates.Book
	viewer report.Viewer
}

func newSite(t *testing.T) *site {
	// Mixed types in an `if` must fail here, rather than turn into a slow Variant.
	return siteAt(t, clickhouse.Config{
		URL: withSettings(t, testbed.EmptyDatabase(t),
			"use_variant_as_common_type=0", "session_timezone=Asia/Kathmandu"),
	})
}

func withSettings(t *testing.T, address string, settings ...string) string {
	parsed, err := url.Parse(address)
	require.NoError(t, err)
	parsed.RawQuery = strings.Trim(parsed.RawQuery+"&"+strings.Join(settings, "&"), "&")
	return parsed.String()
}

func siteAt(t *testing.T, config clickhouse.Config) *site {
	ledger, err := clickhouse.Open(config)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, ledger.Close()) })
	require.NoError(t, ledger.Migrate(t.Context()))
	return &site{t, ledger, report.New(ledger.Conn()), rates.NewBook(), administrator}
}

func (s *site) as(viewer report.Viewer) *site {
	scoped := *s
	scoped.viewer = viewer
	return &scoped
}

// in returns the site for use in a subtest.
func (s *site) in(t *testing.T) *site {
	inner := *s
	inner.t = t
	return &inner
}

func (s *site) publish(cluster string, event *schemas.RatesEvent) {
	require.NoError(s.t, s.book.Apply(s.book.Revision+1, cluster, event))
	s.saveLookups()
}

func (s *site) configure(cluster, yaml string, snapshots ...*schemas.Snapshot) {
	s.publish(cluster, &schemas.RatesEvent{Settings: &yaml, Snapshots: snapshots})
}

func (s *site) publishSite(event *schemas.SiteEvent) {
	require.NoError(s.t, s.book.ApplySite(s.book.Revision+1, event))
	s.saveLookups()
}

func (s *site) saveLookups() {
	lookups, err := dimensions.Since(s.book, s.book.Revision-1)
	require.NoError(s.t, err)
	require.NoError(s.t, s.ledger.SaveProgress(s.t.Context(), schemas.Repricing{Step: s.book.Revision}, lookups))
}

// run is a row of the ledger, with what monitoring saw of it.
type run struct {
	schemas.Run
	cluster     string
	utilization *float64
}

// ranFor returns an ended run of one GPU worth 2 RGUs.
func ranFor(id uint64, start, seconds int64) *run {
	return &run{cluster: "a", Run: schemas.Run{
		Job: &schemas.Job{
			Format: schemas.Format_FORMAT_SLURM_TEXT, JobId: id, Submit: start, Eligible: start, End: start + seconds,
			State: "COMPLETED", User: "ada", Account: "lab", Partition: "gpu", Qos: "normal",
		},
		Start: start, Until: start + seconds, Reach: start + seconds,
		Figures: &schemas.Figures{
			CPUs: new(uint32(4)), NodeCount: new(uint32(1)), MemMiB: new(uint64(1024)), Billing: new(uint64(100)),
			GPUs: new(1.),
			RGU:  new(2.), BilledGPUs: new(1.), BilledRGU: new(2.), GPUModel: "V100", Scaling: 1,
		},
	}}
}

func stampOf(cluster string) *schemas.Provenance {
	return &schemas.Provenance{Envelope: schemas.Envelope{Cluster: cluster}}
}

// cover says that a cluster's files prove a stretch of time.
func (s *site) cover(cluster string, since, until int64) {
	require.NoError(s.t, s.ledger.Write(s.t.Context(), func(rows schemas.RowWriter) error {
		rows.FileSpan(stampOf(cluster), since, until)
		return nil
	}))
}

// write stores the runs in one insert.
func (s *site) write(runs ...*run) {
	require.NoError(s.t, s.ledger.Write(s.t.Context(), func(rows schemas.RowWriter) error {
		for _, r := range runs {
			from := stampOf(r.cluster)
			r.Key = r.Job.Key()
			rows.Run(from, &r.Run)
			if r.utilization != nil {
				rows.Rest(from, &schemas.Batch{Measurements: []*schemas.Measurement{{
					Submit: r.Key.Submit, KeyId: r.Key.ID, KeyTask: r.Key.Task,
					GpuUtilization: &schemas.Statistic{Mean: *r.utilization},
				}}})
			}
		}
		return nil
	}))
}

func (s *site) writeRest(cluster string, batch *schemas.Batch) {
	require.NoError(s.t, s.ledger.Write(s.t.Context(), func(rows schemas.RowWriter) error {
		rows.Rest(stampOf(cluster), batch)
		return nil
	}))
}

// parameters reads name=value pairs.
func parameters(pairs ...string) url.Values {
	values := url.Values{}
	for _, pair := range pairs {
		name, value, _ := strings.Cut(pair, "=")
		values.Add(name, value)
	}
	return values
}

func (s *site) prepare(asked *report.Report, pairs ...string) (*report.Question, error) {
	return s.reader.Prepare(s.t.Context(), asked, parameters(pairs...), s.viewer)
}

func (s *site) ask(asked *report.Report, pairs ...string) []row {
	s.t.Helper()
	question, err := s.prepare(asked, pairs...)
	require.NoError(s.t, err)
	return s.rows(question.Query)
}

func (s *site) sql(format string, args ...any) []row {
	s.t.Helper()
	return s.rows(query.Query{SQL: fmt.Sprintf(format, args...)})
}

func (s *site) rows(asked query.Query) []row {
	s.t.Helper()
	result, err := s.reader.Table(s.t.Context(), asked)
	require.NoError(s.t, err, asked.String())
	return s.read(result)
}

func (s *site) read(result *table.Table) []row {
	s.t.Helper()
	var rows []row
	for cells, err := range result.Rows {
		require.NoError(s.t, err)
		r := row{}
		for i, cell := range cells {
			if r[result.Columns[i]] = cell.Text; cell.Kind == table.KindNull {
				r[result.Columns[i]] = null
			}
		}
		rows = append(rows, r)
	}
	return rows
}

// row is a result's cells by column.
type row map[string]string

const null = "NULL"

// unknown stands for NULL among numbers.
var unknown = math.NaN()

func (r row) number(column string) float64 {
	x, known := table.Cell{Kind: table.KindNumber, Text: r[column]}.Float()
	if !known {
		return unknown
	}
	return x
}

func (r row) key(columns ...string) string {
	var parts []string
	for _, column := range columns {
		parts = append(parts, r[column])
	}
	return strings.Join(parts, "|")
}

func keysOf(rows []row, columns ...string) []string {
	keys := []string{}
	for _, r := range rows {
		keys = append(keys, r.key(columns...))
	}
	return keys
}

// figures are the numbers expected in a row, and sheet those of each row by its key.
type (
	figures map[string]float64
	sheet   map[string]figures
)

func (s sheet) row(key ...string) figures {
	joined := strings.Join(key, "|")
	if s[joined] == nil {
		s[joined] = figures{}
	}
	return s[joined]
}

// unknownIfLacking is the rule that a total of nothing but unknowns is no 0.
func (s sheet) unknownIfLacking(column string, lacking ...string) {
	for _, f := range s {
		if f[column] == 0 && slices.ContainsFunc(lacking, func(name string) bool { return f[name] > 0 }) {
			f[column] = unknown
		}
	}
}

// requireSheet wants the same rows, and in them the same figures. One that a
// row lacks but another has counts as 0.
func requireSheet(t *testing.T, want sheet, got []row, keys ...string) {
	t.Helper()
	require.Equal(t, slices.Sorted(maps.Keys(want)), slices.Sorted(slices.Values(keysOf(got, keys...))))
	columns := figures{}
	for _, f := range want {
		maps.Copy(columns, f)
	}
	for _, r := range got {
		for column := range columns {
			requireFigure(t, want[r.key(keys...)][column], r, column)
		}
	}
}

func requireFigure(t *testing.T, want float64, r row, column string) {
	t.Helper()
	require.Contains(t, r, column)
	if math.IsNaN(want) {
		require.Equal(t, null, r[column], "%s in %v", column, r)
	} else {
		require.InDelta(t, want, r.number(column), 1e-9*math.Abs(want), "%s in %v", column, r)
	}
}

func unix(text string) int64 {
	t, err := schemas.Date(text).In(time.UTC)
	if err != nil {
		panic(err)
	}
	return t.Unix()
}

func stamp(t int64, zone *time.Location) string {
	return time.Unix(t, 0).In(cmp.Or(zone, time.UTC)).Format(time.RFC3339)
}

func orZero[T uint32 | uint64 | float64](x *T) float64 {
	if x == nil {
		return 0
	}
	return float64(*x)
}

func one(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}
