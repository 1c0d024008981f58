package simulate

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"iter"
	"strings"
)

// indentTemplate indents a JSON template, in which the strings "%d", "%t" and "%v" stand
// for bare values.
func indentTemplate(template string, depth int) string {
	var out bytes.Buffer
	if err := json.Indent(&out, []byte(template), strings.Repeat("  ", depth), "  "); err != nil {
		panic(err)
	}
	return strings.NewReplacer(`"%d"`, "%d", `"%t"`, "%t", `"%v"`, "%s").Replace(out.String())
}

// The shape is that of Slurm's data_parser v0.0.40.
var (
	jsonJob = indentTemplate(`{
		"account":"%s","comment":{"administrator":"","job":"","system":""},"allocation_nodes":"%d",
		"array":{"job_id":"%d","limits":{"max":{"running":{"tasks":0}}},
			"task_id":{"set":"%t","infinite":false,"number":"%d"},"task":""},
		"association":{"account":"%s","cluster":"%s","partition":"","user":"%s","id":0},
		"block":"","cluster":"%s","constraints":"","container":"",
		"derived_exit_code":{"status":["SUCCESS"],"return_code":{"set":true,"infinite":false,"number":0},
			"signal":{"id":{"set":false,"infinite":false,"number":0},"name":""}},
		"time":{"elapsed":"%d","eligible":"%d","end":"%d","start":"%d","submission":"%d","suspended":0,
			"system":{"seconds":0,"microseconds":0},"limit":{"set":true,"infinite":false,"number":"%d"},
			"total":{"seconds":0,"microseconds":0},"user":{"seconds":0,"microseconds":0}},
		"exit_code":{"status":["%s"],"return_code":{"set":"%t","infinite":false,"number":"%d"},
			"signal":{"id":{"set":"%t","infinite":false,"number":"%d"},"name":""}},
		"extra":"","failed_node":"","flags":["%s"],"group":"%s",
		"het":{"job_id":0,"job_offset":{"set":false,"infinite":false,"number":0}},
		"job_id":"%d","name":"%s","licenses":"","mcs":{"label":""},"nodes":"%s","partition":"%s","hold":false,
		"priority":{"set":true,"infinite":false,"number":"%d"},"qos":"%s",
		"required":{"CPUs":"%d","memory_per_cpu":{"set":false,"infinite":false,"number":0},
			"memory_per_node":{"set":true,"infinite":false,"number":"%d"}},
		"kill_request_user":"","reservation":{"id":0,"name":""},"script":"",
		"state":{"current":["%s"],"reason":"%s"},"steps":[],"submit_line":"",
		"tres":{"allocated":["%v"],"requested":["%v"]},"used_gres":"","user":"%s",
		"wckey":{"wckey":"","flags":[]},"working_directory":"%s"}`, 2)
	jsonTRES = indentTemplate(`{"type":"%s","name":"%s","id":"%d","count":"%d"}`, 5)
	jsonTail = "\n  ],\n  \"meta\": " + indentTemplate(`{
		"plugin":{"type":"","name":"","data_parser":"data_parser/v0.0.40",
			"accounting_storage":"accounting_storage/slurmdbd"},
		"command":["sacct","--json"],
		"slurm":{"version":{"major":"23","micro":"10","minor":"11"},"release":"23.11.10"}}`, 1) +
		",\n  \"errors\": [],\n  \"warnings\": []\n}\n"
)

func appendJSONTRES(list []byte, r *Run) []byte {
	add := func(kind, name string, id, count int) {
		if len(list) > 0 {
			list = append(list, ",\n          "...)
		}
		list = fmt.Appendf(list, jsonTRES, kind, name, id, count)
	}
	add("cpu", "", 1, r.CPUs)
	add("mem", "", 2, r.MemMiB)
	add("node", "", 4, r.NodeCount)
	add("billing", "", 5, int(r.Billing))
	if r.GPUs > 0 {
		add("gres", "gpu", 1001, r.GPUs)
	}
	for i, kind := range allGPUs {
		if kind.label == r.GPUType {
			add("gres", "gpu:"+r.GPUType, 1002+i, r.GPUs)
		}
	}
	return list
}

// WriteJSON writes runs, usually c.Runs(), as `sacct --json` does, and returns
// their totals. Their text must need no escapes, as that of c.Runs() does not.
func (c *Cluster) WriteJSON(w io.Writer, runs iter.Seq[*Run]) (Totals, error) {
	var requested []byte
	before := "\n    "
	return writeRuns(w, runs, "{\n  \"jobs\": [", func(row []byte, r *Run) []byte {
		requested = appendJSONTRES(requested[:0], r)
		allocated, flag, status := requested, r.flag("STARTED_ON_SCHEDULE", "STARTED_ON_BACKFILL"), "SUCCESS"
		if r.Start == 0 {
			allocated, flag = nil, "NONE"
		}
		if r.Signal != 0 {
			status = "SIGNALED"
		} else if r.ExitCode != 0 {
			status = "ERROR"
		}
		row = append(row, before...)
		before = ",\n    "
		return fmt.Appendf(row, jsonJob, r.Account, r.NodeCount, r.ArrayID, r.ArrayID != 0, r.Task,
			r.Account, c.Name, r.User, c.Name,
			r.Elapsed, r.Eligible, r.End, r.Start, r.Submit, r.TimeLimit/60,
			status, r.Signal == 0, r.ExitCode, r.Signal != 0, r.Signal,
			flag, r.Group, r.JobID, r.Name, r.nodeList(), r.Partition, r.Priority, r.QOS,
			r.CPUs, r.MemMiB/r.NodeCount,
			r.State, r.Reason, allocated, requested, r.User, r.WorkDir)
	}, jsonTail)
}
