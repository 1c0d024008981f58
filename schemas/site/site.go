// Package site is the site file: its keys, how it is read, and what makes it valid.
package site

import (
	"fmt"
	"strings"
	"time"

	"github.com/sluice-hpc/sluice/schemas"
)

// Site is the site file.
type Site struct {
	// Timezone is the default for reports and pages.
	Timezone string `yaml:"timezone,omitempty"`
	// LDAP is where `people sync` reads the people list.
	LDAP LDAP `yaml:"ldap,omitempty"`

	RGU      RGUSettings        `yaml:"rgu,omitempty"`
	Clusters map[string]Cluster `yaml:"clusters,omitempty"`

	Currency string  `yaml:"currency,omitempty"`
	Prices   []Price `yaml:"prices,omitempty"`

	Notices Notices `yaml:"notices,omitempty"`
}

// RGUSettings choose the scale on which GPUs are compared.
type RGUSettings struct {
	Scale  string     `yaml:"scale,omitempty"`
	Models []RGUModel `yaml:"models,omitempty"`
}

// RGUModel is a site's own value for a GPU model or a MIG instance.
type RGUModel struct {
	Model string       `yaml:"model"`
	RGU   float64      `yaml:"rgu"`
	Since schemas.Date `yaml:"since,omitempty"` // a bare date is in UTC
}

// Cluster is one cluster's entry in the site file.
type Cluster struct {
	Settings `yaml:",inline"`
	Access   `yaml:",inline"`
}

// DefaultScheduler is the scheduler of a cluster that names none.
const DefaultScheduler = "slurm"

// Settings are the keys that bear on figures. `apply` publishes them.
type Settings struct {
	Scheduler string `yaml:"scheduler,omitempty"`
	Timezone  string `yaml:"timezone,omitempty"`
	// Domain names a set of clusters that share their logins.
	Domain string `yaml:"domain,omitempty"`
	// Accounts confines the scraper, so the ledger holds only part of the cluster.
	Accounts          []string       `yaml:"accounts,omitempty"`
	BillingIsGPU      bool           `yaml:"billing_is_gpu,omitempty"`
	BillingIsGPUUntil schemas.Date   `yaml:"billing_is_gpu_until,omitempty"`
	GPUs              []GPUMapping   `yaml:"gpus,omitempty"`
	GPUConsumable     GPUConsumable  `yaml:"gpu_consumable,omitempty"`
	OARProperties     OARProperties  `yaml:"oar_properties,omitempty"`
	Scaling           []Scaling      `yaml:"scaling,omitempty"`
	Groups            []Contribution `yaml:"groups,omitempty"`
	Limits            []Policy       `yaml:"limits,omitempty"`
	Energy            Energy         `yaml:"energy,omitempty"`
	Carbon            []Carbon       `yaml:"carbon,omitempty"`
	// Downtimes explain periods with few jobs, which `check` would take for gaps.
	Downtimes []Span `yaml:"downtimes,omitempty"`
}

// Span is the time in which an entry holds: from Since, inclusive, to Until.
type Span struct {
	Since schemas.Date `yaml:"since,omitempty"`
	Until schemas.Date `yaml:"until,omitempty"`
}

// GPUMapping says which model a label, or the GPUs of some nodes, stand for.
type GPUMapping struct {
	Type  string `yaml:"type,omitempty"`
	Nodes string `yaml:"nodes,omitempty"`
	Model string `yaml:"model"`
	// PerNode counts GPUs that the scheduler does not track.
	PerNode uint32 `yaml:"per_node,omitempty"`
	// CPUs is the size of such a node, where no snapshot gives it.
	CPUs uint32 `yaml:"cpus,omitempty"`
	Span `yaml:",inline"`
}

// GPUConsumable names the site's own resources with which jobs ask for GPUs, in Grid Engine, PBS or LSF.
type GPUConsumable struct {
	Name string `yaml:"name,omitempty"` // default: gpu, gpus, ngpu, ngpus or ngpus_physical
	Per  string `yaml:"per,omitempty"`  // slot, job or host; default: as qconf -sc says
	// Model is the resource that names the GPUs' model.
	Model string `yaml:"model,omitempty"`
}

