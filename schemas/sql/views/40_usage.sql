{{- /* Periods have numbers that rise by one. An hour always lasts 3,600 s. Any other `every` gives one period. */ -}}
{{define "hour_shift"}}positiveModulo(timeZoneOffset(toDateTime({{zonedFrom}}, {timezone:String})), 3600){{end -}}
{{define "period_number" -}}
toInt32(if({every:String} = 'hour', toInt32(intDiv(toUInt32({{.}}) + {{template "hour_shift"}}, 3600)),
        if({every:String} = 'day', toRelativeDayNum({{.}}, {timezone:String}),
        if({every:String} = 'week', toInt32(intDiv(toRelativeDayNum({{.}}, {timezone:String}) + 3, 7)),
        if({every:String} = 'month', toInt32(toRelativeMonthNum({{.}}, {timezone:String})) - 1,
        if({every:String} = 'year', toYear({{.}}, {timezone:String}), 0))))))
{{- end -}}
{{define "period_start" -}}
toInt64(if({every:String} = 'hour', ({{.}}) * 3600 - {{template "hour_shift"}},
        if({every:String} IN ('day', 'week', 'month', 'year'), toInt64(toDateTime(
            if({every:String} = 'day', toDate(toUInt16({{.}})),
            if({every:String} = 'week', toDate(toUInt16(({{.}}) * 7 - 3)),
            if({every:String} = 'month', makeDate(intDiv({{.}}, 12), ({{.}}) % 12 + 1, 1), makeDate({{.}}, 1, 1)))), {timezone:String})),
        if({{.}} = 0, toInt64({{zonedFrom}}), toInt64({{zonedTo}})))))
{{- end -}}

-- The hours, days, weeks (from Monday), months or years of a time zone that
-- overlap [from, to). `since` and `until` are cut to it.
CREATE OR REPLACE VIEW periods AS
SELECT
    arrayJoin(range({{template "period_number" zonedFrom}}, {{template "period_number" (print "(" zonedTo " - 1)")}} + 1)) AS period_number,
    toDateTime({{template "period_start" "period_number"}}, {timezone:String}) AS period,
    greatest(toDateTime(period, 'UTC'), {{zonedFrom}}) AS since,
    least(toDateTime({{template "period_start" "period_number + 1"}}, 'UTC'), {{zonedTo}}) AS until,
    toInt64(until) - toInt64(since) AS period_seconds
WHERE throwIf({every:String} NOT IN ('hour', 'day', 'week', 'month', 'year', 'all'), 'every must be hour, day, week, month, year or all') = 0;

-- The runs that waited or ran in [from, to), and the part of each that lies in it.
CREATE OR REPLACE VIEW runs_between AS
SELECT
    r.*,
    r.start_time != 0 AND r.start_time < {{to}} AS ran,
    greatest(toInt64(r.start_time), toInt64({{from}})) AS ran_from,
    least(toInt64(r.until), toInt64({{to}})) AS ran_to,
    -- Suspended time is spread evenly, as no record says when it fell.
    if(r.suspended = 0, 1., r.elapsed / greatest(toInt64(r.until) - toInt64(r.start_time), 1)) AS density,
    (ran_to - ran_from) * ran * density + 0 AS seconds
FROM ledger_figures AS r
WHERE {{template "reaching" from}}
    AND r.submit_time < {{to}} AND (r.until > {{from}} OR r.member_time >= {{from}});

{{/* The pieces of each row of a source. Its steps are subqueries, since ClickHouse analyses an alias anew at each use. */ -}}
{{define "pieces" -}}
SELECT
    *,
    greatest({{template "period_start" "first_period"}}, ran_from) AS piece_from,
    least({{template "period_start" "end_period"}}, ran_to) AS piece_to,
    piece_to - piece_from AS piece_seconds,
    piece_seconds * density AS seconds
FROM (
    WITH least(bitOr(head, 15) + 1, tail) AS low_cut, greatest(bitAnd(tail, -16), low_cut) AS high_cut
    SELECT
        *,
        arrayJoin(range(toUInt8(if(low_cut = tail, least(tail - head + 1, 3), 5)))) AS piece,
        toInt32(multiIf(piece = 0, head, piece = 1, tail, piece = 2, head + 1, piece = 3, high_cut, low_cut)) AS first_period,
        toInt32(multiIf(piece = 0, head + 1, piece = 1, tail + 1, piece = 2, low_cut, piece = 3, tail, high_cut)) AS end_period
    FROM (
        SELECT
            cluster, run_hash, key_id, job_id, account, user, `group`, partition, qos, state, gpu_model, billed_by,
            member_time, start_time, until, allocated, node_count, cpus, mem_mib, billing, gpus, rgu, billed_gpus, billed_rgu,
            unknown_gpus, unknown_billed_gpus, unbilled_gpus, overbilled_gpus, overbilled_rgu, requested_cpus, requested_gpus,
            cpu_seconds, scaling, ran_from, ran_to, density,
            {{template "period_number" "toDateTime(ran_from, 'UTC')"}} AS head,
            {{template "period_number" "toDateTime(greatest(ran_from, ran_to - 1), 'UTC')"}} AS tail
        FROM {{.}}
    )
)
{{- end -}}

