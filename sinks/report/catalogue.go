package report

import (
	"context"
	"slices"
	"strings"

	"github.com/sluice-hpc/sluice/schemas/columns"
	"github.com/sluice-hpc/sluice/sinks/query"
	"github.com/sluice-hpc/sluice/sinks/table"
)

// Report is a question that the commands, the API and the pages all ask by one name and with the same parameters.
type Report struct {
	Name string
	// Aliases are other names for the same command and endpoint.
	Aliases []string
	// Under, if set, is a second place among the commands, such as "fairshare history".
	Under string
	// Summary is one line. Help and Examples are for the command's help, and may be empty.
	Summary, Help string
	Examples      []string
	Audience      Audience
	// Parameters always include `fields`, which register adds.
	Parameters []Parameter
	// Columns are all that `fields` can name. They are nil where only the answer tells them.
	Columns columns.Set

	// build returns the outermost SELECT, and leaves any fault in the request.
	build func(context.Context, *request) query.Clauses
	// audit, in place of build, gives the rows of a report that needs the streams.
	audit func(context.Context, Auditor, *Question) (*table.Table, error)

	// listsAttributes says that every further column of the people list is a column of the report.
	listsAttributes bool
	// attributes is set only in the copy of a report that withAttributes makes for one question.
	attributes []attribute
}

// Audience says what a report shows to a viewer who may not see everything.
type Audience uint8

// The audiences.
const (
	// Administrators alone see a report that would be wrong for a part of the runs.
	Administrators Audience = iota
	// Scoped reports cover the runs that the viewer may see.
	Scoped
	// Everyone sees a report that tells nothing of any person.
	Everyone
	// Payers see their own invoices.
	Payers
	// Members see the whole figures of the awards that they, or those whom they supervise, are members of.
	Members
)

var catalogue []*Report

// register adds a report to the catalogue, which makes it a command and an endpoint.
func register(r *Report) *Report {
	if _, found := r.Parameter("fields"); !found {
		r.Parameters = append(slices.Clone(r.Parameters), fieldsParameter(r.Columns.Names()))
	}
	if _, found := r.Parameter("every"); found {
		r.Parameters = append(slices.Clone(r.Parameters), yearStartParameter)
	}
	catalogue = append(catalogue, r)
	return r
}

// Reports returns every report, in order of name.
func Reports() []*Report {
	return slices.SortedFunc(slices.Values(catalogue), func(a, b *Report) int {
		return strings.Compare(a.Name, b.Name)
	})
}

// Find returns the report of a name or an alias, or nil.
func Find(name string) *Report {
	for _, r := range catalogue {
		if r.Name == name || slices.Contains(r.Aliases, name) {
			return r
		}
	}
	return nil
}

// HasSQL reports whether the report's answer is that of one query.
func (r *Report) HasSQL() bool { return r.build != nil }

// Parameter returns the report's parameter of a name.
func (r *Report) Parameter(name string) (Parameter, bool) {
	if i := slices.IndexFunc(r.Parameters, func(p Parameter) bool { return p.Name == name }); i >= 0 {
		return r.Parameters[i], true
	}
	return Parameter{}, false
}
