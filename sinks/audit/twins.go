package audit

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"slices"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/sluice-hpc/sluice/pipeline/convert"
	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sinks/query"
	"github.com/sluice-hpc/sluice/sinks/table"
)

// checkTwins finds runs that the ledger has twice: under two time zones, or under two clusters' names.
func (a *Audit) checkTwins(ctx context.Context) ([]Finding, error) {
	clusters, err := readClusters(ctx, a.Reader)
	if err != nil {
		return nil, err
	}
	var findings []Finding
	for _, cluster := range clusters {
		if a.Extent.Cluster != "" && a.Extent.Cluster != cluster {
			continue
		}
		twins, err := a.zoneTwins(ctx, cluster)
		if err != nil {
			return nil, err
		}
		if twins.runs > 0 {
			findings = append(findings, twins.finding(cluster))
		}
	}
	if len(clusters) < 2 {
		return findings, nil
	}
	copies, err := a.copies(ctx)
	return append(findings, copies...), err
}

// zoneTwins sums the second copies of a cluster's runs.
type zoneTwins struct {
	discrepancy
	// changes are those that the copies came with.
	changes []uint64
}

func (t *zoneTwins) finding(cluster string) Finding {
	remedy := "they were stored before changes had numbers: `sluice forget --cluster " + cluster + "`, and import again"
	if slices.Sort(t.changes); len(t.changes) > 0 {
		remedy = fmt.Sprintf("take back the import that had the wrong zone, as `sluice history` tells, with one of %s",
			query.JoinEach(t.changes, func(change uint64) string { return fmt.Sprintf("`sluice undo %d`", change) }))
	}
	return Finding{
		Cluster: cluster, Fault: true, GPUHours: t.gpuHours, Remedy: remedy, Runs: runsOfJob(t.lowestID),
		Cause: fmt.Sprintf("%s stored twice, with all times a zone offset apart, such as job %d",
			table.Counted(t.runs, "run"), t.lowestID),
	}
}

func (a *Audit) zoneTwins(ctx context.Context, cluster string) (twins zoneTwins, err error) {
	extent := a.Extent
	extent.Cluster = cluster
	// Jobs with two submit times that differ by whole quarters of an hour are few. Only they are read whole.
	candidates, err := query.Select[struct {
		ID uint64 `ch:"id"`
	}](ctx, a.Reader.Conn(), extent.query(`
		SELECT DISTINCT any(key_id) AS id FROM runs WHERE `+within+`
		GROUP BY cityHash64(key_id, key_task, attempt, toUInt32(submit_time) % {step:UInt32})
		HAVING min(submit_time) != max(submit_time) ORDER BY id`, clickhouse.Named("step", convert.ZoneStep)))
	if err != nil {
		return twins, err
	}
	const idsAtOnce = 20_000
	converter := convert.New(a.Book)
	for some := range slices.Chunk(candidates, idsAtOnce) {
		filter := schemas.RunFilter{Cluster: cluster, From: extent.From, To: extent.To}
		for _, candidate := range some {
			filter.IDs = append(filter.IDs, candidate.ID)
		}
		byJob := map[schemas.RunKey][]schemas.Report{}
		if err := a.Ledger.EachStored(ctx, filter, func(stored schemas.Report) error {
			job := stored.Job.Key()
			job.Submit = 0
			byJob[job] = append(byJob[job], stored)
			return nil
		}); err != nil {
			return twins, err
		}
		for _, runs := range byJob {
			twins.addOfJob(converter, runs)
		}
	}
	return twins, nil
}

func (t *zoneTwins) addOfJob(converter *convert.Converter, runs []schemas.Report) {
	slices.SortFunc(runs, func(a, b schemas.Report) int { return cmp.Compare(a.Job.Submit, b.Job.Submit) })
	const mostCopies = 3 // more runs in a row are those of a job that repeats on a schedule
	for _, near := range stretches(runs, func(a, b schemas.Report) bool {
		return b.Job.Submit-a.Job.Submit < convert.LongestZoneShift
	}) {
		for i := 1; i < len(near) && len(near) <= mostCopies; i++ {
			if !convert.AreTwins(near[i-1].Job, near[i].Job) {
				continue
			}
			run := converter.Run(near[i].Cluster, near[i].Job)
			t.add(run.Key.ID, gpuHoursOf(&run))
			for _, twin := range near[i-1 : i+1] {
				if twin.Change != 0 && !slices.Contains(t.changes, twin.Change) {
					t.changes = append(t.changes, twin.Change)
				}
			}
		}
	}
}

// copies finds clusters that share runs with the same id, user and times. A large ledger is sampled by job id, since
// such a slip copies a whole file.
func (a *Audit) copies(ctx context.Context) ([]Finding, error) {
	everyCluster := a.Extent
	everyCluster.Cluster = ""
	pairs, err := query.Select[struct {
		First    string  `ch:"first"`
		Second   string  `ch:"second"`
		Runs     uint64  `ch:"runs"`
		Job      uint64  `ch:"job"`
		GPUHours float64 `ch:"gpu_hours"`
	}](ctx, a.Reader.Conn(), everyCluster.query(`
		WITH (SELECT intDiv(count(), 2000000) + 1 FROM runs) AS one_in
		SELECT first, second, toUInt64(count() * any(one_in)) AS runs, min(id) AS job,
			toFloat64(sum(gpu_seconds) * any(one_in) / 3600) AS gpu_hours
		FROM (
			SELECT CAST(min(cluster) AS String) AS first, CAST(max(cluster) AS String) AS second, any(key_id) AS id,
				any(ifNull(gpus, 0) * (proven_until - start_time)) AS gpu_seconds
			FROM runs WHERE ended AND start_time > 0 AND intHash32(key_id) % one_in = 0 AND `+within+`
			GROUP BY cityHash64(submit_time, key_id, key_task, start_time, proven_until, user) HAVING first != second)
		GROUP BY first, second ORDER BY first, second`))
	var findings []Finding
	for _, pair := range pairs {
		if a.Extent.Cluster == pair.Second {
			pair.First, pair.Second = pair.Second, pair.First
		}
		findings = append(findings, Finding{
			Cluster: pair.First, Fault: true, GPUHours: pair.GPUHours, Runs: runsOfJob(pair.Job),
			Cause: fmt.Sprintf("about %s with the same id, user and times as in cluster %s, such as job %d",
				table.Counted(pair.Runs, "run"), pair.Second, pair.Job),
			Remedy: fmt.Sprintf("undo the import that named the wrong cluster; `sluice explain --cluster %s %d` "+
				"shows where the run came from", pair.First, pair.Job),
		})
	}
	return findings, err
}

func runsOfJob(id uint64) url.Values { return url.Values{"job": {fmt.Sprint(id)}} }
