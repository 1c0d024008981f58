package site

import (
	"time"

	"github.com/sluice-hpc/sluice/schemas"
)

// Access are the keys that say how to reach a cluster. They are read only from
// the local site file: whoever can publish must not be able to run commands.
type Access struct {
	// SSH is a destination for the system's ssh.
	SSH string `yaml:"ssh,omitempty"`
	// Exec is a prefix for every command.
	Exec []string `yaml:"exec,omitempty"`
	// Commands gives the paths of scheduler commands, by name.
	Commands map[string]string `yaml:"commands,omitempty"`
	// SlurmConf is read with cat, in place of scontrol.
	SlurmConf string `yaml:"slurm_conf,omitempty"`
	// AccountingFile is the path of Grid Engine's accounting file.
	AccountingFile string `yaml:"accounting_file,omitempty"`
	// Start is where the backfill begins.
	Start      schemas.Date  `yaml:"start,omitempty"`
	Interval   time.Duration `yaml:"interval,omitempty"`
	Prometheus Prometheus    `yaml:"prometheus,omitempty"`
}