-- Each run in at most five pieces: its first period, its last, and the whole
-- periods between them, cut at multiples of 16. Runs then have few distinct
-- pieces, which can be summed first and spread over their periods afterwards.
-- `seconds` is for all of a piece's periods together.
CREATE OR REPLACE VIEW run_pieces AS
{{template "pieces" (print "runs_between(" zonedBetween ") WHERE ran")}};

-- The time that runs spent in the queue in [from, to). A range of tasks waits once for each task.
CREATE OR REPLACE VIEW queued_between AS
SELECT
    r.*,
    greatest(toInt64(r.queued_time), toInt64({{from}})) AS ran_from,
    least(toInt64(if(r.start_time = 0, r.until, r.start_time)), toInt64({{to}})) AS ran_to,
    toFloat64(greatest(r.range_tasks, 1)) AS density,
    (ran_to - ran_from) * density AS seconds
FROM ledger_figures AS r
WHERE {{template "reaching" from}}
    AND r.submit_time < {{to}} AND ran_to > ran_from;

CREATE OR REPLACE VIEW queue_pieces AS
{{template "pieces" (print "queued_between(" zonedBetween ")")}};

-- One row for each run and each period in which it ran.
CREATE OR REPLACE VIEW usage AS
WITH if(r.end_period - r.first_period = 1, r.seconds, p.period_seconds * r.density) / 3600 AS run_hours
SELECT
    p.period AS period,
    r.cluster AS cluster,
    if(r.job_id = 0, r.key_id, r.job_id) AS job_id,
    r.account AS account,
    r.user AS user,
    r.`group` AS `group`,
    r.partition AS partition,
    r.qos AS qos,
    r.state AS state,
    r.gpu_model AS gpu_model,
    r.billed_by AS billed_by,
    r.allocated AS allocated_tres,
    r.member_time AS member_time,
    run_hours AS hours,
    r.cpus * run_hours AS cpu_hours,
    r.gpus * run_hours AS gpu_hours,
    r.rgu * run_hours AS rgu_hours,
    r.billed_rgu * run_hours AS billed_rgu_hours,
    r.unknown_gpus * run_hours AS unknown_gpu_hours,
    r.unknown_billed_gpus * run_hours AS unknown_billed_gpu_hours,
    r.billing * run_hours AS billing_hours,
    r.overbilled_gpus * run_hours AS overbilled_gpu_hours,
    r.overbilled_rgu * run_hours AS overbilled_rgu_hours
FROM (SELECT *, arrayJoin(range(first_period, end_period)) AS period_number FROM run_pieces({{byPeriod}})) AS r
JOIN periods({{byPeriod}}) AS p ON p.period_number = r.period_number;

-- The job series: the columns of `jobs` for the runs that waited or ran in
-- [from, to), with the part that lies in it and the key that tells runs apart.
CREATE OR REPLACE VIEW job_series AS
SELECT {{template "job_columns"}},
    r.ran AS ran,
    if(r.ran, toDateTime(r.ran_from, 'UTC'), NULL) AS clipped_start_time,
    if(r.ran OR r.ended AND r.until <= {{to}}, toDateTime(r.ran_to, 'UTC'), NULL) AS clipped_end_time,
    r.seconds AS clipped_elapsed,
    r.unknown_gpus AS unknown_gpus,
    r.unknown_billed_gpus AS unknown_billed_gpus,
    r.unbilled_gpus AS unbilled_gpus,
    r.member_time AS member_time,
    r.key_id AS key_id,
    r.key_task AS key_task,
    r.run_hash AS run_hash,
    r.job_id AS raw_job_id
FROM runs_between({{between}}) AS r;

-- What monitoring saw of the runs that may have run in [from, to). Shares run from 0 to 1.
CREATE OR REPLACE VIEW measured AS
SELECT
    m.* EXCEPT (fetched_ms, revision),
    {{template "run_hash" "m"}} AS run_hash,
    -- The part of the run's GPU time that counts as used. The rest is wasted.
    if(isFinite(m.gpu_utilization), least(greatest(m.gpu_utilization, 0), 1), NULL) AS used_share
FROM measurements AS m FINAL
WHERE m.submit_time < {{to}}
    AND m.submit_time >= (SELECT min(submit_time) FROM runs WHERE reach >= {{from}} AND submit_time < {{to}} AND start_time != 0);
