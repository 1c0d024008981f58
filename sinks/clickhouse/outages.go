package clickhouse

import (
	"context"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/schemas/hostlist"
)

func (in *insert) putOutage(from *schemas.Provenance, outage *schemas.Outage) {
	hosts, _ := hostlist.Expand(outage.Nodes) // the batch was validated
	in.label.put("kind", outage.Kind.Word())
	in.text.put("name", outage.Name)
	in.i64.put("since", outage.Since)
	in.i64.put("until", outage.Until)
	in.text.put("nodes", outage.Nodes)
	in.texts.put("hosts", hosts)
	in.u32.put("cpus", outage.Cpus)
	in.u32.put("gpus", outage.Gpus)
	in.text.put("reason", outage.Reason)
	in.u32.put("id", outage.ReservationId)
	in.u32.put("change", uint32(from.Change))
	in.u64.put("sequence", from.Sequence)
	in.endEvent(from)
}

func (l *Ledger) eachOutage(ctx context.Context, visit schemas.BatchVisitor) error {
	var o schemas.Outage
	var kind string
	const columns = "sequence, kind, name, toInt64(since), toInt64(until), nodes, cpus, gpus, reason, id"
	targets := []any{&kind, &o.Name, &o.Since, &o.Until, &o.Nodes, &o.Cpus, &o.Gpus, &o.Reason, &o.ReservationId}
	return l.eachItem(ctx, columns, "outage_records", targets, func() *schemas.Batch {
		o.Kind = schemas.OutageKindOf(kind)
		return &schemas.Batch{Outages: []*schemas.Outage{&o}}
	}, visit)
}
