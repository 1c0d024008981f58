// Package sql holds the ledger's tables, their migrations, and the views over them.
package sql

import (
	"embed"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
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
}

// EventTables are the tables whose rows come from the jobs stream.
var EventTables = []string{"runs", "measurements", "priority_terms", "rejected_records", "reports", "scrape_marks", "file_spans"}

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

// Views returns the statements that create or replace every view. Views hold no
// data, so they have no migrations.
func (t Topology) Views() ([]string, error) {
	files, err := fs.Glob(sqlFiles, "views/*.sql")
	if err != nil {
		return nil, err
	}
	return t.statements(files)
}

// statements expands templates in which a semicolon at the end of a line ends a
// statement. A file may use what an earlier one defines.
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
	return slices.DeleteFunc(strings.Split(text.String(), ";\n"), func(s string) bool { return strings.TrimSpace(s) == "" }), nil
}

func (t Topology) macros() template.FuncMap {
	return template.FuncMap{
		"local": t.Local,
		"replacing": func(table, version string) string {
			if t.Replicated {
				return fmt.Sprintf("ReplicatedReplacingMergeTree('/clickhouse/tables/{shard}/{database}/%s', '{replica}', %s)", table, version)
			}
			return "ReplacingMergeTree(" + version + ")"
		},
		// All versions of a row must hash to one shard, or FINAL cannot see them together.
		"distribute": func(table, shardKey string) string {
			if t.Cluster == "" {
				return ""
			}
			return fmt.Sprintf("CREATE TABLE IF NOT EXISTS %s AS %s ENGINE = Distributed('%s', currentDatabase(), %[2]s, %[4]s);",
				table, t.Local(table), t.Cluster, shardKey)
		},
		// addColumns adds to a table, and to the one that distributes it, the columns that it lacks.
		"addColumns": func(table string, columns ...string) string {
			var statements string
			for _, name := range slices.Compact([]string{t.Local(table), table}) {
				statements += "ALTER TABLE " + name + " ADD COLUMN IF NOT EXISTS " +
					strings.Join(columns, ", ADD COLUMN IF NOT EXISTS ") + ";\n"
			}
			return statements
		},
		// By default ClickHouse syncs neither an insert nor a merge to disk.
		"durable": func() string {
			return "fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 120"
		},
		// lookup yields `cluster`, and `r` with the given fields, for each row of a Lookup.
		"lookup": func(kind, fields string) string {
			return fmt.Sprintf("(SELECT cluster, arrayJoin(JSONExtract(rows, 'Array(Tuple(%s))')) AS r FROM lookups FINAL WHERE kind = '%s')", fields, kind)
		},
		// from and to are the bounds of a view that takes a period, and between hands them on. A
		// bound without an offset is in UTC or, in the zoned forms, in the view's time zone.
		"from":      func() string { return bound("from", "'UTC'") },
		"to":        func() string { return bound("to", "'UTC'") },
		"between":   func() string { return "from = {from:String}, to = {to:String}" },
		"zonedFrom": func() string { return bound("from", "{timezone:String}") },
		"zonedTo":   func() string { return bound("to", "{timezone:String}") },
		"zonedBetween": func() string {
			return "from = " + bound("from", "{timezone:String}") + ", to = " + bound("to", "{timezone:String}")
		},
		"byPeriod": func() string {
			return "from = {from:String}, to = {to:String}, every = {every:String}, timezone = {timezone:String}"
		},
		// format is the number that the ledger stores for a kind of record.
		"format": func(name string) (int32, error) {
			number, found := schemas.Format_value["FORMAT_"+name]
			if !found {
				return 0, fmt.Errorf("no format %q", name)
			}
			return number, nil
		},
		// tres is the count of one resource in a list of TRES; NULL if it is not listed.
		"tres": func(list, name string) string {
			return fmt.Sprintf("CAST(toUInt64OrNull(extract(%s, '(?:^|,)%s=([0-9]+)')) AS Nullable(UInt64))", list, name)
		},
		// openEnd turns Unix seconds into a time that is NULL for "never".
		"openEnd": func(seconds string) string {
			return fmt.Sprintf("toDateTime(nullIf(%s, %d), 'UTC')", seconds, schemas.LatestTime)
		},
		// noted and notes read a row of the ledger view that is named r.
		"noted": func(code string) (string, error) {
			bit := slices.IndexFunc(schemas.NoteCodes, func(c schemas.NoteCode) bool { return c.Code == code })
			if bit < 0 {
				return "", fmt.Errorf("no reason code %q", code)
			}
			return "bitTest(r.note_bits, " + strconv.Itoa(bit) + ")", nil
		},
		"notes": func() string {
			var codes []string
			for _, code := range schemas.NoteCodes {
				codes = append(codes, "'"+code.Code+"'")
			}
			return fmt.Sprintf("arrayMap(bit -> [%s][bit + 1], bitPositionsToArray(r.current_notes))", strings.Join(codes, ", "))
		},
		"openPastLimit": func() schemas.Notes { return schemas.NoteOpenPastLimit },
	}
}

// bound reads a view's parameter as an instant, whatever the server's time zone.
func bound(name, zone string) string {
	return fmt.Sprintf("toTimeZone(parseDateTimeBestEffort({%s:String}, %s), 'UTC')", name, zone)
}
