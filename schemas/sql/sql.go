// Package sql holds the ledger's tables, their migrations, and the views on its small tables.
// The views on runs are made by the query builder, in sinks/query.
package sql

import (
	"embed"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"text/template"

	"github.com/sluice-hpc/sluice/schemas"
)

//go:embed migrations views
var sqlFiles embed.FS

// Topology says how the tables are laid out over ClickHouse servers.
type Topology struct {
	// Cluster is the entry of remote_servers that rows are sharded over, if any.
	Cluster string `env:"CLUSTER"`
	// Replicated asks for replicated tables, which need ClickHouse Keeper.
	Replicated bool `env:"REPLICATED"`
	// Scratch is for tables that last as long as one command, and so need not reach the disk.
	Scratch bool
}

// EventTables are the tables whose rows come from the jobs stream.
var EventTables = []string{
	"runs", "measurements", "priority_terms", "rejected_records", "reports", "scrape_marks", "file_spans",
	"outage_records",
}

// Local returns the name of the table that holds one server's rows.
func (t Topology) Local(table string) string {
	if t.Cluster == "" {
		return table
	}
	return table + "_local"
}

// Migrations returns the statements that bring tables from a format version to
// FormatVersion. Each may be run again without harm.
func (t Topology) Migrations(from int) ([]string, error) {
	var files []string
	for version := from + 1; version <= schemas.FormatVersion; version++ {
		ofVersion, err := fs.Glob(sqlFiles, fmt.Sprintf("migrations/%04d/*.sql", version))
		if err != nil {
			return nil, err
		}
		files = append(files, ofVersion...)
	}
	return t.statements(files)
}

// Views returns the statements that create or replace the views on the small tables.
// Views hold no data, so they have no migrations.
func (t Topology) Views() ([]string, error) {
	files, err := fs.Glob(sqlFiles, "views/*.sql")
	if err != nil {
		return nil, err
	}
	return t.statements(files)
}

// AddColumns returns the statements that add to a table, and to the one that distributes it, the columns that it lacks.
func (t Topology) AddColumns(table string, columns ...string) (statements []string) {
	for _, name := range slices.Compact([]string{t.Local(table), table}) {
		statements = append(statements,
			"ALTER TABLE "+name+" ADD COLUMN IF NOT EXISTS "+strings.Join(columns, ", ADD COLUMN IF NOT EXISTS "))
	}
	return statements
}

// statements expands templates in which a semicolon at the end of a line ends a statement.
func (t Topology) statements(files []string) ([]string, error) {
	var text strings.Builder
	defined := template.New("").Funcs(t.macros())
	for _, file := range files {
		source, err := sqlFiles.ReadFile(file)
		if err != nil {
			return nil, err
		}
		parsed, err := defined.New(file).Parse(string(source))
		if err != nil {
			return nil, err
		}
		if err := parsed.Execute(&text, nil); err != nil {
			return nil, err
		}
	}
	isBlank := func(statement string) bool { return strings.TrimSpace(statement) == "" }
	return slices.DeleteFunc(strings.Split(text.String(), ";\n"), isBlank), nil
}

func (t Topology) macros() template.FuncMap {
	return template.FuncMap{
		"local": t.Local,
		"replacing": func(table, version string) string {
			if t.Replicated {
				const path = "/clickhouse/tables/{shard}/{database}/"
				return fmt.Sprintf("ReplicatedReplacingMergeTree('%s', '{replica}', %s)", path+table, version)
			}
			return "ReplacingMergeTree(" + version + ")"
		},
		// All versions of a row must hash to one shard, or FINAL cannot see them together.
		"distribute": func(table, shardKey string) string {
			if t.Cluster == "" {
				return ""
			}
			return fmt.Sprintf("CREATE TABLE IF NOT EXISTS %s AS %s "+
				"ENGINE = Distributed('%s', currentDatabase(), %[2]s, %[4]s);",
				table, t.Local(table), t.Cluster, shardKey)
		},
		"addColumns": func(table string, columns ...string) string {
			return strings.Join(t.AddColumns(table, columns...), ";\n") + ";\n"
		},
		// modifyColumn changes a column's type in a table, and in the one that distributes it.
		"modifyColumn": func(table, column string) string {
			var statements string
			for _, name := range slices.Compact([]string{t.Local(table), table}) {
				statements += "ALTER TABLE " + name + " MODIFY COLUMN " + column + ";\n"
			}
			return statements
		},
		// By default ClickHouse syncs neither an insert nor a merge to disk.
		"durable": func() string {
			if t.Scratch {
				return "fsync_after_insert = 0, fsync_part_directory = 0, min_rows_to_fsync_after_merge = 0"
			}
			return "fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, " +
				"old_parts_lifetime = 120"
		},
		"lookup": lookup,
		// dated is lookup for rows that also have since and until, and dates selects those two.
		"dated": func(kind string, fields ...string) string {
			return lookup(kind, append([]string{"since UInt32, until UInt32"}, fields...)...)
		},
		"dates":   func() string { return "toDateTime(r.since, 'UTC') AS since, " + openEnd + " AS until" },
		"openEnd": func() string { return openEnd },
	}
}

// lookup returns a table that has `cluster`, and `r` with the given fields, for each row of a schemas.Lookup.
func lookup(kind string, fields ...string) string {
	return fmt.Sprintf("(SELECT cluster, arrayJoin(JSONExtract(rows, 'Array(Tuple(%s))')) AS r "+
		"FROM lookups FINAL WHERE kind = '%s')", strings.Join(fields, ", "), kind)
}

// openEnd is the end of a dated row r as a time, which is NULL while the row holds.
var openEnd = fmt.Sprintf("toDateTime(nullIf(r.until, %d), 'UTC')", schemas.LatestTime)
