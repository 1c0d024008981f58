// Package audit checks that the ledger is current and sound, explains a run's figures, and works out what a change
// would restate.
package audit

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sluice-hpc/sluice/pipeline/rates"
	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sinks/clickhouse"
	"github.com/sluice-hpc/sluice/sinks/report"
)

// Audit is one look at the ledger.
type Audit struct {
	Reader *report.Reader
	Ledger *clickhouse.Ledger
	Book   *rates.Book
	Extent Extent
	Now    time.Time
	// Durability gives the reasons why the streams may lose acknowledged data.
	Durability func(context.Context) ([]schemas.DurabilityRisk, error)

	// Several checks read these, and each is a pass over the ledger.
	tallies func() ([]Tally, error)
	days    func() ([]Day, error)
}

var administrator = report.Viewer{Everything: true}

type check struct {
	name string
	run  func(*Audit, context.Context) ([]Finding, error)
}

// all is in the order of the data's path.
var all = []check{
	{"scrape", (*Audit).checkScrapes},
	{"durability", (*Audit).checkDurability},
	{"rejects", (*Audit).checkRejects},
	{"gap", (*Audit).checkGaps},
	{"open_runs", (*Audit).checkOpenRuns},
	{"unknown_gpus", (*Audit).checkGPUs},
	{"no_rates", (*Audit).checkRates},
	{"mismatch", (*Audit).checkMismatches},
	{"twins", (*Audit).checkTwins},
	{"capacity", (*Audit).checkCapacity},
	{"stale_rates", (*Audit).checkStaleRates},
}

// Names lists the checks.
var Names = func() (names []string) {
	for _, c := range all {
		names = append(names, c.name)
	}
	return names
}()

// Run runs every check but those to skip.
func (a *Audit) Run(ctx context.Context, skip ...string) ([]Finding, error) {
	group, ctx := errgroup.WithContext(ctx)
	a.tallies = sync.OnceValues(func() ([]Tally, error) { return ReadTallies(ctx, a.Reader, a.Extent) })
	a.days = sync.OnceValues(func() ([]Day, error) { return readDays(ctx, a.Reader, a.Extent) })
	found := make([][]Finding, len(all))
	for i, c := range all {
		if slices.Contains(skip, c.name) {
			continue
		}
		group.Go(func() (err error) {
			if found[i], err = c.run(a, ctx); err != nil {
				return fmt.Errorf("check %s: %w", c.name, err)
			}
			for j := range found[i] {
				found[i][j].Check = c.name
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	isOfAnother := func(f Finding) bool { return !f.Concerns(a.Extent.Cluster) }
	return slices.DeleteFunc(slices.Concat(found...), isOfAnother), nil
}

// Days spells the days of UTC from one Unix time to another.
func Days(first, last int64) string {
	if date(first) == date(last) {
		return "on " + date(first)
	}
	return "from " + date(first) + " to " + date(last)
}

func date(unix int64) string { return time.Unix(unix, 0).UTC().Format(time.DateOnly) }

const daySeconds = 24 * 3600

// stretches splits a list wherever two neighbours do not belong together.
func stretches[T any](list []T, together func(a, b T) bool) [][]T {
	var parts [][]T
	for start, i := 0, 1; i <= len(list); i++ {
		if i == len(list) || !together(list[i-1], list[i]) {
			parts, start = append(parts, list[start:i]), i
		}
	}
	return parts
}