// Counts reports whether a resource is the one that counts GPUs.
func (c GPUConsumable) Counts(resource string) bool {
	return strings.EqualFold(resource, c.Name) || c.Name == "" && schemas.IsUsualGPUComplex(resource)
}

// NamesModel reports whether a resource is the one that names the GPUs' model.
func (c GPUConsumable) NamesModel(resource string) bool {
	return strings.EqualFold(resource, c.Model) || c.Model == "" && schemas.IsUsualGPUModelResource(resource)
}

// OARProperties name the properties of OAR's resources. Each defaults to its key.
type OARProperties struct {
	Host     string `yaml:"host,omitempty"`
	Core     string `yaml:"core,omitempty"`
	GPU      string `yaml:"gpu,omitempty"`
	GPUModel string `yaml:"gpu_model,omitempty"`
}

// Scaling is what an hour on a cluster, or on some of its nodes, is worth.
type Scaling struct {
	Factor float64 `yaml:"factor"`
	Nodes  string  `yaml:"nodes,omitempty"`
	Span   `yaml:",inline"`
}

// Contribution is a group's stake in a cluster.
type Contribution struct {
	Group string `yaml:"group"`
	Cores uint32 `yaml:"cores,omitempty"`
	// Nodes are the contributed nodes, where their scaling is not the cluster's.
	Nodes string `yaml:"nodes,omitempty"`
	// Limit is the most cores that the group may use at once.
	Limit uint32 `yaml:"limit,omitempty"`
	Span  `yaml:",inline"`
}

// Policy caps what one user may do across some partitions. 0 means no cap.
type Policy struct {
	Name         string        `yaml:"name"`
	Partitions   []string      `yaml:"partitions,omitempty"` // default: all
	MaxTime      time.Duration `yaml:"max_time,omitempty"`
	MaxSubmitted uint32        `yaml:"max_submitted,omitempty"`
	MaxRunning   uint32        `yaml:"max_running,omitempty"`
	// Node is the size of the whole node in which the next two caps count.
	Node         NodeSize `yaml:"node,omitempty"`
	NodesPerUser float64  `yaml:"nodes_per_user,omitempty"`
	NodesPerJob  float64  `yaml:"nodes_per_job,omitempty"`
	Span         `yaml:",inline"`
}

// NodeSize is what one whole node has.
type NodeSize struct {
	CPUs   uint32  `yaml:"cpus,omitempty"`
	GPUs   uint32  `yaml:"gpus,omitempty"`
	MemGiB float64 `yaml:"mem_gib,omitempty"`
}

// Location returns the cluster's time zone, or nil if it has none.
func (s Settings) Location() (*time.Location, error) {
	if s.Timezone == "" {
		return nil, nil
	}
	return schemas.LoadZone(s.Timezone)
}

// Bounds returns the span in Unix seconds. An open end is 0 or schemas.LatestTime.
func (s Span) Bounds(zone *time.Location) (since, until int64, err error) {
	if since, err = unix(s.Since, zone, 0); err != nil {
		return 0, 0, fmt.Errorf("since: %w", err)
	}
	if since == schemas.LatestTime {
		return 0, 0, fmt.Errorf("since: %s is not before 2100", s.Since)
	}
	if until, err = unix(s.Until, zone, schemas.LatestTime); err != nil {
		return 0, 0, fmt.Errorf("until: %w", err)
	}
	if until <= since {
		return 0, 0, fmt.Errorf("until %s is not after since %s", s.Until, s.Since)
	}
	return since, until, nil
}

func unix(d schemas.Date, zone *time.Location, ifEmpty int64) (int64, error) {
	if d == "" {
		return ifEmpty, nil
	}
	t, err := d.In(zone)
	return min(max(t.Unix(), 0), schemas.LatestTime), err
}
