// Package sitefile drafts a commented site file for a person to finish. It
// settles only what it is sure of.
package sitefile

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/sluice-hpc/sluice/pipeline/rgu"
	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/schemas/hostlist"
	"github.com/sluice-hpc/sluice/schemas/site"
)

const preamble = "# A site file of sluice. After an edit, `sluice apply FILE` publishes its accounting settings.\n" +
	"# `sluice run --config FILE` scrapes its clusters.\n"

// Cluster is what could be seen of a Slurm cluster.
type Cluster struct {
	Name string
	// Timezone is empty if it is not known.
	Timezone string
	Nodes    *schemas.Nodes
}

// Draft is the text of a site file.
type Draft struct {
	Text string
	// Unsettled are the GPUs that stay unknown until the text is edited.
	Unsettled []string
}

const layout = preamble + `
rgu:
  scale: %s # or iguane-2.0, or alliance; ` + "`sluice rgus`" + ` shows the values

clusters:
  %q:
    %s
    # ssh: robot@login.example.org  # if Slurm's commands are on another machine
    # start: 2025-01-01             # where the history begins; by default, 30 days ago
    # accounts: [my-account]        # scrape only these
    # prometheus: {url: "http://prometheus.example.org:9090"}  # to measure idle GPUs
    gpus:
`

// FromCluster lists each GPU label of a cluster, with the models that it may mean.
func FromCluster(cluster Cluster) (Draft, error) {
	table, err := rgu.New(site.RGUSettings{})
	if err != nil {
		return Draft{}, err
	}
	labels, err := labelsOf(cluster.Nodes)
	if err != nil {
		return Draft{}, err
	}
	zone := "# timezone: America/Montreal    # needed for files whose times have no offset"
	if cluster.Timezone != "" {
		zone = "timezone: " + cluster.Timezone
	}
	draft := Draft{Text: fmt.Sprintf(layout, rgu.DefaultScale, cluster.Name, zone)}
	for _, name := range slices.Sorted(maps.Keys(labels)) {
		lines, settled := labels[name].advice(name, table)
		for _, line := range lines {
			draft.Text += "      # " + line + "\n"
		}
		if !settled {
			draft.Unsettled = append(draft.Unsettled, cmp.Or(name, "those with no type"))
		}
	}
	if len(labels) == 0 {
		draft.Text += "      # Slurm lists no GPUs. If whole nodes have some that it does not track:\n" +
			"      # - {nodes: \"gpu[01-16]\", model: H100-SXM5-80GB, per_node: 4}\n"
	}
	return draft, nil
}

// label is where the GPUs of one type are.
type label struct {
	gpus  int
	hosts []string
}

func labelsOf(nodes *schemas.Nodes) (map[string]label, error) {
	labels := map[string]label{}
	for _, group := range nodes.GetGroups() {
		hosts, err := hostlist.Expand(group.Nodes)
		if err != nil {
			return nil, err
		}
		for _, gpu := range group.Gpus {
			known := labels[gpu.Type]
			labels[gpu.Type] = label{known.gpus + len(hosts)*int(gpu.Count), append(known.hosts, hosts...)}
		}
	}
	return labels, nil
}

func (l label) advice(name string, table *rgu.Table) (lines []string, settled bool) {
	now, nodes := time.Now().Unix(), hostlist.Compress(l.hosts)
	found := fmt.Sprintf("%s: %d GPUs on %s.", cmp.Or(name, "No type"), l.gpus, nodes)
	if gpu := table.Resolve(name, now); gpu.RGU > 0 {
		return []string{fmt.Sprintf("%s They are %s, worth %.2f RGU; there is nothing to add.", found, gpu.Model, gpu.RGU)}, true
	}
	key := fmt.Sprintf("type: %q", name)
	if name == "" {
		key = fmt.Sprintf("nodes: %q", nodes)
	}
	whole, profile := rgu.SplitMIG(name)
	choices := table.Suggest(name)
	if whole == "" || len(choices) == 0 {
		return []string{found + " Name their model, as `nvidia-smi -L` or `sluice rgus` does:", "- {" + key + ", model: MODEL}"}, false
	}
	lines = []string{found + " Uncomment their model; if nodes differ, add `nodes:` to each."}
	for _, model := range choices {
		worth := "no value on this scale"
		if gpu := table.Resolve(profile.Of(model), now); gpu.RGU > 0 {
			worth = fmt.Sprintf("%.2f RGU", gpu.RGU)
		}
		lines = append(lines, fmt.Sprintf("- {%s, model: %s}  # %s", key, model, worth))
	}
	return lines, false
}

// FromSite writes out a site that came from SARC's configuration.
func FromSite(siteFile *site.Site) (Draft, error) {
	table, err := rgu.New(siteFile.RGU)
	if err != nil {
		return Draft{}, err
	}
	text, err := site.EncodeYAML(*siteFile)
	draft := Draft{Text: preamble + "# SARC's keys and passwords were left behind: set up ssh in ~/.ssh/config, and give\n" +
		"# `prometheus` a headers_file where it needs a login.\n\n" + text}
	for _, cluster := range siteFile.Clusters {
		for _, mapping := range cluster.GPUs {
			if table.Resolve(mapping.Model, time.Now().Unix()).RGU == 0 {
				draft.Unsettled = append(draft.Unsettled, mapping.Model)
			}
		}
	}
	slices.Sort(draft.Unsettled)
	if draft.Unsettled = slices.Compact(draft.Unsettled); len(draft.Unsettled) > 0 {
		draft.Text += "\n# These have no value. Use a name from `sluice rgus` above, or give them one:\n# rgu:\n#   models:\n"
	}
	for _, model := range draft.Unsettled {
		draft.Text += fmt.Sprintf("#     - {model: %q, rgu: VALUE}\n", strings.TrimSpace(model))
	}
	return draft, err
}
