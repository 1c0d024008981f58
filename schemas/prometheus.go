package schemas

// Prometheus says where a cluster's job metrics are.
type Prometheus struct {
	URL string `yaml:"url,omitempty"`
}
