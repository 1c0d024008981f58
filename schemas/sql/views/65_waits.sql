-- The runs that started in [from, to), in the period of their start.
CREATE OR REPLACE VIEW waits AS
WITH
    toUInt32(if(ifNull(r.gpus, 0) > 0, ifNull(r.gpus, 0), ifNull(r.cpus, 0))) AS amount,
    -- 1, 2, 3-4, 5-8 and so on.
    toUInt8(if(amount = 0, 0, bitCount(roundToExp2(amount * 2 - 1) - 1) + 1)) AS step,
    arrayMap(i -> if(i < 2, toString(i + 1), concat(toString(intExp2(i - 1) + 1), '-', toString(intExp2(i)))), range(33)) AS ranges
SELECT
    r.* EXCEPT (backfilled),
    toDateTime({{template "period_start" "start_period"}}, {timezone:String}) AS period,
    {{template "period_number" "r.start_time"}} AS start_period,
    -- Seconds free to start, and before that behind a dependency, a hold or a begin time.
    toUInt32(r.start_time - r.queued_time) AS wait,
    toUInt32(r.queued_time - r.submit_time) AS held,
    if(r.format IN ({{format "SLURM_JSON"}}, {{format "SLURM_TEXT"}}), r.backfilled, NULL) AS backfilled,
    if(r.gpus IS NULL OR step = 0, 0, step + (ifNull(r.gpus, 0) > 0) * 33) AS size_class,
    arrayConcat(['unknown'], arrayMap(span -> concat(span, ' CPU'), ranges), arrayMap(span -> concat(span, ' GPU'), ranges))[size_class + 1] AS size
FROM ledger_figures AS r
WHERE {{template "reaching" zonedFrom}}
    AND r.submit_time < {{zonedTo}} AND r.start_time >= {{zonedFrom}} AND r.start_time < {{zonedTo}};

-- The weighted terms of a pending job's priority, each time that the scraper asked sprio.
CREATE OR REPLACE VIEW priorities AS
SELECT cluster, job_id, at, age, fair_share, partition, qos, total
FROM priority_terms FINAL;
