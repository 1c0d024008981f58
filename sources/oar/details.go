package oar

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice-hpc/sluice/sources/input"
)

// What oarstat -f leaves out of a job's record takes further queries.

// number reads a field that, by the database's driver, is a number or a string. It is 0 if absent.
func number(field json.RawMessage) uint64 {
	n, _ := input.Digits(strings.Trim(string(field), `"`))
	return uint64(n)
}

// hiddenFirstTasks maps jobs to the arrays that they open, where their records do
// not tell. To OAR every job is the first of an array, and OAR 2 shows the request
// only to its owner and to root; but a true array has a second task.
func (c *Client) hiddenFirstTasks(ctx context.Context, jobs records) (map[uint64]uint64, error) {
	candidates := map[uint64][]uint64{}
	for id, job := range jobs {
		if number(job["array_index"]) == 1 && string(job["initial_request"]) == `""` {
			array := number(job["array_id"])
			candidates[array] = append(candidates[array], id)
		}
	}
	firstTasks := map[uint64]uint64{}
	for arrays := range slices.Chunk(slices.Sorted(maps.Keys(candidates)), idsAtOnce) {
		seconds, err := c.selectJobs(ctx, "jobs.array_index = 2 AND jobs.array_id IN "+sqlList(arrays))
		if err != nil {
			return nil, err
		}
		for _, job := range seconds {
			if array := number(job["array_id"]); number(job["array_index"]) > 1 {
				for _, id := range candidates[array] {
					firstTasks[id] = array
				}
			}
		}
	}
	return firstTasks, nil
}

// addResourcesAndEvents gives OAR 3's records the fields that OAR 2's have.
func (c *Client) addResourcesAndEvents(ctx context.Context, jobs records) error {
	var placed, failed []uint64
	for _, id := range slices.Sorted(maps.Keys(jobs)) {
		if number(jobs[id]["assigned_moldable_job"]) != 0 {
			placed = append(placed, id)
		}
		if string(jobs[id]["state"]) == `"Error"` {
			failed = append(failed, id)
		}
	}
	type resource struct {
		ID   uint64 `json:"id"`
		Host string `json:"network_address"`
	}
	resources, err := listsByJob[resource](ctx, c, "--properties", placed)
	if err != nil {
		return err
	}
	// An event's date is left out: it is in local time, and only its type is needed.
	events, err := listsByJob[struct {
		Type string `json:"type"`
	}](ctx, c, "--events", failed)
	if err != nil {
		return err
	}
	for id, job := range jobs {
		var ids []uint64
		var hosts []string
		for _, r := range resources[id] {
			ids = append(ids, r.ID)
			if r.Host != "" {
				hosts = append(hosts, r.Host)
			}
		}
		slices.Sort(hosts)
		setList(job, "assigned_resources", ids)
		setList(job, "assigned_network_address", slices.Compact(hosts))
		setList(job, "events", events[id])
	}
	return nil
}

func setList[T any](job map[string]json.RawMessage, field string, list []T) {
	if len(list) > 0 {
		job[field], _ = json.Marshal(list) // numbers and strings always encode
	}
}

// listsByJob asks for the view of some jobs that an option selects.
func listsByJob[T any](ctx context.Context, c *Client, option string, ids []uint64) (map[uint64][]T, error) {
	lists := map[uint64][]T{}
	for some := range slices.Chunk(ids, idsAtOnce) {
		options := []string{option}
		for _, id := range some {
			options = append(options, "--job="+strconv.FormatUint(id, 10))
		}
		if err := c.oarstat(ctx, &lists, options...); err != nil {
			return nil, err
		}
	}
	return lists, nil
}
