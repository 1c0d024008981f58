package report_test

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/ops/test/testbed/fixture"
	"github.com/sluice-hpc/sluice/schemas/columns"
	"github.com/sluice-hpc/sluice/sinks/query"
	"github.com/sluice-hpc/sluice/sinks/report"
)

var update = flag.Bool("update", false, "rewrite the reference tables in docs/ from the declarations")

// generated matches a part of a page that comes from the declarations.
var generated = regexp.MustCompile(`(?s)<!-- generated: ([\w -]+) -->\n.*?<!-- end -->`)

func TestReferenceTables(t *testing.T) {
	for _, name := range []string{"reports.md", "columns.md", "sql.md"} {
		path := filepath.Join(fixture.Root(t), "docs", name)
		page := readFile(t, path)
		require.Regexp(t, generated, page)
		fresh := generated.ReplaceAllStringFunc(page, func(part string) string {
			name := generated.FindStringSubmatch(part)[1]
			return "<!-- generated: " + name + " -->\n" + referenceTable(t, name) + "<!-- end -->"
		})
		if *update {
			require.NoError(t, os.WriteFile(path, []byte(fresh), 0o600))
		} else {
			assert.Equal(t, fresh, page, "%s is stale: go test ./sinks/report -run TestReferenceTables -update", name)
		}
	}
}

func referenceTable(t *testing.T, name string) string {
	switch name {
	case "catalogue":
		return catalogueTable()
	case "measures":
		return columnTable(columns.MeasuresWhere(func(m columns.Measure) bool { return !m.Queued }))
	case "queued measures":
		return columnTable(columns.MeasuresWhere(func(m columns.Measure) bool { return m.Queued }))
	case "dimensions":
		return columnTable(columns.Dimensions)
	case "the view jobs":
		return columnTable(columns.Job)
	case "views":
		return viewTable()
	case "other reports":
		return otherReports()
	}
	require.FailNow(t, "no table is named "+name)
	return ""
}

func catalogueTable() string {
	audiences := map[report.Audience]string{
		report.Administrators: "administrators", report.Scoped: "each their own", report.Everyone: "everyone",
		report.Payers: "payers, each their own", report.Members: "each award's members",
	}
	var rows [][]string
	for _, asked := range report.Reports() {
		rows = append(rows, []string{code(asked.Name), asked.Summary + ".", audiences[asked.Audience]})
	}
	return markdownTable([]string{"report", "answers", "on the server, for"}, rows)
}

func viewTable() string {
	var rows [][]string
	for _, view := range query.RunViews {
		rows = append(rows, []string{code(view.Name), code(view.Parameters...), view.Help})
	}
	return markdownTable([]string{"view", "parameters", "one row for each"}, rows)
}

// otherReports has each report's own columns. One that has the same as an earlier report refers to that.
func otherReports() string {
	var sections []string
	first := map[string]string{}
	for _, asked := range report.Reports() {
		own := ownColumns(asked)
		if len(own) == 0 {
			continue
		}
		text := columnTable(own)
		if earlier, found := first[text]; found {
			text = "As in " + code(earlier) + ".\n"
		} else {
			first[text] = asked.Name
		}
		sections = append(sections, "### "+code(asked.Name)+"\n\n"+text)
	}
	return strings.Join(sections, "\n")
}

// ownColumns leaves out those that the tables of dimensions, measures and the view `jobs` explain.
func ownColumns(asked *report.Report) columns.Set {
	measures := columns.MeasuresWhere(func(columns.Measure) bool { return true })
	shared := slices.Concat(columns.Dimensions, columns.Job, measures, report.Periods.Columns.Pick("period"))
	return slices.DeleteFunc(slices.Clone(asked.Columns), func(c columns.Column) bool {
		return slices.ContainsFunc(shared, func(s columns.Column) bool { return s.Name == c.Name && s.Help == c.Help })
	})
}

func columnTable(set columns.Set) string {
	header := []string{"column", "meaning"}
	if slices.ContainsFunc(set, func(c columns.Column) bool { return c.LeftOut != nil }) {
		header = append(header, "leaves out")
	}
	var rows [][]string
	for _, c := range set {
		rows = append(rows, []string{code(c.Name), c.Help, code(c.LeftOut...)}[:len(header)])
	}
	return markdownTable(header, rows)
}

func code(names ...string) string {
	return query.JoinEach(names, func(name string) string { return "`" + name + "`" })
}

func markdownTable(header []string, rows [][]string) string {
	var text strings.Builder
	fmt.Fprintf(&text, "| %s |\n%s|\n", strings.Join(header, " | "), strings.Repeat("|---", len(header)))
	for _, cells := range rows {
		fmt.Fprintf(&text, "| %s |\n", strings.Join(cells, " | "))
	}
	return text.String()
}
