package dimensions

import (
	"math"
	"slices"
	"strings"

	"github.com/sluice-hpc/sluice/pipeline/rates"
	"github.com/sluice-hpc/sluice/schemas"
)

// Slurm holds a job to one limit of each kind: the first that is set by the partition's QOS, the job's QOS or the
// association. OverPartQOS swaps the first two. An association's Grp limits also bind all the associations below it.

// limitKind is what limits that replace one another have in common.
type limitKind struct {
	// per is perJob, perUser, perAccount, or perGroup for a Grp limit.
	per string
	resource
}

const perGroup = "group"

// limit is one number that a QOS or an association sets.
type limit struct {
	limitKind
	setting string
	amount  float64
}

// limitsOf lists the limits that the ledger can judge. suffix ends the names of the settings for each user.
func limitsOf(l *schemas.Limits, suffix string) (all []limit) {
	if l == nil {
		return nil
	}
	addTRES := func(per, setting, list string) {
		for name, count := range schemas.EachTRES(list) {
			if capped := resourceOf(name); capped != (resource{}) {
				all = append(all, limit{limitKind{per, capped}, setting, float64(count)})
			}
		}
	}
	addJobs := func(kind limitKind, setting string, count *uint32) {
		if count != nil {
			all = append(all, limit{kind, setting, float64(*count)})
		}
	}
	addShared := func(per, prefix, suffix string, shared *schemas.SharedLimits) {
		if shared == nil {
			return
		}
		addJobs(limitKind{per, runningJobs}, prefix+"Jobs"+suffix, shared.Running)
		addJobs(limitKind{per, submittedJobs}, prefix+"Submit"+suffix, shared.Submitted)
		addTRES(per, prefix+"TRES"+suffix, shared.Tres)
	}
	if l.MaxWall != nil {
		all = append(all, limit{limitKind{perJob, wallTime}, "MaxWall", float64(*l.MaxWall)})
	}
	addTRES(perJob, "MaxTRES", l.MaxTresPerJob)
	addShared(perUser, "Max", suffix,
		&schemas.SharedLimits{Running: l.MaxRunning, Submitted: l.MaxSubmitted, Tres: l.MaxTresPerUser})
	addShared(perAccount, "Max", "PA", l.PerAccount)
	addShared(perGroup, "Grp", "", l.Group)
	return all
}

// policies are an epoch's partitions and QOS, which decide the runs that each limit binds.
type policies struct {
	epoch      *rates.Epoch
	partitions []*schemas.Partition
	qos        []*schemas.Qos
	// setBy holds the QOS that set each kind of limit.
	setBy map[limitKind][]*schemas.Qos
	// overrun is killWait and the longest OverTimeLimit of the cluster or any partition, in seconds.
	overrun uint32
}

func policiesOf(epoch *rates.Epoch) policies {
	p := policies{
		epoch: epoch, partitions: epoch.Weights.GetWeights().GetPartitions(), qos: epoch.QOS.GetQos().GetQos(),
		setBy: map[limitKind][]*schemas.Qos{}, overrun: epoch.Flags.GetFlags().GetOverTimeLimit(),
	}
	for _, partition := range p.partitions {
		p.overrun = max(p.overrun, partition.GetOverTimeLimit())
	}
	p.overrun += killWait
	for _, qos := range p.qos {
		for _, l := range limitsOf(qos.Limits, "") {
			p.setBy[l.limitKind] = append(p.setBy[l.limitKind], qos)
		}
	}
	return p
}

func (p policies) partitionAndQOSCaps() []capRow { return append(p.partitionCaps(), p.qosCaps()...) }

func (p policies) row(policy string, l limit) capRow {
	row := capRow{Policy: policy, Setting: l.setting, Per: l.per, resource: l.resource, Cap: l.amount}
	if l.resource == wallTime {
		row.Overrun = p.overrun
	}
	return row
}

// partitionsOf returns the names of the partitions that have one of some QOS as their own.
func (p policies) partitionsOf(list ...*schemas.Qos) (names []string) {
	for _, partition := range p.partitions {
		if slices.ContainsFunc(list, func(qos *schemas.Qos) bool { return qos.Name == partition.Qos }) {
			names = append(names, partition.Name)
		}
	}
	return names
}

// namesOf lists the QOS that meet a condition.
func namesOf(list []*schemas.Qos, keep func(*schemas.Qos) bool) string {
	var names []string
	for _, qos := range list {
		if keep(qos) {
			names = append(names, qos.Name)
		}
	}
	return strings.Join(names, ",")
}

