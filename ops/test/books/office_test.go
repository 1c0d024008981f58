package books

import (
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/ops/test/testbed"
	"github.com/sluice-hpc/sluice/pipeline/rates"
	"github.com/sluice-hpc/sluice/pipeline/settings"
	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/schemas/site"
	"github.com/sluice-hpc/sluice/sinks/clickhouse"
	"github.com/sluice-hpc/sluice/sinks/invoice/closing"
	"github.com/sluice-hpc/sluice/sinks/report"
	"github.com/sluice-hpc/sluice/sinks/web/view"
)

func TestMain(m *testing.M) { testbed.Main(m) }

// office keeps a site's books in the test's own process.
type office struct {
	*testbed.Pipeline
	t        *testing.T
	database clickhouse.Config
	books    closing.Books
}

func newOffice(t *testing.T) office {
	database := clickhouse.Config{URL: testbed.EmptyDatabase(t)}
	p := testbed.OpenPipeline(t, testbed.NATS(t), database)
	require.NoError(t, p.Worker().Prepare(t.Context()))
	return office{p, t, database, closing.Books{
		Reader:  report.New(p.Ledger.Conn()),
		Journal: settings.Journal{Streams: p.Streams, Book: settings.Follow(p.Streams).Current},
	}}
}

// month counts from January 2025, which is 0.
func month(n int) time.Time {
	return time.Date(2025, time.January+time.Month(n), 1, 0, 0, 0, 0, time.UTC)
}

func (o office) book() *rates.Book {
	book, err := o.books.Journal.Current(o.t.Context())
	require.NoError(o.t, err)
	return book
}

func (o office) publish(change settings.Change, err error) {
	require.NoError(o.t, err)
	_, err = change.Publish(o.t.Context(), o.Streams)
	require.NoError(o.t, err)
}

// applying returns the change that applies a site file.
func (o office) applying(text string) (settings.Change, error) {
	file, err := site.ReadSite(strings.NewReader(text))
	require.NoError(o.t, err)
	change, _, err := settings.Apply(o.book(), file, "site.yaml")
	return change, err
}

func (o office) setPeople(rows ...*schemas.Membership) {
	events := []settings.Event{{Site: &schemas.SiteEvent{People: &schemas.People{Memberships: rows}}}}
	o.publish(settings.Change{Kind: schemas.KindPeopleLoad, Events: events}, nil)
}

var administrator = report.Viewer{Everything: true}

func (o office) ask(asked *report.Report, values url.Values) []view.Row {
	answer, err := view.Ask(o.t.Context(), o.books.Reader, asked, values, administrator)
	require.NoError(o.t, err)
	return answer.Rows
}

func (o office) diff(request closing.DiffRequest) []view.Row {
	changes, _, err := o.books.Diff(o.t.Context(), request)
	require.NoError(o.t, err)
	data, err := view.Read(changes)
	require.NoError(o.t, err)
	return data.Rows
}

// spell joins some columns of each row with commas.
func spell(rows []view.Row, columns ...string) (lines []string) {
	for _, row := range rows {
		var cells []string
		for _, column := range columns {
			cells = append(cells, row[column].Text)
		}
		lines = append(lines, strings.Join(cells, ","))
	}
	return lines
}
