package query

import (
	"regexp"

	"github.com/sluice-hpc/sluice/schemas/columns"
)

// References returns the SQL that selects some columns under their own names.
func References(names ...string) []string {
	selected := make([]string, len(names))
	for i, name := range names {
		selected[i] = Named("@"+name, name)
	}
	return selected
}

var reference = regexp.MustCompile(`@\w+`)

// expansion replaces each @name in the SQL of one SELECT, and gathers the definitions and joins that it needs.
type expansion struct {
	frame           *Frame
	defined         columns.Set
	queued, byModel bool

	// with holds the definitions, each after those that it uses, and resolved what stands for each name.
	with     []string
	resolved map[string]string
	joined   map[columns.Join]bool
}

func (e *expansion) all(parts []string) []string {
	expanded := make([]string, len(parts))
	for i, sql := range parts {
		expanded[i] = e.expand(sql)
	}
	return expanded
}

func (e *expansion) expand(sql string) string {
	return reference.ReplaceAllStringFunc(sql, func(found string) string {
		name := found[1:]
		if _, known := e.resolved[name]; !known {
			e.resolved[name] = e.resolve(name)
		}
		return e.resolved[name]
	})
}

// resolve returns a stored column as it is. Any other gets an alias that cannot clash with a result's name.
func (e *expansion) resolve(name string) string {
	var sql string
	switch name {
	case "from":
		return e.frame.from
	case "to":
		return e.frame.to
	case "last_scrape":
		sql = e.frame.lastScrape("r.cluster")
	case "start_period":
		sql = e.frame.periodAt("r.start_time")
	default:
		column, found := e.defined.Find(name)
		if !found {
			column = columns.Run.Pick(name)[0]
		}
		e.joined[column.Join] = true
		switch sql = column.SQL; {
		case e.queued && column.InQueue != "":
			sql = column.InQueue
		case e.byModel && column.OfModel != "":
			sql = column.OfModel
		case sql == "":
			return "r." + Identifier(name)
		}
	}
	sql = e.expand(sql)
	e.with = append(e.with, sql+" AS _"+name)
	return "_" + name
}
