package clickhouse

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/sluice-hpc/sluice/sinks/query"
)

// A build takes slices until it has this many stored rows or slices. They bound its memory and its statements' size.
const buildRows, buildSlices = 1_000_000, 1000

// BuildRollups sums the slices that have changed since they were last summed, with days and months in a zone.
// It leaves them to be read live while they hold fewer than fewestRows in all. A login that may not write builds none.
//
// It needs no lock. A slice's mark is read before its runs and stored after its rollups, so whatever a build has
// missed leaves the slice with another mark.
func (l *Ledger) BuildRollups(ctx context.Context, zone *time.Location, fewestRows uint64) error {
	if l.topology.Replicated {
		return nil // a replica may have a slice's mark before it has the runs that the mark stands for
	}
	if err := l.buildRollups(ctx, zone, fewestRows); err != nil && !hasCode(err, accessDenied, readOnly) {
		return fmt.Errorf("building rollups: %w", err)
	}
	return nil
}

func (l *Ledger) buildRollups(ctx context.Context, zone *time.Location, fewestRows uint64) error {
	build := query.RollupBuild{Zone: zone}
	var stored uint64
	// The server's clock orders builds. If it goes back, readers refuse the rows that stay, and read live.
	err := l.conn.QueryRow(ctx, "SELECT count(), "+query.MeasuredSQL+", toUInt64(toUnixTimestamp64Micro(now64(6))) "+
		"FROM runs").Scan(&stored, &build.Measured, &build.Version)
	if err != nil || stored < fewestRows {
		return err
	}
	stale, err := query.Select[query.Slice](ctx, l.conn, query.AllSlices)
	definition := query.RollupDefinition(build.Measured)
	stale = slices.DeleteFunc(stale, func(s query.Slice) bool {
		return s.Deleting || s.IsSurveyed(definition) && s.Zone == zone.String()
	})
	if err != nil || len(stale) == 0 {
		return err
	}
	sizes, total, err := l.countRows(ctx, stale)
	if err != nil || 0 < total && total < fewestRows {
		return err
	}
	for len(stale) > 0 {
		n, rows := 0, uint64(0)
		for ; n < min(len(stale), buildSlices) && rows < buildRows; n++ {
			rows += sizes[stale[n].SliceKey]
		}
		build.Slices, stale = stale[:n], stale[n:]
		if err := l.build(ctx, build); err != nil {
			return err
		}
	}
	return nil
}

// countRows returns how many rows some slices have, superseded ones included.
func (l *Ledger) countRows(ctx context.Context, in []query.Slice) (map[query.SliceKey]uint64, uint64, error) {
	counted, err := query.Select[query.Slice](ctx, l.conn, query.Query{SQL: fmt.Sprintf(
		"SELECT cluster, %s AS month, count() AS runs FROM runs AS r WHERE %s GROUP BY ALL",
		query.MonthOfRun, query.InSlices("cluster", query.MonthOfRun, query.KeysOf(in)))})
	sizes, total := map[query.SliceKey]uint64{}, uint64(0)
	for _, s := range counted {
		sizes[s.SliceKey], total = s.Runs, total+s.Runs
	}
	return sizes, total, err
}

func (l *Ledger) build(ctx context.Context, b query.RollupBuild) error {
	found, err := query.Select[query.Slice](ctx, l.conn, b.Survey())
	if err != nil {
		return err
	}
	surveys := map[query.SliceKey]query.Survey{}
	for _, s := range found {
		surveys[s.SliceKey] = s.Survey
	}
	for i, s := range b.Slices {
		survey := surveys[s.SliceKey]
		survey.Mark, survey.Definition, survey.Zone = s.CurrentMark, query.RollupDefinition(b.Measured), b.Zone.String()
		b.Slices[i].Survey = survey
	}
	for _, statement := range b.Inserts() {
		settings := newInsertSettings()
		// A slice's runs are spread over the shards, so no shard can sum it alone.
		settings["parallel_distributed_insert_select"] = 0
		if err := l.conn.Exec(clickhouse.Context(ctx, clickhouse.WithSettings(settings)), statement.SQL); err != nil {
			return err
		}
	}
	// The surveys go last, because they tell readers that the rollups are there.
	in := newInsert(ctx, l.conn, "slice_surveys")
	for _, s := range b.Slices {
		in.putSurvey(s, b.Version)
	}
	return in.finish(nil)
}

func (in *insert) putSurvey(s query.Slice, version uint64) {
	in.label.put("cluster", s.Cluster)
	in.u32.put("month", s.Month)
	in.u64.put("version", version)
	in.u64.put("mark", s.Mark)
	in.u64.put("definition", s.Definition)
	in.label.put("zone", s.Zone)
	in.u64.put("runs", s.Runs)
	in.u32.put("since", s.Since)
	in.u32.put("until", s.Until)
	in.u32.put("last_start", s.LastStart)
	in.flag.put("open", s.Open)
	in.flag.put("mixed", s.Mixed)
	in.texts.put("nonzero", s.Nonzero)
	in.text.put("noted", s.Noted)
	in.endRow()
}
