package service

import (
	"context"
	"errors"
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestGaugesAreFetchedOnlyWhenScrapedAndOld(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var fetches float64
		var takes time.Duration
		var failure error
		registry := prometheus.NewRegistry()
		registry.MustRegister(&cached{name: "test", maxAge: time.Minute, log: slog.New(slog.DiscardHandler),
			fetch: func(_ context.Context, g *gauges) error {
				fetches++
				time.Sleep(takes)
				g.add(repricing, fetches)
				return failure
			}})
		scrape := func(after time.Duration) []float64 {
			time.Sleep(after)
			families, err := registry.Gather()
			require.NoError(t, err)
			var values []float64
			for _, family := range families {
				values = append(values, family.Metric[0].Gauge.GetValue())
			}
			return values
		}
		// Each scrape gives whether the collector is up, and then the number of its fetch.
		assert.Equal(t, []float64{1, 1}, scrape(time.Hour))
		assert.Equal(t, []float64{1, 1}, scrape(30*time.Second))
		assert.Equal(t, []float64{1, 2}, scrape(time.Hour))

		takes = 20 * time.Second
		assert.Equal(t, []float64{1, 2}, scrape(time.Hour), "a slow fetch does not hold up a scrape")
		assert.Equal(t, []float64{1, 3}, scrape(takes))

		takes, failure = 0, errors.New("down")
		assert.Equal(t, []float64{0}, scrape(time.Hour), "old figures do not outlive a failure")
	})
}
