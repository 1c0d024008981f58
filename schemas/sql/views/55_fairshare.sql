-- Slurm's tree of accounts and users. `path` runs from the top down to the
-- account, without the root and the accounts that have Fairshare=parent.
CREATE OR REPLACE VIEW associations AS
SELECT
    cluster,
    toDateTime(r.since, 'UTC') AS since,
    {{openEnd "r.until"}} AS until,
    r.account AS account,
    r.user AS user,
    r.partition AS partition,
    r.shares AS shares,
    r.from_parent AS shares_from_parent,
    arrayFilter(name -> name != '', splitByChar(',', r.path)) AS path
FROM {{lookup "associations" "since UInt32, until UInt32, account String, user String, partition String, shares UInt32, from_parent Bool, path String"}};

CREATE OR REPLACE VIEW qos AS
SELECT cluster, toDateTime(r.since, 'UTC') AS since, {{openEnd "r.until"}} AS until, r.name AS qos, r.usage_factor AS usage_factor
FROM {{lookup "qos" "since UInt32, until UInt32, name String, usage_factor Float64"}};

-- A half_life of 0 turns decay off.
CREATE OR REPLACE VIEW priority_settings AS
SELECT
    cluster,
    toDateTime(r.since, 'UTC') AS since,
    {{openEnd "r.until"}} AS until,
    r.algorithm AS algorithm,
    r.half_life AS half_life,
    r.dampening AS dampening,
    r.reset_period AS reset_period
FROM {{lookup "priority" "since UInt32, until UInt32, algorithm String, half_life UInt32, dampening Float64, reset_period String"}};

{{/* When Slurm last cleared all usage, at or before an instant; 0 if never. Its weeks start on Sunday. */ -}}
{{define "last_reset" -}}
toUInt32(if(reset_days = 0, 0, toUInt32(toDateTime(multiIf(
        reset_days = 1, toDate(toDateTime({{.}}, zone)), reset_days = 7, toStartOfWeek(toDateTime({{.}}, zone), 0),
        reset_days = 31, toStartOfMonth(toDateTime({{.}}, zone)), reset_days = 92, toStartOfQuarter(toDateTime({{.}}, zone)),
        toStartOfYear(toDateTime({{.}}, zone))), zone))))
{{- end -}}

-- What fair share at some instants (Unix seconds) depends on, by the settings in
-- force at the last of them or else by Slurm's defaults. Nothing changes between
-- two `cuts`. The first lies 30 half-lives back, where usage is down to a billionth.
CREATE OR REPLACE VIEW decay_plan AS
WITH
    arraySort({instants:Array(UInt32)}) AS instants,
    assumeNotNull((SELECT if(any(timezone) = '', 'UTC', any(timezone)) FROM cluster_settings WHERE cluster = {cluster:String})) AS zone
SELECT
    algorithm, half_life, dampening, instants, resets, next_resets,
    arraySort(arrayDistinct(arrayFilter(t -> t >= horizon AND t <= instants[-1],
        arrayConcat([horizon], instants, resets, (SELECT groupUniqArray(toUInt32(since)) FROM qos WHERE cluster = {cluster:String}))))) AS cuts
FROM (
    SELECT *,
        toUInt32(greatest(if(half_life = 0, 0, toInt64(instants[1]) - 30 * half_life), resets[1])) AS horizon,
        arrayMap(t -> {{template "last_reset" "t"}}, arrayMap(t -> t + reset_days * 86400 + 7200, resets)) AS next_resets
    FROM (
        SELECT *, arrayMap(t -> {{template "last_reset" "t"}}, instants) AS resets
        FROM (
            SELECT
                ifNull(anyOrNull(s.algorithm), 'fair_tree') AS algorithm,
                ifNull(anyOrNull(s.half_life), 604800) AS half_life,
                ifNull(anyOrNull(s.dampening), 1) AS dampening,
                transform(any(s.reset_period), ['daily', 'weekly', 'monthly', 'quarterly', 'yearly'], [1, 7, 31, 92, 366], 0) AS reset_days
            FROM priority_settings AS s
            WHERE s.cluster = {cluster:String} AND s.since <= instants[-1] AND ifNull(s.until > instants[-1], true)
        )
    )
);

