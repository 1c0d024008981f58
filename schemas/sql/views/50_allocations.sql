-- A year is 365 days. A NULL cluster stands for all.
CREATE OR REPLACE VIEW awards AS
SELECT
    r.number AS award_number,
    r.name AS award,
    r.accounts AS accounts,
    nullIf(r.cluster, '') AS cluster,
    toDateTime(r.start, 'UTC') AS start,
    toDateTime(r.end, 'UTC') AS end,
    r.resource AS resource,
    -- Only GPUs have a billed figure.
    if(r.billed AND r.resource != 'cpu', 'billed', 'held') AS measure,
    if(r.average, 'average', 'budget') AS kind,
    r.years AS awarded_years
FROM {{lookup "awards" "number UInt32, name String, accounts Array(String), cluster String, start UInt32, end UInt32, resource String, years Float64, billed Bool, average Bool"}};

{{define "covering"}}(empty({accounts:Array(String)}) OR hasAny({{.}}, {accounts:Array(String)})){{end -}}

-- What was used in each period of [from, to) of the awards that cover some accounts or, given [], of all.
-- Runs are summed before they meet the awards. Only a piece that spans several
-- periods, or an award's start or end, keeps its own times.
CREATE OR REPLACE VIEW award_usage AS
WITH
    chosen AS (SELECT * FROM awards WHERE end > {{zonedFrom}} AND {{template "covering" "accounts"}}),
    (SELECT arraySort(arrayPushBack(groupUniqArrayArray([toInt64(start), toInt64(end)]), 0)) FROM awards) AS edges,
    sums AS (
        WITH
            roundDown(r.piece_from, edges) AS edge,
            r.end_period - r.first_period != 1 OR roundDown(r.piece_to - 1, edges) > edge AS timed
        SELECT
            r.cluster AS cluster, r.account AS account, r.first_period AS first_period, r.end_period AS end_period,
            toUInt32(if(timed, r.piece_from, edge)) AS low,
            toUInt32(if(timed, r.piece_to, 0)) AS high,
            sum(ifNull(r.cpus, 0) * r.seconds) AS cpu,
            sum(ifNull(r.gpus, 0) * r.seconds) AS gpu,
            sum(ifNull(r.rgu, 0) * r.seconds) AS rgu,
            sum(ifNull(r.billed_gpus, 0) * r.seconds) AS billed_gpu,
            sum(ifNull(r.billed_rgu, 0) * r.seconds) AS billed_rgu,
            sum(r.unknown_gpus * r.seconds) AS unknown,
            sum(r.unknown_billed_gpus * r.seconds) AS unknown_billed,
            sum(r.unbilled_gpus * r.seconds) AS unbilled,
            sum(isNull(r.gpus) * r.seconds) AS uncounted
        FROM run_pieces({{byPeriod}}) AS r
        WHERE r.account GLOBAL IN (SELECT arrayJoin(accounts) FROM chosen)
        GROUP BY cluster, account, first_period, end_period, low, high
    ),
    if(s.high = 0, s.low >= a.start AND s.low < a.end,
        greatest(least(toInt64(s.high), toInt64(p.until), toInt64(a.end)) - greatest(toInt64(s.low), toInt64(p.since), toInt64(a.start)), 0)
            / (s.high - s.low)) AS part,
    a.measure = 'billed' AS billed
SELECT
    a.award_number AS award_number,
    p.period AS period,
    any(p.until) AS period_end,
    sum(part * multiIf(a.resource = 'cpu', s.cpu, a.resource = 'gpu', if(billed, s.billed_gpu, s.gpu), billed, s.billed_rgu, s.rgu)) AS used_seconds,
    used_seconds / (365 * 86400) AS used_years,
    sum(part * multiIf(a.resource = 'cpu', 0, a.resource = 'gpu', billed * s.unbilled, billed, s.unknown_billed, s.unknown)) / 3600 AS unknown_gpu_hours,
    sum(part * s.uncounted) / 3600 AS uncounted_job_hours
FROM (SELECT *, arrayJoin(range(first_period, end_period)) AS period_number FROM sums) AS s
JOIN periods({{byPeriod}}) AS p ON p.period_number = s.period_number
JOIN (SELECT *, arrayJoin(accounts) AS account FROM chosen) AS a ON a.account = s.account
WHERE ifNull(a.cluster = s.cluster, true) AND part > 0
GROUP BY award_number, period;

-- Each such award that starts at `from` or later, as it stands at `to`.
CREATE OR REPLACE VIEW allocations AS
WITH
    365 * 86400 AS year,
    greatest(toInt64(least(a.end, {{zonedTo}})) - toInt64(a.start), 0) AS seconds_gone,
    arrayFirstIndex(used -> used >= a.awarded_years * year, arrayCumSum(u.days.2)) AS last_day,
    arraySum(u.days.2) / year AS known_years
SELECT
    a.* EXCEPT (award_number),
    if(known_years = 0 AND u.unknown + u.uncounted > 0, NULL, known_years) AS used_years,
    a.awarded_years - used_years AS left_years,
    -- 1 is a steady use that ends with the award.
    mean_in_use / level AS pace,
    used_years * year / nullIf(seconds_gone, 0) AS mean_in_use,
    a.awarded_years * year / (a.end - a.start) AS level,
    -- The day on which a budget ran out, or will before its end at its pace so far.
    multiIf(a.kind = 'average', NULL, last_day > 0, toDate(u.days[last_day].1, {timezone:String}),
        pace > 1, toDate(toDateTime(toInt64(a.start) + toInt64((a.end - a.start) / greatest(ifNull(pace, 1), 1)), 'UTC'), {timezone:String}), NULL) AS runs_out,
    u.unknown AS unknown_gpu_hours,
    u.uncounted AS uncounted_job_hours
FROM awards AS a
LEFT JOIN (
    SELECT award_number, arraySort(groupArray((period, used_seconds))) AS days, sum(unknown_gpu_hours) AS unknown, sum(uncounted_job_hours) AS uncounted
    FROM award_usage(from = {from:String}, to = {to:String}, every = 'day', timezone = {timezone:String}, accounts = {accounts:Array(String)})
    GROUP BY award_number
) AS u ON u.award_number = a.award_number
WHERE a.start >= {{zonedFrom}} AND {{template "covering" "a.accounts"}};
