-- Format 1 built its views on runs from these steps. Each is now made whole by the query builder.
DROP VIEW IF EXISTS ledger_figures;
DROP VIEW IF EXISTS runs_between;
DROP VIEW IF EXISTS queue_pieces;
DROP VIEW IF EXISTS decay_plan;
DROP VIEW IF EXISTS decayed_usage;
DROP VIEW IF EXISTS fairshare_tree;
