package pbs

import (
	"errors"
	"fmt"
	"iter"
	"math"
	"slices"
	"strings"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sources/input"
)

// maxResources is above the number of resources and labels that one job has.
const maxResources = 256

// tooMany is above any job's CPUs or GPUs. A larger count is cut to it, so that products and sums do not overflow.
const tooMany = math.MaxUint32 + 1

// builtIn are PBS's and Torque's own resources that are numbers or words, and that no figure rests on.
var builtIn = strings.Fields("nodect nodes neednodes mpiprocs ompthreads nice nchunk procs procct ppn host vnode " +
	"arch aoe eoe place select walltime cput pcput soft_walltime min_walltime max_walltime vmem pmem pvmem file hpmem")

// amounts sums resources under their names in a list of TRES.
type amounts []schemas.TRES

func (a *amounts) add(name string, count uint64) {
	if at := slices.IndexFunc(*a, func(t schemas.TRES) bool { return t.Name == name }); at >= 0 {
		(*a)[at].Count = min((*a)[at].Count+count, math.MaxInt64)
	} else if len(*a) <= maxResources {
		*a = append(*a, schemas.TRES{Name: name, Count: count})
	}
}

// addResource adds one of PBS's resources, so many times. Memory is in bytes until format. Those that are no number
// or are 0 are left out.
func (a *amounts) addResource(name, value string, times uint64) {
	n, isNumber := input.Digits(value)
	count := min(uint64(n), tooMany) * min(times, math.MaxInt32)
	switch {
	case name == "mem":
		if bytes, ok := parseSize(value); ok {
			a.add(schemas.TRESMem, bytes)
		}
	case name == "ncpus" && isNumber:
		a.add(schemas.TRESCPU, count)
	case count > 0 && !slices.Contains(builtIn, name) && !strings.Contains(name, ","):
		a.add(schemas.TRESComplex+name+schemas.ScopeJob, count)
	}
}

func (a amounts) has(name string) bool {
	return slices.ContainsFunc(a, func(t schemas.TRES) bool { return t.Name == name })
}

// hasSiteResource reports whether any is one that the site has defined.
func (a amounts) hasSiteResource() bool {
	return slices.ContainsFunc(a, func(t schemas.TRES) bool { return strings.HasPrefix(t.Name, schemas.TRESComplex) })
}

func (a amounts) format() (string, error) {
	if len(a) > maxResources {
		return "", fmt.Errorf("more than %d resources", maxResources)
	}
	list := slices.Clone(a)
	for i := range list {
		if list[i].Name == schemas.TRESCPU && list[i].Count >= tooMany {
			return "", errors.New("more CPUs than any job holds")
		}
		if list[i].Name == schemas.TRESMem {
			list[i].Count = (list[i].Count + 1<<20 - 1) >> 20
		}
	}
	return schemas.FormatTRES(list), nil
}

// parseSize reads a size such as 30b or 16gb, in powers of 1024, as bytes. A word has 8.
func parseSize(text string) (bytes uint64, ok bool) {
	text = strings.ToLower(text)
	digits := strings.TrimRight(text, "kmgtpbw")
	n, ok := input.Digits(digits)
	unit, shift := text[len(digits):], 0
	if unit != "" {
		shift = 10 * (strings.IndexByte("kmgtp", unit[0]) + 1)
	}
	if strings.HasSuffix(unit, "w") {
		shift += 3
	}
	return uint64(n) << shift, ok && len(unit) <= 2 && n < 1<<(62-shift)
}

// pairs yields the names and values in a text of keys that have a prefix.
func pairs(text, prefix string) iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		for text != "" {
			var key, value string
			key, value, text = nextPair(text)
			if name, found := strings.CutPrefix(key, prefix); found && !yield(name, value) {
				return
			}
		}
	}
}

// request is what a job's Resource_List asks for.
type request struct {
	tres      string
	timeLimit int64
	// totals is tres before it is formatted, and labels the part of it that says which models were asked for.
	totals, labels amounts
	// exclusive says that the job gets whole vnodes, and wholeHosts that it gets all the vnodes of their hosts.
	exclusive, wholeHosts bool
	// hasSiteResource says that Torque's nodes= asks for a resource of the site's on each node.
	hasSiteResource bool
}

func parseRequest(text string) (*request, error) { return newRequest(pairs(text, requestPrefix)) }

func newRequest(resources iter.Seq2[string, string]) (r *request, err error) {
	r = new(request)
	var nodes string
	var chunked bool
	for name, value := range resources {
		switch name {
		case "walltime":
			r.timeLimit, _ = parseDuration(value)
		case "place":
			for word := range strings.SplitSeq(value, ":") {
				r.wholeHosts = r.wholeHosts || word == "exclhost"
				r.exclusive = r.exclusive || r.wholeHosts || word == "excl"
			}
		case "select":
			r.labels, chunked = labelsIn(value), true
		case "nodes":
			nodes = value
		default:
			r.totals.addResource(name, value, 1)
		}
	}
	if nodes != "" && !chunked {
		r.addTorqueNodes(nodes)
	}
	r.tres, err = slices.Concat(r.totals, r.labels).format()
	return r, err
}

// chunks yields each part of a select or of Torque's nodes, with how many times it is asked for.
func chunks(text string) iter.Seq2[[]string, uint64] {
	return func(yield func([]string, uint64) bool) {
		for chunk := range strings.SplitSeq(text, "+") {
			items := strings.Split(chunk, ":")
			times, counted := input.Digits(items[0])
			if !counted {
				times = 1
			}
			if !yield(items[:min(len(items), maxResources)], uint64(times)) {
				return
			}
		}
	}
}

// labelsIn pairs, in each chunk of a select, the site's counted resources with its words. Which of them are GPUs and
// their model is for the site file to say.
func labelsIn(selection string) (labels amounts) {
	for items, times := range chunks(selection) {
		var counted amounts
		for _, item := range items {
			name, value, _ := strings.Cut(item, "=")
			counted.addResource(name, value, times)
		}
		for _, item := range items {
			resource, word, _ := strings.Cut(item, "=")
			_, isSize := parseSize(word)
			if word == "" || isSize && !schemas.IsUsualGPUModelResource(resource) ||
				slices.Contains(builtIn, resource) || len(labels) > maxResources {
				continue
			}
			for _, tres := range counted {
				if name, isSites := strings.CutPrefix(tres.Name, schemas.TRESComplex); isSites {
					name = strings.TrimSuffix(name, schemas.ScopeJob)
					labels.add(schemas.LabelTRES(name, resource, strings.Trim(word, `"'`)), tres.Count)
				}
			}
		}
	}
	return labels
}

// addTorqueNodes reads nodes=2:ppn=32:gpus=2, whose numbers are for each node. They outrank the job's other totals.
func (r *request) addTorqueNodes(nodes string) {
	var totals amounts
	nodes, _, _ = strings.Cut(nodes, "#")
	for items, times := range chunks(nodes) {
		cpus := "1"
		for _, item := range items {
			if name, value, _ := strings.Cut(item, "="); name == "ppn" {
				cpus = value
			} else {
				totals.addResource(name, value, times)
			}
		}
		totals.addResource("ncpus", cpus, times)
	}
	r.hasSiteResource, r.totals = totals.hasSiteResource(), withJobWide(totals, r)
}
