package site

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"
)

// Prometheus says where a cluster's job metrics are. Like the rest of Access, it
// is never published.
type Prometheus struct {
	URL string `yaml:"url,omitempty"`
	// Labels pick the cluster's series on a server that has several clusters.
	Labels map[string]string `yaml:"labels,omitempty"`
	// JobLabel holds the scheduler's job id; the default is slurmjobid.
	JobLabel string  `yaml:"job_label,omitempty"`
	Metrics  Metrics `yaml:"metrics,omitempty"`
	// Delay is how long after a run's end its samples are all in; the default is 2m.
	Delay time.Duration `yaml:"delay,omitempty"`

	Username     string `yaml:"username,omitempty"`
	PasswordFile string `yaml:"password_file,omitempty"`
	// HeadersFile holds HTTP headers, as `Name: value` lines or a JSON object.
	HeadersFile string `yaml:"headers_file,omitempty"`
	// CAFile holds the certificates that vouch for the server, in PEM.
	CAFile string `yaml:"ca_file,omitempty"`
}

// Metrics name the series behind each statistic of a Measurement. Those left
// out are slurm-job-exporter's.
type Metrics struct {
	GPUUtilization Metric `yaml:"gpu_utilization,omitempty"`
	SMOccupancy    Metric `yaml:"sm_occupancy,omitempty"`
	GPUMemory      Metric `yaml:"gpu_memory,omitempty"`
	GPUPower       Metric `yaml:"gpu_power,omitempty"`
	// CPU is a counter of busy time, with a series for each core.
	CPU    Metric `yaml:"cpu,omitempty"`
	Memory Metric `yaml:"memory,omitempty"`
}

// Metric is a name with its unit. Exporters differ in both, so neither goes alone.
type Metric struct {
	Name string `yaml:"name"`
	Unit string `yaml:"unit"`
}

// ScaledMetric is a name, and what turns its values into a Measurement's unit.
type ScaledMetric struct {
	Name  string
	Scale float64
}

// The places of the metrics in what Metrics.Resolve returns.
const (
	MetricGPUUtilization = iota
	MetricSMOccupancy
	MetricGPUMemory
	MetricGPUPower
	MetricCPU
	MetricMemory
	MetricCount
)

var prometheusName = regexp.MustCompile(`^[a-zA-Z_:][a-zA-Z0-9_:]*$`)

// Resolve fills in the defaults and checks the rest.
func (m Metrics) Resolve() (resolved [MetricCount]ScaledMetric, err error) {
	type units = map[string]float64
	share, power := units{"percent": 0.01, "ratio": 1}, units{"milliwatts": 1e-3, "watts": 1}
	duration, size := units{"nanoseconds": 1e-9, "seconds": 1}, units{"bytes": 1, "mebibytes": 1 << 20}
	var f faults
	for i, metric := range [MetricCount]struct {
		key                      string
		given                    Metric
		defaultName, defaultUnit string
		units                    units
	}{
		MetricGPUUtilization: {"gpu_utilization", m.GPUUtilization, "slurm_job_utilization_gpu", "percent", share},
		MetricSMOccupancy:    {"sm_occupancy", m.SMOccupancy, "slurm_job_sm_occupancy_gpu", "percent", share},
		MetricGPUMemory:      {"gpu_memory", m.GPUMemory, "slurm_job_utilization_gpu_memory", "percent", share},
		MetricGPUPower:       {"gpu_power", m.GPUPower, "slurm_job_power_gpu", "milliwatts", power},
		MetricCPU:            {"cpu", m.CPU, "slurm_job_core_usage", "nanoseconds", duration},
		MetricMemory:         {"memory", m.Memory, "slurm_job_memory_usage", "bytes", size},
	} {
		if metric.given == (Metric{}) {
			metric.given = Metric{metric.defaultName, metric.defaultUnit}
		}
		resolved[i] = ScaledMetric{metric.given.Name, metric.units[metric.given.Unit]}
		f.require(prometheusName.MatchString(metric.given.Name),
			fmt.Sprintf("%s: %q is not the name of a metric", metric.key, metric.given.Name))
		f.require(resolved[i].Scale != 0,
			metric.key+": unit must be "+strings.Join(slices.Sorted(maps.Keys(metric.units)), " or "))
	}
	return resolved, errors.Join(f...)
}

// Validate checks the settings without reading their files.
func (p Prometheus) Validate() error {
	var f faults
	// The URL is not quoted: it may hold a password, though it must not.
	address, err := url.Parse(p.URL)
	isWeb := err == nil && (address.Scheme == "http" || address.Scheme == "https") && address.Host != ""
	f.require(p.URL == "" || isWeb && address.User == nil && address.RawQuery == "",
		"url: give an http or https address with no login or query; credentials go in password_file or headers_file")
	for _, label := range append(slices.Sorted(maps.Keys(p.Labels)), p.JobLabel) {
		f.require(label == "" || prometheusName.MatchString(label), fmt.Sprintf("%q is not the name of a label", label))
	}
	f.require(p.Delay >= 0, "delay must be above 0")
	f.require((p.Username == "") == (p.PasswordFile == ""), "give username and password_file together")
	_, err = p.Metrics.Resolve()
	f.add("metrics", err)
	return errors.Join(f...)
}