{{define "plan" -}}
cluster = {cluster:String}, measure = {measure:String}, half_life = {half_life:UInt32},
    instants = {instants:Array(UInt32)}, resets = {resets:Array(UInt32)}, cuts = {cuts:Array(UInt32)}
{{- end -}}

-- Usage as it had decayed by each instant of a plan, on one cluster or, given '',
-- on all. `measure` is billing, which QOS usage factors scale, or rgu.
CREATE OR REPLACE VIEW decayed_usage AS
WITH
    {instants:Array(UInt32)} AS instants,
    {cuts:Array(UInt32)} AS cuts,
    {half_life:UInt32} AS half_life,
    cuts[1] AS horizon,
    stretches AS (
        WITH
            greatest(toUInt32(r.start_time), horizon) AS ran_from,
            least(toUInt32(r.until), instants[-1]) AS ran_to,
            transform(roundDown(ran_from, cuts), cuts, arrayEnumerate(cuts), toUInt32(0)) AS first_cut,
            transform(roundDown(toUInt32(ran_to - 1), cuts), cuts, arrayEnumerate(cuts), toUInt32(0)) AS last_cut,
            toInt64(cuts[cut + 1]) - greatest(ran_from, cuts[cut]) AS oldest,
            toInt64(cuts[cut + 1]) - least(ran_to, cuts[cut + 1]) AS newest,
            if({measure:String} = 'rgu', r.rgu, r.billing + toFloat64(r.billing_fraction)) AS rate,
            r.elapsed / (r.until - r.start_time)
                * if(half_life = 0, toFloat64(oldest - newest), (exp2(-newest / half_life) - exp2(-oldest / half_life)) * half_life / ln(2)) AS seconds
        SELECT
            r.account AS account, r.user AS user, r.qos AS qos,
            if(has((SELECT groupUniqArray(partition) FROM associations WHERE cluster = {cluster:String}), r.partition), r.partition, '') AS own_partition,
            arrayJoin(range(first_cut, last_cut + 1)) AS cut,
            sum(ifNull(rate, 0) * seconds) AS used,
            sum(isNull(rate) * seconds) AS unknown
        FROM ledger AS r
        WHERE ({cluster:String} = '' OR r.cluster = {cluster:String}) AND {{template "reaching" "toDateTime({cuts:Array(UInt32)}[1], 'UTC')"}}
            AND r.submit_time < toDateTime(instants[-1], 'UTC')
            AND r.start_time != 0 AND ran_to > ran_from
        GROUP BY account, user, own_partition, qos, cut
    ),
    if(half_life = 0, 1, exp2((toInt64(cuts[s.cut + 1]) - at) / half_life)) AS decay
SELECT
    at, s.account AS account, s.user AS user, s.own_partition AS partition,
    sum(s.used * decay * if({measure:String} = 'rgu' OR q.qos = '', 1, q.usage_factor)) AS usage,
    sum(s.unknown * decay) AS unknown_seconds
FROM stretches AS s
LEFT JOIN (
    SELECT qos, usage_factor, arrayJoin(arrayEnumerate(cuts)) AS cut FROM qos
    WHERE cluster = {cluster:String} AND since <= cuts[cut] AND ifNull(until > cuts[cut], true)
) AS q ON q.qos = s.qos AND q.cut = s.cut
ARRAY JOIN instants AS at, {resets:Array(UInt32)} AS reset
WHERE cuts[s.cut + 1] <= at AND cuts[s.cut] >= reset
GROUP BY at, account, user, partition;

