package report

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sinks/query"
)

// request is a question under construction. It keeps its first fault, so that a report can read its parameters
// without a check after each.
type request struct {
	Question
	reader *Reader
	values url.Values
	now    time.Time
	frame  *query.Frame
	period query.Period
	// facts are read with the period.
	facts query.Facts
	// scoped is set once the report has asked for the viewer's runs.
	scoped bool
	// forOneAnswer says that the query is run at once and never shown, so it may rest on what the ledger holds now.
	forOneAnswer bool
	err          error
}

// mostListItems bounds the values of one list parameter, and with them the size of the query.
const mostListItems = 10_000

func newRequest(reader *Reader, report *Report, given url.Values, viewer Viewer) *request {
	q := &request{reader: reader, values: url.Values{}, now: time.Now().Truncate(time.Second)}
	q.report, q.given, q.viewer = report, given, viewer
	for _, key := range slices.Sorted(maps.Keys(given)) {
		name := strings.ReplaceAll(key, "_", "-")
		parameter, found := report.Parameter(name)
		if !found {
			q.refuse(key, "%s has no such parameter", report.Name)
		}
		for _, value := range given[key] {
			if value != "" {
				q.values.Add(name, value)
			}
		}
		if len(q.values[name]) > 1 && parameter.Type != TypeList {
			q.refuse(name, "give it once")
		}
		if parameter.Type == TypeList && strings.Count(strings.Join(q.values[name], ","), ",") >= mostListItems {
			q.refuse(name, "give at most %d values", mostListItems)
			q.values.Del(name)
		}
		if parameter.Type == TypeList && patternBytes(q.values[name]) > mostPatternBytes {
			q.refuse(name, "give at most %d bytes of patterns", mostPatternBytes)
			q.values.Del(name)
		}
	}
	q.readZone()
	q.takeMonth()
	return q
}

func (q *request) readZone() {
	zone, err := schemas.LoadZone(cmp.Or(q.text("timezone"), "UTC"))
	q.check("timezone", err)
	q.Zone = cmp.Or(zone, time.UTC)
	q.frame = query.NewFrame(q.Zone)
}

func (q *request) fail(err error) { q.err = cmp.Or(q.err, err) }

func (q *request) check(name string, err error) {
	if err != nil {
		q.fail(&ParameterError{name, err})
	}
}

func (q *request) refuse(name, format string, args ...any) {
	q.check(name, fmt.Errorf(format, args...))
}

// choice returns the one of a parameter's choices that a value names, in any case.
func (q *request) choice(name, value string) string {
	parameter, _ := q.report.Parameter(name)
	if len(parameter.Choices) == 0 || value == "" {
		return value
	}
	if word := columnName(value); slices.Contains(parameter.Choices, word) {
		return word
	}
	q.refuse(name, "%.64q is not one of %s", value, strings.Join(parameter.Choices, ", "))
	return parameter.Choices[0]
}

// columnName spells a user's word as columns and choices are spelled.
func columnName(word string) string { return strings.ReplaceAll(strings.ToLower(word), "-", "_") }

func (q *request) text(name string) string {
	parameter, _ := q.report.Parameter(name)
	return q.choice(name, strings.TrimSpace(cmp.Or(q.values.Get(name), parameter.Default)))
}

// list returns a list's items in order, each once.
func (q *request) list(name string) []string {
	parameter, _ := q.report.Parameter(name)
	var items []string
	for item := range strings.SplitSeq(cmp.Or(strings.Join(q.values[name], ","), parameter.Default), ",") {
		items = appendNew(items, q.choice(name, strings.TrimSpace(item)))
	}
	return items
}

// appendNew appends the items that are neither empty nor there already.
func appendNew(list []string, items ...string) []string {
	for _, item := range items {
		if item != "" && !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	return list
}

func (q *request) on(name string) bool {
	switch strings.ToLower(q.text(name)) {
	case "true", "1", "on", "yes":
		return true
	case "", "false", "0", "off", "no":
	default:
		q.refuse(name, "write true or false")
	}
	return false
}

func (q *request) count(name string) uint64 { return q.whole(name, cmp.Or(q.text(name), "0")) }

func (q *request) whole(name, digits string) uint64 {
	n, err := strconv.ParseUint(digits, 10, 63)
	if err != nil {
		q.refuse(name, "%.64q is not a whole number of 0 or more", digits)
	}
	return n
}

// instant returns a time parameter, within the range of the ledger. It is zero if not given.
func (q *request) instant(name string) time.Time {
	text := q.text(name)
	t, err := schemas.ParseTime(text, q.Zone, q.now)
	if q.check(name, err); text == "" {
		return t
	}
	return time.Unix(min(max(t.Unix(), schemas.EarliestTime), schemas.LatestTime), 0).In(q.Zone)
}
