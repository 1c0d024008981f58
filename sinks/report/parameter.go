package report

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/sluice-hpc/sluice/schemas"
)

// Parameter is a flag of a command, and a query parameter of the same name.
// An empty value is the same as none.
type Parameter struct {
	Name, Help string
	Type       ParameterType
	Default    string
	// Choices are all the values that it takes; nil if it takes any.
	Choices []string
}

// ParameterType says how a parameter's values are written.
type ParameterType uint8

// The types of parameter.
const (
	TypeText ParameterType = iota
	// TypeList may be repeated, or hold several values with commas between them.
	TypeList
	TypeSwitch
	TypeCount
	// TypeTime is RFC 3339, a date, now, today, or a time ago such as 30d.
	TypeTime
)

// ParameterError is a fault in what was asked.
type ParameterError struct {
	Name string
	Err  error
}

func (e *ParameterError) Error() string { return e.Name + ": " + e.Err.Error() }
func (e *ParameterError) Unwrap() error { return e.Err }

// request is a question under construction. It keeps its first fault, so that
// a report reads its parameters without a check after each.
type request struct {
	Question
	reader *Reader
	report *Report
	values url.Values
	viewer Viewer
	now    time.Time
	// scoped is set once the viewer's scope is in the SQL.
	scoped        bool
	joinsMeasured bool
	err           error
}

func newRequest(reader *Reader, report *Report, given url.Values, viewer Viewer) *request {
	q := &request{reader: reader, report: report, values: url.Values{}, viewer: viewer, now: time.Now().Truncate(time.Second)}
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
	}
	zone, err := schemas.LoadZone(cmp.Or(q.text("timezone"), "UTC"))
	q.Zone = cmp.Or(zone, time.UTC)
	q.check("timezone", err)
	return q
}

// Parameter returns the report's parameter of a name.
func (r *Report) Parameter(name string) (Parameter, bool) {
	if i := slices.IndexFunc(r.Parameters, func(p Parameter) bool { return p.Name == name }); i >= 0 {
		return r.Parameters[i], true
	}
	return Parameter{}, false
}

func (q *request) check(name string, err error) {
	if err != nil {
		q.fail(&ParameterError{name, err})
	}
}

func (q *request) refuse(name, format string, args ...any) {
	q.check(name, fmt.Errorf(format, args...))
}

func (q *request) fail(err error) { q.err = cmp.Or(q.err, err) }

// bind and bindList return placeholders for a user's text.
func (q *request) bind(text string) string { return bindAs(q, text, "String") }

func (q *request) bindList(texts []string) string { return bindAs(q, texts, "Array(String)") }

func bindAs[T string | []string](q *request, value T, sqlType string) string {
	name := "p" + strconv.Itoa(len(q.Args))
	q.Args = append(q.Args, clickhouse.Named(name, value))
	return "{" + name + ":" + sqlType + "}"
}

// chosen returns the choice that a value names, in any case.
func (q *request) chosen(name, value string) string {
	parameter, _ := q.report.Parameter(name)
	if parameter.Choices == nil || value == "" {
		return value
	}
	if word := strings.ReplaceAll(strings.ToLower(value), "-", "_"); slices.Contains(parameter.Choices, word) {
		return word
	}
	q.refuse(name, "%.64q is not one of %s", value, strings.Join(parameter.Choices, ", "))
	return parameter.Choices[0]
}

func (q *request) text(name string) string {
	parameter, _ := q.report.Parameter(name)
	return q.chosen(name, strings.TrimSpace(cmp.Or(q.values.Get(name), parameter.Default)))
}

// list returns a list's items in order, each once.
func (q *request) list(name string) []string {
	parameter, _ := q.report.Parameter(name)
	var items []string
	for item := range strings.SplitSeq(cmp.Or(strings.Join(q.values[name], ","), parameter.Default), ",") {
		items = appendNew(items, q.chosen(name, strings.TrimSpace(item)))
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
	if numeric, ok := errors.AsType[*strconv.NumError](err); ok {
		q.refuse(name, "%.64q is not a whole number of 0 or more", numeric.Num)
	}
	return n
}
