package dimensions

import (
	"slices"
	"strings"

	"github.com/sluice-hpc/sluice/pipeline/rates"
	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/schemas/site"
)

// capRow is one number of a policy, and the runs that it binds. The view `caps` says how the selectors combine.
// Lists have commas between their names.
type capRow struct {
	Policy string `json:"policy"`
	// Setting is the name under which the number is set, such as MaxTRESPU.
	Setting string `json:"setting"`

	Partitions       string `json:"partitions,omitempty"`
	QOS              string `json:"qos,omitempty"`
	Account          string `json:"account,omitempty"`
	Subaccounts      string `json:"subaccounts,omitempty"`
	User             string `json:"user,omitempty"`
	ExceptPartitions string `json:"except_partitions,omitempty"`
	ExceptQOS        string `json:"except_qos,omitempty"`

	Per string `json:"per"`
	resource
	Cap float64 `json:"cap"`
	// Overrun is how many seconds past its own time limit a job may run. Only caps on time have it.
	Overrun uint32 `json:"overrun,omitempty"`
}

// What a cap counts together.
const (
	perJob     = "job"
	perUser    = "user"
	perAccount = "account"
	perQOS     = "qos"
)

// resource is what a cap limits. The zero value is one that the ledger cannot judge.
type resource struct {
	Name    string `json:"resource"`
	GPUType string `json:"gpu_type,omitempty"`
}

var (
	wallTime      = resource{Name: "seconds"}
	runningJobs   = resource{Name: "running_jobs"}
	submittedJobs = resource{Name: "submitted_jobs"}
	cpus          = resource{Name: "cpus"}
	gpus          = resource{Name: "gpus"}
	memory        = resource{Name: "mem_mib"}
	nodes         = resource{Name: "nodes"}
)

var cappedTRES = map[string]resource{
	schemas.TRESCPU: cpus, schemas.TRESGPU: gpus, schemas.TRESMem: memory,
	schemas.TRESNode: nodes, schemas.TRESBilling: {Name: "billing"},
}

func resourceOf(tres string) resource {
	if label, typed := strings.CutPrefix(tres, schemas.TRESTypedGPU); typed {
		return resource{gpus.Name, label}
	}
	return cappedTRES[tres]
}

func (r resource) isTRES() bool { return r != wallTime && r != runningJobs && r != submittedJobs }

// killWait is the few minutes that a scheduler may take to end a job at its time limit, in seconds.
const killWait = 300

func capRows(cluster *rates.Cluster) []dated[capRow] {
	// The associations are many and the nodes may change often, so neither list follows both.
	withNodes := changingEpochs(cluster,
		func(e *rates.Epoch) inputs { return inputs{e.Weights, e.Flags, e.QOS, e.Nodes} })
	withoutNodes := changingEpochs(cluster, func(e *rates.Epoch) inputs { return inputs{e.Weights, e.Flags, e.QOS} })
	rows := slices.Concat(
		whileUnchanged(withNodes, func(e *rates.Epoch) []capRow { return policiesOf(e).partitionAndQOSCaps() }),
		overAssociations(cluster, withoutNodes,
			func(e *rates.Epoch) memberRows[capRow] { return policiesOf(e).associationCaps }))
	// A scraper sees a change some time after it was made. Either cap may have held in between, so neither is judged.
	lastSeen := map[int64]int64{}
	for _, snapshot := range cluster.InForce() {
		if snapshot.PreviousSeen != 0 {
			lastSeen[snapshot.Since] = min(snapshot.PreviousSeen, snapshot.Since)
		}
	}
	for i, row := range rows {
		if seen, found := lastSeen[row.Until]; found {
			rows[i].Until = max(row.Since, seen)
		}
	}
	for _, policy := range cluster.Settings.Limits {
		since, until := cluster.Bounds(policy.Span)
		for _, row := range siteCaps(policy) {
			rows = append(rows, dated[capRow]{since, until, row})
		}
	}
	return rows
}

// siteCaps returns the caps of a policy in the site file, where 0 is no cap.
func siteCaps(p site.Policy) []capRow {
	rows := []capRow{
		{Setting: "max_time", Per: perJob, resource: wallTime, Cap: p.MaxTime.Seconds(), Overrun: killWait},
		{Setting: "max_running", Per: perUser, resource: runningJobs, Cap: float64(p.MaxRunning)},
		{Setting: "max_submitted", Per: perUser, resource: submittedJobs, Cap: float64(p.MaxSubmitted)},
	}
	inNodes := func(per string, count float64) []capRow {
		setting := "nodes_per_" + per
		return []capRow{
			{Setting: setting, Per: per, resource: cpus, Cap: count * float64(p.Node.CPUs)},
			{Setting: setting, Per: per, resource: gpus, Cap: count * float64(p.Node.GPUs)},
			{Setting: setting, Per: per, resource: memory, Cap: count * p.Node.MemGiB * 1024},
		}
	}
	rows = slices.Concat(rows, inNodes(perJob, p.NodesPerJob), inNodes(perUser, p.NodesPerUser))
	for i := range rows {
		rows[i].Policy, rows[i].Partitions = p.Name, strings.Join(p.Partitions, ",")
	}
	return slices.DeleteFunc(rows, func(row capRow) bool { return row.Cap <= 0 })
}
