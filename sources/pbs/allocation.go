package pbs

import (
	"cmp"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/schemas/hostlist"
	"github.com/sluice-hpc/sluice/sources/input"
)

// allocation is what a run holds. The fields are exported for gob.
type allocation struct {
	TRES, Nodes string
	// WholeNodes says that TRES has only the request of an exclusive run. SizeUnknown says that such a run is on
	// vnodes which may be parts of their hosts, so that not even the nodes tell what it holds.
	WholeNodes, SizeUnknown bool
	// HasSiteResource says that the run holds some of a resource of the site's on its nodes.
	HasSiteResource bool
}

var errNoHosts = errors.New("the run has a start, and no exec_host or exec_vnode")

// allocator works out allocations. Runs of one shape differ only in their hosts, so it remembers the rest.
type allocator struct {
	known input.Cache[allocation]
	key   []byte
	hosts []string
}

// allocationOf returns what a run holds by one of its records.
func (l *allocator) allocationOf(a *attributes, asked *request) (held allocation, err error) {
	if l.findHosts(cmp.Or(a.execHost, a.execVnode)); len(l.hosts) == 0 {
		return held, errNoHosts
	}
	switch {
	case a.assigned != "":
		l.key = strconv.AppendInt(l.key[:0], int64(len(l.hosts)), 10)
		l.key = append(append(append(append(l.key, ' '), asked.tres...), ' '), a.assigned...)
		held, err = l.known.Get(input.Alias(l.key), func(string) (allocation, error) {
			return l.holding(assignedAmounts(a.assigned), asked)
		})
	case a.execVnode == "":
		held, err = l.holding(torqueAmounts(a), asked)
	default:
		held, err = l.onVnodes(a.execVnode, asked)
	}
	held.Nodes = strings.Clone(hostlist.Compress(l.hosts))
	return held, err
}

// findHosts puts into l.hosts, in order, the hosts of an exec_host or an exec_vnode.
func (l *allocator) findHosts(slots string) {
	l.hosts = l.hosts[:0]
	for slot := range strings.SplitSeq(slots, "+") {
		slot = strings.TrimPrefix(slot, "(")
		if end := strings.IndexAny(slot, "/:[)"); end >= 0 {
			slot = slot[:end]
		}
		if host := shortName(slot); host != "" && (len(l.hosts) == 0 || l.hosts[len(l.hosts)-1] != host) {
			l.hosts = append(l.hosts, host)
		}
	}
	slices.Sort(l.hosts)
	l.hosts = slices.Compact(l.hosts)
}

// holding returns the allocation of a run that has some amounts on l.hosts, and the rest of what it asked for.
func (l *allocator) holding(onNodes amounts, asked *request) (held allocation, err error) {
	held.HasSiteResource = onNodes.hasSiteResource() || asked.hasSiteResource
	totals := withJobWide(onNodes, asked)
	totals.add(schemas.TRESNode, uint64(len(l.hosts)))
	held.TRES, err = append(totals, asked.labels...).format()
	return held, err
}

// onVnodes serves a record without resource_assigned, which shows only the request of an exclusive run.
func (l *allocator) onVnodes(execVnode string, asked *request) (held allocation, err error) {
	totals, onParts := vnodeAmounts(execVnode, l.hosts)
	if asked.exclusive && onParts && !asked.wholeHosts {
		held.SizeUnknown = true
		held.TRES, err = amounts{{Name: schemas.TRESNode, Count: uint64(len(l.hosts))}}.format()
		return held, err
	}
	held, err = l.holding(totals, asked)
	held.WholeNodes = asked.exclusive
	return held, err
}

func assignedAmounts(assigned string) (totals amounts) {
	for name, value := range pairs(assigned, assignedPrefix) {
		totals.addResource(name, value, 1)
	}
	return totals
}

// withJobWide adds the resources that the job asked for and that are on no vnode, as GPUs are at some sites.
func withJobWide(totals amounts, asked *request) amounts {
	for _, tres := range asked.totals {
		if !totals.has(tres.Name) {
			totals = append(totals, tres)
		}
	}
	return totals
}

// vnodeAmounts adds up an exec_vnode, and reports whether any of its vnodes is not one of the sorted hosts.
func vnodeAmounts(execVnode string, hosts []string) (totals amounts, onParts bool) {
	for vnode := range strings.SplitSeq(execVnode, "+") {
		name, resources, _ := strings.Cut(strings.Trim(vnode, "()"), ":")
		_, isHost := slices.BinarySearch(hosts, shortName(name))
		onParts = onParts || !isHost
		for item := range strings.SplitSeq(resources, ":") {
			name, value, _ := strings.Cut(item, "=")
			totals.addResource(name, value, 1)
		}
	}
	return totals, onParts
}

// torqueAmounts counts the CPUs and the GPUs in the slots that Torque lists.
func torqueAmounts(a *attributes) amounts {
	cpus, stated := input.Digits(a.slots)
	if !stated {
		cpus = countSlots(a.execHost)
	}
	totals := amounts{{Name: schemas.TRESCPU, Count: uint64(cpus)}}
	if a.execGPUs != "" {
		totals.add(schemas.TRESComplex+"gpus"+schemas.ScopeJob, uint64(countSlots(a.execGPUs)))
	}
	return totals
}

// countSlots counts those in n1/0+n1/1, n1/0-27,30 or, from PBS Pro before it had vnodes, n1/0*4.
func countSlots(text string) (count int64) {
	for host := range strings.SplitSeq(text, "+") {
		_, slots, _ := strings.Cut(host, "/")
		if _, times, found := strings.Cut(slots, "*"); found {
			n, _ := input.Digits(times)
			count += min(n, tooMany)
			continue
		}
		for span := range strings.SplitSeq(slots, ",") {
			first, last, _ := strings.Cut(span, "-")
			low, _ := input.Digits(first)
			high, _ := input.Digits(last)
			count += min(max(high-low, 0), tooMany) + 1
		}
	}
	return count
}
