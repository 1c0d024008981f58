-- A run may hold part of a GPU.
{{modifyColumn "runs" "gpus Nullable(Float64)"}}
