package report

import (
	"context"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/schemas/columns"
	"github.com/sluice-hpc/sluice/sinks/query"
	"github.com/sluice-hpc/sluice/sinks/table"
)

// Every name in this file comes from the answer of a report, so none can lie outside the viewer's scope.

// Ask returns a report's rows as one viewer may see them, from the ledger or from a server.
type Ask func(ctx context.Context, report *Report, values url.Values) (*table.Table, error)

// AskAs returns the way to ask the reader as a viewer.
func (r *Reader) AskAs(viewer Viewer) Ask {
	return func(ctx context.Context, report *Report, values url.Values) (*table.Table, error) {
		question, err := r.Prepare(ctx, report, values, viewer)
		if err != nil {
			return nil, err
		}
		return r.Answer(ctx, question)
	}
}

// Names is Ask.Names for a viewer of this reader.
func (r *Reader) Names(ctx context.Context, dimension string, viewer Viewer) ([]string, error) {
	return r.AskAs(viewer).Names(ctx, dimension)
}

// Names returns the names that one of columns.Dimensions has among the runs that have started, the most frequent
// first. Clusters are those that the ledger covers, in order.
func (ask Ask) Names(ctx context.Context, dimension string) ([]string, error) {
	if dimension == "cluster" {
		return ask.Column(ctx, Coverage, url.Values{}, dimension)
	}
	return ask.Column(ctx, Usage, url.Values{"by": {dimension}, "fields": {"jobs"}, "sort": {"-jobs"}}, dimension)
}

// Column returns the texts in one column of a report's answer, each once and none empty.
func (ask Ask) Column(ctx context.Context, report *Report, values url.Values, column string) ([]string, error) {
	rows, err := ask(ctx, report, values)
	if err == nil {
		rows, err = rows.Pick([]string{column})
	}
	if err != nil {
		return nil, err
	}
	var names []string
	seen := map[string]bool{"": true}
	for row, err := range rows.Rows {
		if err != nil {
			return nil, err
		}
		if name := row[0].Text; !seen[name] {
			seen[name], names = true, append(names, name)
		}
	}
	return names, nil
}

// Unmatched is a value of a filter that matches nothing which the viewer may see, at any time.
type Unmatched struct {
	Parameter, Value string
	// Nearest are names, which Literal turns into a filter's values.
	Nearest []string
	// inScope says that the ledger may have the name among other people's runs.
	inScope bool
}

// String returns a sentence that offers the nearest names.
func (u Unmatched) String() string {
	subject := "The ledger has"
	if u.inScope {
		subject = "The runs that you may see have"
	}
	kind := strings.NewReplacer("gpu-", "GPU ", "qos", "QOS", "billed-by", "billing by", "-", " ").Replace(u.Parameter)
	return fmt.Sprintf("%s no %s %.64q%s.", subject, kind, u.Value, schemas.OfferNearest(u.Nearest))
}

// mostUnmatched is how many values of one filter are worth a sentence each.
const mostUnmatched = 5

// unmatchedAmong returns the values of a filter, excluding or not, that stand for none of some names.
func unmatchedAmong(parameter string, values, known []string) (unmatched []Unmatched) {
	for _, value := range values {
		value = strings.TrimPrefix(value, "!")
		matches := query.ParseFilter(columnName(parameter), []string{value}).Matches
		if len(unmatched) == mostUnmatched || value == FilterNone || value == FilterUnknown ||
			slices.ContainsFunc(known, matches) {
			continue
		}
		nearest := schemas.NearestNames(strings.Trim(Unescape(value), "*"), known)
		unmatched = append(unmatched, Unmatched{Parameter: parameter, Value: value, Nearest: nearest})
	}
	return unmatched
}

// Unmatched returns the values of a question's filters that match nothing. It costs queries, so it is for a question
// whose answer had no rows.
func (r *Reader) Unmatched(ctx context.Context, report *Report, values url.Values, viewer Viewer) ([]Unmatched, error) {
	q := newRequest(r, report, values, viewer)
	return q.unmatched(ctx, slices.Sorted(maps.Keys(q.values)))
}

// filterValues returns the values of a parameter as the viewer meant them.
func (q *request) filterValues(name string) []string {
	if takesCommas(name) {
		return q.list(name)
	}
	return q.values[name]
}

// lenientFilters names the filters in which a misspelt value can leave an answer that has rows and looks right: those
// with several values, or with one that excludes.
func (q *request) lenientFilters() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(q.values)), func(name string) bool {
		given := q.filterValues(name)
		return len(given) == 0 || len(given) == 1 && !strings.HasPrefix(given[0], "!")
	})
}

// unmatched is Reader.Unmatched for some of the request's parameters.
func (q *request) unmatched(ctx context.Context, names []string) (all []Unmatched, err error) {
	ask := q.reader.AskAs(q.viewer)
	for _, name := range names {
		known, ofRuns, err := ask.knownTo(ctx, q.report, name, q.values)
		if err != nil {
			return nil, err
		}
		if known == nil && !ofRuns {
			continue
		}
		for _, u := range unmatchedAmong(name, q.filterValues(name), known) {
			if u.inScope = ofRuns && !q.viewer.Everything; ofRuns { // A run that never started has names too.
				waiting, err := ask.Column(ctx, Jobs,
					url.Values{name: {u.Value}, "fields": {"job_id"}, "limit": {"1"}}, "job_id")
				if err != nil {
					return nil, err
				}
				if len(waiting) > 0 {
					continue
				}
			}
			all = append(all, u)
		}
	}
	return all, nil
}

// knownTo returns the names among which a report's filter chooses, and whether they are those of runs. It returns
// none for any other parameter.
func (ask Ask) knownTo(
	ctx context.Context, report *Report, filter string, values url.Values,
) (known []string, ofRuns bool, err error) {
	parameter, _ := report.Parameter(filter)
	name := columnName(filter)
	_, isDimension := columns.Dimensions.Find(name)
	_, ofAwards := report.Columns.Find("award")
	switch column, isColumn := report.Columns.Find(name); {
	case parameter.Type != TypeList && name != "cluster" || parameter.Choices != nil || name == "month":
		return nil, false, nil
	case name == "cluster":
		known, err = ask.Names(ctx, name)
		return known, false, err
	case ofAwards && name == "account":
		return ask.awardNames(ctx, report, values[filter])
	case isDimension && (report.Audience == Scoped || ofAwards):
		known, err = ask.Names(ctx, name)
		return known, true, err
	case isColumn && column.Unit == columns.Text:
		unfiltered := maps.Clone(values)
		for _, parameter := range report.Parameters {
			if parameter.Type == TypeList || parameter.Type == TypeCount || parameter.Type == TypeSwitch {
				unfiltered.Del(parameter.Name)
			}
		}
		known, err = ask.Column(ctx, report, unfiltered, name)
	}
	return known, false, err
}

// awardNames returns the names of the awards, unless the filter on accounts chooses some, by an account or a name.
func (ask Ask) awardNames(ctx context.Context, report *Report, accounts []string) ([]string, bool, error) {
	chosen, err := ask.Column(ctx, report, url.Values{"account": accounts}, "award")
	if err != nil || chosen != nil {
		return nil, false, err
	}
	all, err := ask.Column(ctx, report, url.Values{}, "award")
	return all, false, err
}
