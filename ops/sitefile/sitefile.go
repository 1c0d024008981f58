// Package sitefile drafts a commented site file for a person to finish. It guesses nothing.
package sitefile

import (
	"cmp"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/sluice-hpc/sluice/pipeline/rgu"
	"github.com/sluice-hpc/sluice/schemas/site"
	"github.com/sluice-hpc/sluice/sources"
	"github.com/sluice-hpc/sluice/sources/sarc"
)

const preamble = "# A site file of sluice. After an edit, `sluice apply FILE` publishes its accounting settings.\n" +
	"# `sluice run --config FILE` scrapes its clusters.\n"

// Draft is the text of a site file.
type Draft struct {
	Text string
	// WithoutValue are the GPUs that stay unknown until the text is edited.
	WithoutValue []string
}

const layout = preamble + `
rgu:
  scale: %s # one of %s; ` + "`sluice rgus`" + ` shows the values

clusters:
  %q:
    %s
    # ssh: robot@login.example.org  # if the scheduler's commands are on another machine
    # start: 2025-01-01             # where the history begins; by default, 30 days ago
    # accounts: [my-account]        # scrape only these
    # prometheus: {url: "http://prometheus.example.org:9090"}  # to measure idle GPUs
    gpus:
`

// FromCluster drafts the entry of a cluster under a name. It lists each GPU label, with the models that it may mean.
func FromCluster(name string, found sources.Discovery) (Draft, error) {
	table, err := rgu.New(site.RGUSettings{})
	if err != nil {
		return Draft{}, err
	}
	labels, err := table.Survey(found.Nodes, time.Now().Unix())
	if err != nil {
		return Draft{}, err
	}
	var keys []string
	if found.Scheduler != "" {
		keys = append(keys, "scheduler: "+found.Scheduler)
	}
	if found.Timezone != "" {
		keys = append(keys, "timezone: "+found.Timezone)
	} else {
		keys = append(keys, "# timezone: America/Montreal    # needed for files whose times have no offset")
	}
	if found.Name != "" && found.Name != name {
		keys = append(keys, fmt.Sprintf("known_as: %q  # what the scheduler calls it", found.Name))
	}
	scales := strings.Join(rgu.Scales(), ", ")
	draft := Draft{Text: fmt.Sprintf(layout, rgu.DefaultScale, scales, name, strings.Join(keys, "\n    "))}
	for _, label := range labels {
		for _, line := range advice(label) {
			draft.Text += "      # " + line + "\n"
		}
		if label.RGU == 0 {
			draft.WithoutValue = append(draft.WithoutValue, cmp.Or(label.Name, "those with no type"))
		}
	}
	if len(labels) == 0 {
		draft.Text += "      # The scheduler lists no GPUs. If whole nodes have some that it does not track:\n" +
			"      # - {nodes: \"gpu[01-16]\", model: H100-SXM5-80GB, per_node: 4}\n"
	}
	return draft, nil
}

// advice returns the lines that say what to do about a label.
func advice(label rgu.Label) []string {
	found := fmt.Sprintf("%s: %d GPUs on %s.", cmp.Or(label.Name, "No type"), label.Count, label.Nodes)
	if label.RGU > 0 {
		worth := fmt.Sprintf(" They are %s, worth %.2f RGU; there is nothing to add.", label.Model, label.RGU)
		return []string{found + worth}
	}
	key := fmt.Sprintf("type: %q", label.Name)
	if label.Name == "" {
		key = fmt.Sprintf("nodes: %q", label.Nodes)
	}
	if label.Model != "" {
		return []string{found + " They are " + label.Model + ", which needs a value under rgu.models."}
	}
	if len(label.Choices) == 0 {
		return []string{
			found + " Name their model, as `nvidia-smi -L` or `sluice rgus` does:", "- {" + key + ", model: MODEL}",
		}
	}
	lines := []string{found + " Uncomment their model; if nodes differ, add `nodes:` to each."}
	for _, choice := range label.Choices {
		worth := "no value on this scale"
		if choice.RGU > 0 {
			worth = fmt.Sprintf("%.2f RGU", choice.RGU)
		}
		lines = append(lines, fmt.Sprintf("- {%s, model: %q}  # %s", key, choice.Model, worth))
	}
	return lines
}

// FromSARC drafts a site file with the clusters in a file of SARC's configuration.
func FromSARC(path string) (Draft, error) {
	file, err := os.Open(path)
	if err != nil {
		return Draft{}, err
	}
	defer file.Close()
	siteFile, err := sarc.SiteFromConfig(file)
	if err != nil {
		return Draft{}, fmt.Errorf("%s: %w", path, err)
	}
	siteFile.RGU.Scale = rgu.SARCScale
	table, err := rgu.New(siteFile.RGU)
	if err != nil {
		return Draft{}, err
	}
	text, err := site.EncodeYAML(*siteFile)
	draft := Draft{
		Text: preamble + "# SARC's keys and passwords were left behind: set up ssh in ~/.ssh/config, and give\n" +
			"# `prometheus` a headers_file where it needs a login.\n\n" + text,
		WithoutValue: table.WithoutValue(siteFile.Clusters, time.Now().Unix()),
	}
	if len(draft.WithoutValue) > 0 {
		draft.Text += "\n# These have no value. Use a name from `sluice rgus` above, or add to the rgu section:\n" +
			"#   models:\n"
	}
	for _, model := range draft.WithoutValue {
		draft.Text += fmt.Sprintf("#     - {model: %q, rgu: VALUE}\n", strings.TrimSpace(model))
	}
	return draft, err
}
