package simulate

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"strconv"

	"github.com/sluice-hpc/sluice/schemas/site"
)

// resourceID returns the id of a core, counted from 0, on a node of a pool. OAR has a resource for each core, which is
// tied to one of its node's GPUs.
func (c *Cluster) resourceID(of *pool, node, core int) int {
	id := 1
	for _, p := range c.pools {
		if p == of {
			break
		}
		id += p.nodes * p.cpus
	}
	return id + (node-1)*of.cpus + core
}

// OARSettings returns the entry in the site file that goes with WriteOAR.
func (c *Cluster) OARSettings() site.Settings {
	settings := c.Settings()
	settings.Scheduler = "oar"
	return settings
}

const oarResource = `%s
   "%d" : {"resource_id" : %[2]d, "type" : "default", "state" : "Alive", "network_address" : %q, "host" : %[3]q, ` +
	`"core" : %[2]d, "cpuset" : "%[4]d", "gpu" : %s, "gpu_model" : %s}`

// WriteOARNodes writes the cluster as `oarnodes -J` does.
func (c *Cluster) WriteOARNodes(w io.Writer) error {
	out, before := bufio.NewWriter(w), "{"
	for _, p := range c.pools {
		for i := range p.nodes * p.cpus {
			node, core := i/p.cpus+1, i%p.cpus
			id, gpu, model := c.resourceID(p, node, core), "null", "null"
			if p.gpu != nil { // a GPU takes the number of its first core
				gpu, model = strconv.Itoa(id-core%(p.cpus/p.gpu.perNode)), strconv.Quote(p.gpu.label)
			}
			fmt.Fprintf(out, oarResource, before, id, p.host(node), core, gpu, model)
			before = ","
		}
	}
	fmt.Fprint(out, "\n}\n")
	return out.Flush()
}

type oarEvent struct {
	Type string `json:"type"`
	Date int64  `json:"date"`
}

type oarJob struct {
	ID         uint64     `json:"Job_Id"`
	ArrayID    uint64     `json:"array_id"`
	ArrayIndex uint32     `json:"array_index"`
	ResubmitOf uint64     `json:"resubmit_job_id"`
	Name       string     `json:"name"`
	Owner      string     `json:"owner"`
	Project    string     `json:"project"`
	Queue      string     `json:"queue"`
	State      string     `json:"state"`
	ExitCode   *int       `json:"exit_code"`
	Submit     int64      `json:"submissionTime"`
	Start      int64      `json:"startTime"`
	Stop       int64      `json:"stopTime"`
	Walltime   int64      `json:"walltime"`
	Command    string     `json:"command"`
	Directory  string     `json:"launchingDirectory"`
	Types      []string   `json:"types"`
	Events     []oarEvent `json:"events"`
	Hosts      []string   `json:"assigned_network_address"`
	Resources  []int      `json:"assigned_resources"`
}

var oarKills = map[string]string{
	"TIMEOUT": "WALLTIME", "CANCELLED": "FRAG_JOB_REQUEST",
	"REQUEUED": "BESTEFFORT_KILL", "PREEMPTED": "BESTEFFORT_KILL", "NODE_FAIL": "BESTEFFORT_KILL",
}

// WriteOAR writes the runs that started and ended as OAR 2's `oarstat -f -J`
// does, and returns their totals. A GPU comes with all its cores, so CPUs differ
// from those of c.Runs(). Resubmissions are linked unless the runs are shuffled.
func (c *Cluster) WriteOAR(w io.Writer) (Totals, error) {
	runs := func(yield func(*Run) bool) {
		for r := range c.finishedRuns {
			if p := r.slot.pool; p.gpu != nil {
				r.CPUs = r.GPUs * p.cpus / p.gpu.perNode
			}
			if !yield(r) {
				return
			}
		}
	}
	var id, slurmArray, array uint64
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetIndent("   ", "   ")
	return writeRuns(w, runs, "{", func(row []byte, r *Run) []byte {
		if id++; id > 1 {
			row = append(row, ',')
		}
		if of := cmp.Or(r.ArrayID, r.JobID); of != slurmArray {
			slurmArray, array = of, id
		}
		job := oarJob{
			ID: id, ArrayID: array, ArrayIndex: r.Task + 1, Name: r.Name, Owner: r.User,
			Project: r.Account, Queue: r.Partition,
			State: "Terminated", ExitCode: new(r.ExitCode<<8 | min(r.Signal, 9)),
			Submit: r.Submit, Start: r.Start, Stop: r.End, Walltime: r.TimeLimit,
			Command: fmt.Sprintf("./%s %d", r.Name, r.Task+1), Directory: r.WorkDir, Types: []string{},
			Events: []oarEvent{{"SWITCH_INTO_TERMINATE_STATE", r.End}},
		}
		if kill := oarKills[r.State]; kill != "" {
			job.State, job.ExitCode, job.Events = "Error", nil, []oarEvent{{kill, r.End}}
		}
		if r.Requeued && !c.Shuffle {
			job.ResubmitOf = id - 1
		}
		if r.Requeued || job.Events[0].Type == "BESTEFFORT_KILL" {
			job.Types = []string{"besteffort", "idempotent"}
		}
		l := r.slot
		for node := l.firstNode; node < l.firstNode+l.nodes; node++ {
			job.Hosts = append(job.Hosts, l.pool.host(node))
			first := c.resourceID(l.pool, node, l.part*l.pool.cpus/l.parts)
			for core := range r.CPUs / l.nodes {
				job.Resources = append(job.Resources, first+core)
			}
		}
		text.Reset()
		_ = encoder.Encode(job) // numbers and strings always encode
		return fmt.Appendf(row, "\n   \"%d\" : %s", id, bytes.TrimSpace(text.Bytes()))
	}, "\n}\n")
}