func (p policies) partitionCaps() (rows []capRow) {
	exempt := namesOf(p.qos, (*schemas.Qos).GetOverPartitionTime)
	for _, partition := range p.partitions {
		if partition.MaxTime > 0 {
			maxTime := limit{limitKind{perJob, wallTime}, "MaxTime", float64(partition.MaxTime)}
			row := p.row("partition "+partition.Name, maxTime)
			row.Partitions, row.ExceptQOS = partition.Name, exempt
			rows = append(rows, row)
		}
	}
	return rows
}

func (p policies) qosCaps() (rows []capRow) {
	for _, qos := range p.qos {
		own := p.partitionsOf(qos)
		for _, l := range limitsOf(qos.Limits, "PU") {
			if qos.Relative && l.isTRES() {
				total := p.installed(own, l.resource)
				if total == 0 {
					continue
				}
				l.amount = math.Floor(total * min(l.amount, 100) / 100)
			}
			row, rivals := p.row("qos "+qos.Name, l), p.setBy[l.limitKind]
			row.QOS, row.Partitions = qos.Name, strings.Join(own, ",")
			if len(own) > 0 {
				row.ExceptQOS = namesOf(rivals, func(rival *schemas.Qos) bool {
					return rival != qos && rival.OverPartitionQos
				})
			}
			if !qos.OverPartitionQos {
				row.ExceptPartitions = strings.Join(p.partitionsOf(rivals...), ",")
			}
			if l.per == perGroup {
				row.Per = perQOS
			}
			rows = append(rows, row)
		}
	}
	return rows
}

// installed returns what a Relative QOS takes its percentages of: the amount of a resource in its partition, or in
// the cluster if it has none. It is 0 if that is not known.
func (p policies) installed(partitions []string, capped resource) (total float64) {
	var census []rates.Hosts
	if len(partitions) == 0 {
		census = p.epoch.AllHosts()
	} else {
		census = p.epoch.PartitionHosts(partitions[0]) // Slurm allows such a QOS only one.
	}
	for _, hosts := range census {
		if hosts.Group == nil {
			return 0
		}
		each := map[resource]float64{cpus: float64(hosts.Group.Cpus), memory: float64(hosts.Group.MemMib), nodes: 1}
		for _, held := range hosts.Group.Gpus {
			each[gpus] += float64(held.Count)
			if held.Type != "" {
				each[resource{gpus.Name, held.Type}] += float64(held.Count)
			}
		}
		total += each[capped] * float64(hosts.Count)
	}
	return total
}

func (p policies) associationCaps(t *tree, of member) (rows []capRow) {
	var ownPartitions []string
	for _, a := range t.associations[of] {
		if a.Partition != "" {
			ownPartitions = append(ownPartitions, a.Partition)
		}
	}
	for _, a := range t.associations[of] {
		for _, l := range limitsOf(a.Limits, "") {
			if l.per == perUser && l.isTRES() { // This is how format 1 has a user's GrpTRES.
				l.per, l.setting = perGroup, "GrpTRES"
			}
			// An account's other limits are only defaults, which sacctmgr repeats on the rows of its users.
			if a.User == "" && l.per != perGroup {
				continue
			}
			row := p.row(strings.TrimSpace("association "+a.Account+" "+a.Partition), l)
			row.Account, row.User, row.Partitions = a.Account, a.User, a.Partition
			exceptQOS, exceptPartitions := p.overriding(l.limitKind)
			if a.User == "" {
				row.Per, row.Subaccounts = perAccount, strings.Join(t.below(a.Account), ",")
			} else if l.per == perGroup {
				row.Per = perUser
			}
			// A user's association for a partition replaces their general one there.
			if a.User != "" && a.Partition == "" {
				exceptPartitions = append(exceptPartitions, ownPartitions...)
			}
			row.ExceptQOS, row.ExceptPartitions = exceptQOS, strings.Join(exceptPartitions, ",")
			rows = append(rows, row)
		}
	}
	return rows
}

// overriding returns the QOS and the partitions whose jobs an association's limit of some kind does not bind.
func (p policies) overriding(kind limitKind) (qos string, partitions []string) {
	setters := p.setBy[kind]
	if kind.per == perUser {
		setters = slices.Concat(setters, p.setBy[limitKind{perAccount, kind.resource}])
	}
	qos = namesOf(p.qos, func(qos *schemas.Qos) bool {
		return slices.Contains(setters, qos) || kind.isTRES() && qos.LimitFactor > 1
	})
	return qos, p.partitionsOf(setters...)
}
