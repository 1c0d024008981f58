package report_test

import (
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/ops/embedded"
	"github.com/sluice-hpc/sluice/ops/test/testbed"
	"github.com/sluice-hpc/sluice/ops/test/testbed/fixture"
	"github.com/sluice-hpc/sluice/sinks/clickhouse"
	"github.com/sluice-hpc/sluice/sinks/query"
)

func TestDocumentedSQL(t *testing.T) {
	t.Parallel()
	cli := testbed.NewCLI(t)
	engine, err := embedded.ClickHouse(t.Context(), filepath.Join(cli.DataDir, "demo"), nil)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, engine.Close()) })
	cli.Must("demo", "--jobs", "4000")
	s := siteAt(t, clickhouse.Config{URL: engine.URL})

	page := readFile(t, filepath.Join(fixture.Root(t), "docs", "sql.md"))
	questions := regexp.MustCompile("(?s)\\*\\*([^*]+)\\*\\*\n\n```sql\n(.*?)```").FindAllStringSubmatch(page, -1)
	require.GreaterOrEqual(t, len(questions), 15)
	for _, question := range questions {
		assert.NotEmpty(t, s.rows(query.Query{SQL: question[2]}), question[1])
	}
	for _, column := range s.sql("DESCRIBE jobs") {
		assert.Contains(t, page, "`"+column["name"]+"`")
	}
}