-- The formulas of fair share, applied by a plan.
CREATE OR REPLACE VIEW fairshare_tree AS
WITH
    {instants:Array(UInt32)} AS instants,
    {half_life:UInt32} AS half_life,
    {algorithm:String} AS algorithm,
    tree AS (
        SELECT arrayJoin(instants) AS at, * FROM associations
        WHERE cluster = {cluster:String} AND since <= at AND ifNull(until > at, true)
    ),
    -- Usage goes to a user's association for the partition, or else to the general one.
    nodes AS (
        SELECT
            at, account, user, partition,
            sum(n.usage) AS own_usage, sum(n.unknown) AS own_unknown, max(n.listed) AS listed, max(n.shares) AS shares, max(n.from_parent) AS from_parent,
            max(max(n.path)) OVER (PARTITION BY at, account) AS known_path,
            max(listed) OVER (PARTITION BY at, account) AS account_listed
        FROM (
            SELECT at, account, user, partition, 0. AS usage, 0. AS unknown, true AS listed, shares, shares_from_parent AS from_parent, path
            FROM tree
            UNION ALL
            SELECT
                u.at, u.account, name, if((u.at, u.account, name, u.partition) IN (SELECT at, account, user, partition FROM tree), u.partition, ''),
                if(name = u.user, u.usage, 0), if(name = u.user, u.unknown_seconds, 0), false, 0, false, []
            FROM decayed_usage({{template "plan"}}) AS u
            ARRAY JOIN arrayDistinct([CAST(u.user AS String), '']) AS name
        ) AS n
        GROUP BY at, account, user, partition
    ),
    -- Each node once for each step from the top down to itself.
    steps AS (
        WITH
            if(account_listed, known_path, [account]) AS accounts,
            if(user = '', accounts, arrayPushBack(accounts, concat(account, ',', user, ',', partition))) AS route,
            cityHash64(route[depth]) AS step,
            cityHash64(if(depth = 1, '', route[depth - 1])) AS parent,
            depth = length(route) AS is_own
        SELECT
            at, account, user, partition, listed, shares, from_parent, depth,
            sum(own_usage) OVER same_step AS step_usage,
            sum(own_unknown) OVER same_step AS step_unknown,
            max(shares * is_own) OVER same_step AS step_shares,
            sum(own_usage) OVER same_parent AS parent_usage,
            sum(own_usage * NOT (is_own AND from_parent)) OVER same_parent AS sharing_usage,
            sum(shares * is_own) OVER same_parent AS level_shares,
            is_own AND from_parent AS inherits,
            if(inherits, 1, step_shares / greatest(level_shares, 1)) AS fraction
        FROM nodes
        ARRAY JOIN arrayEnumerate(route) AS depth
        WHERE user != '' OR accounts[-1] = account
        WINDOW same_step AS (PARTITION BY at, step), same_parent AS (PARTITION BY at, parent)
    ),
    routes AS (
        WITH
            arraySort(groupArray((depth, fraction, step_usage, parent_usage, sharing_usage, inherits))) AS way,
            argMin(parent_usage, depth) AS all_usage,
            greatest(all_usage, 1e-300) AS divisor
        SELECT
            at, account, user, partition, listed, shares, from_parent,
            argMax(step_usage, depth) AS usage,
            argMax(step_unknown, depth) AS unknown_seconds,
            usage / nullIf(all_usage, 0) AS usage_share,
            arrayProduct(way.2) AS share,
            -- Single precision lets sums that differ only in the order of their terms tie.
            arrayMap(w -> toFloat32(multiIf(w.6, inf, w.2 = 0, 0, w.3 = 0, inf, w.2 * w.4 / w.3)), way) AS levels,
            -- The classic formula: effective usage, over the share.
            arrayFold((above, w) -> if(w.1 = 1, w.3, w.3 + (above - w.3) * w.2), way, 0.) / divisor / share AS classic_ratio,
            -- DEPTH_OBLIVIOUS: a level counts for less where it pulls against the ratio above it.
            arrayFold((above, w, local) -> multiIf(w.6, above, w.3 = 0, 0., w.1 = 1, w.3 / w.4 / w.2,
                    above * pow(local, if(log2(above) * log2(local) >= 0, 1, 1 / (1 + pow(5 * ln(2) * log2(above), 2))))),
                way, arrayMap(w -> w.3 / w.5 / w.2, way), 1.) AS oblivious_ratio,
            listed AND user != '' AS ranked,
            all_usage = 0 AND max(unknown_seconds) OVER (PARTITION BY at) > 0 AS nothing_known
        FROM steps
        GROUP BY at, account, user, partition, listed, shares, from_parent
    ),
    -- Fair Tree visits users in the order of their levels from the top. A user who ties
    -- with an account, and so has the start of its users' levels, ranks with the first of them.
    visits AS (
        SELECT *, row_number() OVER in_order AS place, lagInFrame(levels, 1, [toFloat32(-1)]) OVER in_order AS previous
        FROM routes
        WINDOW in_order AS (PARTITION BY at, ranked ORDER BY arrayMap(level -> -level, levels) ROWS BETWEEN 1 PRECEDING AND CURRENT ROW)
    ),
    1 - (max(if(arraySlice(v.levels, 1, length(v.previous)) = v.previous, 0, v.place)) OVER (PARTITION BY v.at, v.ranked ORDER BY v.place) - 1)
        / count() OVER (PARTITION BY v.at, v.ranked) AS tree_factor,
    {cluster:String} IN (SELECT cluster FROM partial_clusters) AS partial,
    multiIf({cluster:String} = '', 'several_clusters', partial, 'some_accounts_only',
        NOT max(v.listed) OVER (PARTITION BY v.at), 'no_shares', NOT v.listed, 'no_association', v.nothing_known, 'usage_unknown', NULL) AS lacking,
    v.usage_share / v.share AS excess,
    ifNull(toFloat64(nullIf({next_resets:Array(UInt32)}[indexOf(instants, v.at)], 0)), inf) AS next_reset,
    if(ifNull(excess, 0) <= 1 OR v.usage = 0, v.at, least(next_reset, if(half_life = 0, inf, v.at + half_life * log2(ifNull(excess, 1))))) AS recovery
