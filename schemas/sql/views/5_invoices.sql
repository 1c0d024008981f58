-- Each invoice, as it was closed. A NULL payer stands for usage without an account, or without a supervisor.
CREATE OR REPLACE VIEW invoices AS
SELECT
    r.number AS invoice,
    r.month AS month,
    nullIf(r.payer, '') AS payer,
    toDecimal128(r.amount, 4) AS amount,
    r.currency AS currency,
    r.by AS payer_kind,
    toDateTime(r.since, 'UTC') AS since,
    toDateTime(r.until, 'UTC') AS until,
    r.timezone AS timezone,
    toDateTime(r.closed, 'UTC') AS closed,
    r.change AS change,
    r.warnings AS warnings,
    r.readers AS readers
FROM {{lookup "invoices" "number UInt32, month String, payer String, amount String, currency String, `by` String"
    "since UInt32, until UInt32, timezone String, closed UInt32, change UInt64, warnings Array(String)"
    "readers Array(String)"}};

CREATE OR REPLACE VIEW invoice_lines AS
SELECT
    r.invoice AS invoice,
    r.line AS line,
    r.kind AS kind,
    r.description AS description,
    nullIf(r.month, '') AS usage_month,
    nullIf(r.cluster, '') AS cluster,
    nullIf(r.account, '') AS account,
    nullIf(r.cause, '') AS cause,
    toDecimal128OrNull(nullIf(r.quantity, ''), 6) AS quantity,
    nullIf(r.per, '') AS per,
    toDecimal128OrNull(nullIf(r.price, ''), 18) AS price,
    toDecimal128(r.amount, 4) AS amount
FROM {{lookup "invoice_lines" "invoice UInt32, line UInt32, kind String, description String, month String"
    "cluster String, account String, cause String, quantity String, per String, price String, amount String"}};
