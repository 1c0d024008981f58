{{addColumns "runs" "wckey LowCardinality(String)" "reservation LowCardinality(String)"}}
