-- What an hour of the run costs; NULL where it cannot be priced.
{{addColumns "runs" "hourly_cost Nullable(Float64)"}}