SELECT
    toDateTime(v.at, 'UTC') AS at,
    {cluster:String} AS cluster,
    v.account AS account,
    v.user AS user,
    v.partition AS partition,
    if(v.usage = 0 AND v.unknown_seconds > 0, NULL, v.usage) AS usage,
    if(partial, NULL, v.usage_share) AS usage_share,
    if(v.listed AND NOT v.from_parent, v.shares, NULL) AS shares,
    if(v.listed AND NOT partial, v.share, NULL) AS share,
    if(lacking IS NULL AND algorithm = 'fair_tree', v.levels[-1], NULL) AS level_fs,
    multiIf(lacking IS NOT NULL, NULL, algorithm = 'fair_tree', if(v.ranked, tree_factor, NULL), v.share = 0, 0,
        exp2(-if(algorithm = 'classic', v.classic_ratio, v.oblivious_ratio) / {dampening:Float64})) AS factor,
    -- When its usage, with no more added, falls to its share of a total that stays as it is.
    if(lacking IS NULL AND isFinite(recovery), toDateTime(toUInt32(least(recovery, 4e9)), 'UTC'), NULL) AS recovered_at,
    v.unknown_seconds AS unknown_seconds,
    lacking AS reason
FROM visits AS v;

-- Fair share at each of some instants, for each account (whose user is empty) and user.
CREATE OR REPLACE VIEW fairshare_history AS
WITH assumeNotNull((
    SELECT (algorithm, half_life, dampening, instants, resets, next_resets, cuts)
    FROM decay_plan(cluster = {cluster:String}, instants = {instants:Array(UInt32)})
)) AS plan
SELECT *
FROM fairshare_tree(cluster = {cluster:String}, measure = {measure:String},
    algorithm = plan.1, half_life = plan.2, dampening = plan.3, instants = plan.4, resets = plan.5, next_resets = plan.6, cuts = plan.7);

CREATE OR REPLACE VIEW fairshare AS
SELECT *
FROM fairshare_history(cluster = {cluster:String}, instants = [toUInt32(parseDateTimeBestEffort({at:String}, 'UTC'))], measure = 'billing');
