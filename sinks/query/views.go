package query

import "github.com/sluice-hpc/sluice/schemas/sql"

// Views returns the statements that create or replace every view.
func Views(topology sql.Topology) ([]string, error) { return topology.Views() }
