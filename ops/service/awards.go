package service

import (
	"context"
	"log/slog"
	"math"
	"net/url"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/sluice-hpc/sluice/sinks/report"
	"github.com/sluice-hpc/sluice/sinks/web/view"
)

var awardLabels = []string{"award", "cluster", "resource", "measure", "start"}

// awardGauges are the series of each award in force, by their column of the report allocations.
var awardGauges = map[string]*prometheus.Desc{
	"awarded_years": describe("award_years", "The amount awarded, in years of its resource.", awardLabels...),
	"used_years":    describe("award_used_years", "What has been used of it.", awardLabels...),
	"left_years":    describe("award_left_years", "What is left of it.", awardLabels...),
	"awarded_cost":  describe("award_cost", "The amount of an award in money.", awardLabels...),
	"used_cost":     describe("award_used_cost", "What has been spent of it.", awardLabels...),
	"left_cost":     describe("award_left_cost", "What is left of it.", awardLabels...),
	"pace":          describe("award_pace", "The pace of use. At 1, it is used up just as it ends.", awardLabels...),
	"runs_out": describe("award_runs_out_timestamp_seconds",
		"The day on which it ran out or will, if that is before its end.", awardLabels...),
}

// Awards returns the collector of the awards in force. An unknown figure has no series.
func Awards(reader *report.Reader, log *slog.Logger) prometheus.Collector {
	return &cached{name: "awards", maxAge: checksMaxAge, log: log, fetch: func(ctx context.Context, g *gauges) error {
		current := url.Values{"current": {"true"}}
		awards, err := view.Ask(ctx, reader, report.Allocations, current, report.Viewer{Everything: true})
		// Two series with the same labels would fail the whole scrape.
		for _, alike := range awards.Split(awardLabels...) {
			addAward(g, alike.Rows[0], awards.Question.Zone)
		}
		return err
	}}
}

func addAward(g *gauges, award view.Row, zone *time.Location) {
	var labels []string
	for _, name := range awardLabels {
		labels = append(labels, award[name].Text)
	}
	for column, gauge := range awardGauges {
		value := award.Number(column)
		if day, err := time.ParseInLocation(time.DateOnly, award[column].Text, zone); err == nil {
			value = float64(day.Unix())
		}
		if !math.IsNaN(value) {
			g.add(gauge, value, labels...)
		}
	}
}
