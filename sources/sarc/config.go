package sarc

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/schemas/hostlist"
	"github.com/sluice-hpc/sluice/schemas/site"
	"github.com/sluice-hpc/sluice/sources/input"
)

type clusterConfig struct {
	Host          string       `yaml:"host"`
	Timezone      string       `yaml:"timezone"`
	UserDomain    string       `yaml:"user_domain"`
	Accounts      []string     `yaml:"accounts"`
	SacctBin      string       `yaml:"sacct_bin"`
	StartDate     schemas.Date `yaml:"start_date"`
	BillingIsGPU  bool         `yaml:"billing_is_gpu"`
	PrometheusURL string       `yaml:"prometheus_url"`
	// GPUsPerNodes maps a hostlist or allNodes to labels, and those to models.
	GPUsPerNodes map[string]map[string]string `yaml:"gpus_per_nodes"`
}

const (
	allNodes    = "__DEFAULTS__"
	migPrefix   = "__MIG_FLAG__"
	aliasPrefix = "$"
)

// SiteFromConfig turns the clusters of SARC's configuration into a site file.
// Keys, passwords and headers stay behind.
func SiteFromConfig(r io.Reader) (*site.Site, error) {
	text, err := input.ReadAll(io.LimitReader(r, site.MaxSiteFileBytes+1))
	if err != nil {
		return nil, err
	}
	if len(text) > site.MaxSiteFileBytes {
		return nil, fmt.Errorf("a configuration may have at most %d MiB", site.MaxSiteFileBytes>>20)
	}
	type section struct{ Clusters map[string]clusterConfig }
	var config struct {
		section `yaml:",inline"`
		SARC    section
	}
	if err := yaml.Unmarshal([]byte(text), &config); err != nil {
		return nil, fmt.Errorf("not SARC's configuration with its clusters written out: %w", err)
	}
	clusters := config.SARC.Clusters
	if len(clusters) == 0 {
		clusters = config.Clusters
	}
	if len(clusters) == 0 {
		return nil, errors.New("no sarc.clusters: give the file of SARC's configuration that lists the clusters")
	}
	siteFile := &site.Site{Clusters: map[string]site.Cluster{}}
	for _, name := range slices.Sorted(maps.Keys(clusters)) {
		if siteFile.Clusters[name], err = clusters[name].convert(); err != nil {
			return nil, fmt.Errorf("cluster %s: gpus_per_nodes: %w", name, err)
		}
	}
	return siteFile, siteFile.Validate()
}

func (c clusterConfig) convert() (site.Cluster, error) {
	cluster := site.Cluster{
		Settings: site.Settings{
			Timezone: c.Timezone, Domain: c.UserDomain, Accounts: c.Accounts, BillingIsGPU: c.BillingIsGPU,
		},
		Access: site.Access{Start: c.StartDate, Prometheus: site.Prometheus{URL: c.PrometheusURL}},
	}
	if c.Host != "localhost" {
		cluster.SSH = c.Host
	}
	if c.SacctBin != "" && c.SacctBin != "sacct" {
		cluster.Commands = map[string]string{"sacct": c.SacctBin}
	}
	// Where sacct is off the PATH, so are the commands beside it.
	if folder, name := path.Split(c.SacctBin); folder != "" && name == "sacct" {
		for _, command := range []string{"sacctmgr", "scontrol", "sprio"} {
			cluster.Commands[command] = folder + command
		}
	}
	var err error
	cluster.GPUs, err = c.mappings()
	return cluster, err
}

// labelKey makes one label of the spellings that SARC takes as one.
func labelKey(label string) string { return strings.ReplaceAll(strings.ToLower(label), " ", "-") }

// mappings writes out every reference to another label. One among the defaults
// takes its meaning from the node, so it may need an entry for some hostlists.
func (c clusterConfig) mappings() ([]site.GPUMapping, error) {
	defaults := labelsOf(c.GPUsPerNodes[allNodes], nil)
	var mappings []site.GPUMapping
	resolved := map[string]bool{}
	for _, nodes := range slices.Sorted(maps.Keys(c.GPUsPerNodes)) {
		own, scope := labelsOf(c.GPUsPerNodes[nodes], nil), nodes
		if nodes == allNodes {
			scope = ""
		} else if _, err := hostlist.Count(nodes); err != nil {
			return nil, err
		}
		known := labelsOf(c.GPUsPerNodes[nodes], defaults)
		for _, key := range slices.Sorted(maps.Keys(known)) {
			_, isOwn := own[key]
			model := known.model(key)
			if model == "" && isOwn && scope != "" {
				return nil, known[key].unresolved()
			}
			if model != "" && (isOwn || model != defaults.model(key)) {
				mappings = append(mappings, site.GPUMapping{Type: known[key].name, Nodes: scope, Model: model})
				resolved[key] = true
			}
		}
	}
	for _, key := range slices.Sorted(maps.Keys(defaults)) {
		if !resolved[key] {
			return nil, defaults[key].unresolved()
		}
	}
	return mappings, nil
}

type label struct{ name, value string }

func (l label) unresolved() error {
	return fmt.Errorf("%s: %q leads to no model, or to an instance with no profile such as 1g.5gb", l.name, l.value)
}

// labels are by labelKey.
type labels map[string]label

func labelsOf(values map[string]string, over labels) labels {
	all := labels{}
	maps.Copy(all, over)
	for _, name := range slices.Sorted(maps.Keys(values)) {
		all[labelKey(name)] = label{name, values[name]}
	}
	return all
}

var migProfile = regexp.MustCompile(`\d+g\.\d+gb`)

// model follows a label's references, and returns "" if they lead nowhere.
func (all labels) model(key string) string {
	const longestChain = 16
	profile := ""
	for range longestChain {
		value := all[key].value
		if next, isMIG := strings.CutPrefix(value, migPrefix); isMIG {
			if profile = " : " + migProfile.FindString(key); profile == " : " {
				return ""
			}
			key = labelKey(next)
		} else if next, isAlias := strings.CutPrefix(value, aliasPrefix); isAlias {
			key = labelKey(next)
		} else if value != "" {
			return value + profile
		}
	}
	return ""
}
