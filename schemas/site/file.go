package site

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/sluice-hpc/sluice/schemas"
)

// MaxSiteFileBytes is the largest site file that is read.
const MaxSiteFileBytes = 8 << 20

// ReadSite decodes and validates a site file, and reports all its faults at once.
func ReadSite(r io.Reader) (*Site, error) {
	text, err := io.ReadAll(io.LimitReader(r, MaxSiteFileBytes+1))
	if err != nil {
		return nil, err
	}
	if len(text) > MaxSiteFileBytes {
		return nil, fmt.Errorf("a site file may have at most %d MiB", MaxSiteFileBytes>>20)
	}
	// Text copied from a web page has no-break spaces, which YAML takes for letters.
	if utf8.Valid(text) {
		text = bytes.ReplaceAll(text, []byte("\u00a0"), []byte(" "))
	}
	site, err := DecodeYAML[Site](string(text))
	if err = errors.Join(err, checkWholeNumbers(text)); err != nil {
		return nil, err
	}
	for name, cluster := range site.Clusters {
		cluster.Scheduler = strings.ToLower(cluster.Scheduler)
		cluster.GPUConsumable.Per = strings.ToLower(cluster.GPUConsumable.Per)
		cluster.Energy.Meter = strings.ToLower(cluster.Energy.Meter)
		site.Clusters[name] = cluster
	}
	return &site, site.Validate()
}

// Validate reports all the faults of a site file at once.
func (s *Site) Validate() error {
	faults := []error{within("rgu", s.RGU.Validate())}
	_, zoneErr := Settings{Timezone: s.Timezone}.Location()
	faults = append(faults, within("timezone", zoneErr), within("ldap", s.LDAP.Validate()))
	spellings := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(s.Clusters)) {
		if other := spellings[strings.ToLower(name)]; other != "" {
			faults = append(faults, fmt.Errorf("clusters: %s and %s differ only in case; keep one", other, name))
		}
		spellings[strings.ToLower(name)] = name
		cluster := s.Clusters[name]
		faults = append(faults, schemas.CheckClusterName(name),
			within("clusters."+name, errors.Join(cluster.Validate(), cluster.validateLocally())))
	}
	return errors.Join(append(faults, s.Pricing().Validate(), within("notices", s.Notices.Validate()))...)
}

// within puts a key in front of each line of a fault.
func within(key string, err error) error {
	if err == nil {
		return nil
	}
	return errors.New(key + ": " + strings.ReplaceAll(err.Error(), "\n", "\n"+key+": "))
}

// faults collects what is wrong with one section.
type faults []error

func (f *faults) require(ok bool, fault string) {
	if !ok {
		*f = append(*f, errors.New(fault))
	}
}

func (f *faults) add(key string, err error) { *f = append(*f, within(key, err)) }

// entry checks the span of a list's entry and returns the entry's key.
func (f *faults) entry(list string, index int, span Span, zone *time.Location) string {
	key := fmt.Sprintf("%s[%d]", list, index)
	_, _, err := span.Bounds(zone)
	f.add(key, err)
	return key
}

// largestFactor is above any RGU value or scaling, and keeps out infinities.
const largestFactor = 1e6

// Validate checks what needs no GPU catalogue.
func (s RGUSettings) Validate() error {
	var f faults
	for i, model := range s.Models {
		key := f.entry("models", i, Span{Since: model.Since}, nil)
		f.require(model.Model != "", key+": model is missing")
		f.require(model.RGU > 0 && model.RGU < largestFactor, key+": rgu must be a number above 0")
	}
	return errors.Join(f...)
}

// Validate checks what needs no GPU catalogue, no hostlist parser and no list of schedulers.
func (s Settings) Validate() error {
	var f faults
	zone, err := s.Location()
	f.add("timezone", err)
	_, err = s.BillingIsGPUUntil.In(zone)
	f.add("billing_is_gpu_until", err)
	f.require(!s.BillingIsGPU || s.BillingIsGPUUntil == "", "give billing_is_gpu or billing_is_gpu_until, not both")
	f.require(slices.Contains([]string{"", "slot", "job", "host"}, s.GPUConsumable.Per),
		"gpu_consumable: per must be slot, job or host")
	for i, gpu := range s.GPUs {
		key := f.entry("gpus", i, gpu.Span, zone)
		f.require(gpu.Model != "", key+": model is missing")
		f.require(gpu.PerNode == 0 || gpu.Nodes != "", key+": per_node needs nodes")
		f.require(gpu.CPUs == 0 || gpu.PerNode != 0, key+": cpus needs per_node")
	}
	for i, scaling := range s.Scaling {
		key := f.entry("scaling", i, scaling.Span, zone)
		f.require(scaling.Factor > 0 && scaling.Factor < largestFactor, key+": factor must be a number above 0")
	}
	for i, group := range s.Groups {
		f.require(group.Group != "", f.entry("groups", i, group.Span, zone)+": group is missing")
	}
	s.checkEnergy(&f, zone)
	for i, downtime := range s.Downtimes {
		f.entry("downtimes", i, downtime, zone)
	}
	for i, policy := range s.Limits {
		key := f.entry("limits", i, policy.Span, zone)
		f.require(policy.Name != "", key+": name is missing")
		for _, amount := range []float64{policy.NodesPerUser, policy.NodesPerJob, policy.Node.MemGiB} {
			f.require(amount >= 0 && amount < largestFactor, key+": a size or a cap is out of range")
		}
		f.require(policy.NodesPerUser+policy.NodesPerJob == 0 || policy.Node != NodeSize{},
			key+": a cap in nodes needs the size of a node")
	}
	return errors.Join(f...)
}

// validateLocally has the checks of a site file that published settings are spared: those of the keys of Access, and
// those that an earlier release did not make.
func (c Cluster) validateLocally() error {
	var f faults
	f.require(c.SSH == "" || len(c.Exec) == 0, "give ssh or exec, not both")
	f.require(!strings.HasPrefix(c.SSH, "-"), "ssh: give a destination; options belong in ~/.ssh/config")
	for i, policy := range c.Limits {
		f.require(policy.MaxTime >= 0, fmt.Sprintf("limits[%d]: max_time must be above 0", i))
	}
	f.require(c.Interval >= 0, "interval must be above 0")
	_, err := c.Start.In(nil)
	f.add("start", err)
	f.add("prometheus", c.Prometheus.Validate())
	return errors.Join(f...)
}
