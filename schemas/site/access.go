package site

import (
	"strings"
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
	// AccountingFile is the path of the accounting log of Grid Engine or LSF, or of PBS's folder of them.
	AccountingFile string `yaml:"accounting_file,omitempty"`
	// KnownAs is what the scheduler calls the cluster, where that is not its name in the site file.
	KnownAs string `yaml:"known_as,omitempty"`
	// Steps, if it is false, keeps the scraper from asking for the steps of the runs that have just ended.
	Steps *bool `yaml:"steps,omitempty"`
	// Start is where the backfill begins.
	Start      schemas.Date  `yaml:"start,omitempty"`
	Interval   time.Duration `yaml:"interval,omitempty"`
	Prometheus Prometheus    `yaml:"prometheus,omitempty"`
}

// IsRemote reports whether commands run somewhere other than in this process's own environment.
func (a Access) IsRemote() bool { return a.SSH != "" || len(a.Exec) > 0 }

// NameFor returns the name in the ledger of a cluster that its scheduler calls ownName.
// A dot would split a NATS subject.
func NameFor(ownName string) string { return strings.ReplaceAll(ownName, ".", "-") }
