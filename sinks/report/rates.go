package report

import (
	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"

	"github.com/sluice-hpc/sluice/sinks/query"
)

func ofCluster(view, cluster, order string) query.Query {
	return query.Query{
		SQL:  "SELECT * FROM " + view + " WHERE {cluster:String} IN ('', cluster) ORDER BY " + order,
		Args: []driver.NamedValue{clickhouse.Named("cluster", cluster)},
	}
}

// GPUBilling lists the timeline of GPU weights, for one cluster or, given "", all.
func GPUBilling(cluster string) query.Query {
	return ofCluster("gpu_billing", cluster, "cluster, since, partition, gpu_type")
}

// BillingWeights is GPUBilling for every resource.
func BillingWeights(cluster string) query.Query {
	return ofCluster("billing_weights", cluster, "cluster, since, partition, tres")
}

// Snapshots lists what each snapshot replaced.
func Snapshots(cluster string) query.Query {
	return ofCluster("snapshots", cluster, "cluster, since, origin, source")
}

// RGUWeights lists what each GPU model is worth.
func RGUWeights() query.Query {
	return query.Query{SQL: "SELECT * FROM rgu_weights ORDER BY gpu_model, since NULLS FIRST"}
}
