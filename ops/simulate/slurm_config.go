package simulate

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// SlurmConf returns the slurm.conf of one of c.Eras.
func (c *Cluster) SlurmConf(era Era) string {
	var conf strings.Builder
	for _, setting := range c.slurmSettings(era) {
		fmt.Fprintf(&conf, "%s=%s\n", setting.name, setting.value)
	}
	return conf.String() + c.nodeLines() + c.partitionLines(era)
}

// slurmSetting is a cluster-wide line of slurm.conf.
type slurmSetting struct{ name, value string }

func (c *Cluster) slurmSettings(era Era) []slurmSetting {
	tracked := "gres/gpu"
	for _, kind := range allGPUs {
		tracked += ",gres/gpu:" + kind.label
	}
	settings := []slurmSetting{
		{"ClusterName", c.Name}, {"SlurmctldHost", c.Name + "-ctl"}, {"SelectType", "select/cons_tres"},
		{"GresTypes", "gpu"}, {"AccountingStorageType", "accounting_storage/slurmdbd"},
		{"AccountingStorageTRES", tracked}, {"PriorityType", "priority/multifactor"}, {"PriorityDecayHalfLife", "7-0"},
	}
	if era.Mode != ModeSum {
		settings = append(settings, slurmSetting{"PriorityFlags", string(era.Mode)})
	}
	return settings
}

func (c *Cluster) nodeLines() string {
	var lines strings.Builder
	for _, p := range c.pools {
		fmt.Fprintf(&lines, "NodeName=%s CPUs=%d RealMemory=%d%s\n", p.hostlist(1, p.nodes), p.cpus, p.memMiB, p.gres())
	}
	return lines.String()
}

// gres returns the Gres setting of the pool's nodes with a space before it, or nothing if they have no GPUs.
func (p *pool) gres() string {
	if p.gpu == nil {
		return ""
	}
	return fmt.Sprintf(" Gres=gpu:%s:%d", p.gpu.label, p.gpu.perNode)
}

func (c *Cluster) partitionLines(era Era) string {
	members := map[string][]string{}
	for _, p := range c.pools {
		members[p.partition] = append(members[p.partition], p.hostlist(1, p.nodes))
	}
	var lines strings.Builder
	for _, name := range slices.Sorted(maps.Keys(members)) {
		w := era.Weights[name]
		fmt.Fprintf(&lines, "PartitionName=%s Nodes=%s MaxTime=7-00:00:00 TRESBillingWeights=CPU=%g,Mem=%gG",
			name, strings.Join(members[name], ","), w.CPU, w.MemGiB)
		for _, label := range slices.Sorted(maps.Keys(w.GPU)) {
			fmt.Fprintf(&lines, ",%s=%g", strings.TrimSuffix("GRES/gpu:"+label, ":"), w.GPU[label])
		}
		lines.WriteString("\n")
	}
	return lines.String()
}

// Scontrol returns what `scontrol --oneliner show` prints of "config", "partition" or "node" in one of c.Eras.
func (c *Cluster) Scontrol(era Era, entity string) (string, error) {
	var out strings.Builder
	switch entity {
	case "config":
		for _, setting := range c.slurmSettings(era) {
			fmt.Fprintf(&out, "%-23s = %s\n", setting.name, setting.value)
		}
	case "partition":
		out.WriteString(c.partitionLines(era))
	case "node":
		for _, p := range c.pools {
			for node := range p.nodes {
				fmt.Fprintf(&out, "NodeName=%s CPUTot=%d RealMemory=%d%s Version=24.11.5\n",
					p.host(node+1), p.cpus, p.memMiB, p.gres())
			}
		}
	default:
		return "", fmt.Errorf("invalid entity:%s for keyword:show", entity)
	}
	return out.String(), nil
}

// Associations returns the output of `sacctmgr -P show assoc`, with parents.
func (c *Cluster) Associations() string {
	var out strings.Builder
	out.WriteString("Cluster|Account|User|Partition|Share|Par Name|MaxJobs|MaxSubmit|MaxWall|MaxTRES\n")
	fmt.Fprintf(&out, "%s|root|||1|||||\n", c.Name)
	for lab := range slices.Chunk(c.users, usersPerLab) {
		for _, account := range []string{lab[0].cpuAccount, lab[0].gpuAccount} {
			shares := 10
			if strings.HasPrefix(account, "rrg-") {
				shares = 100
			}
			fmt.Fprintf(&out, "%s|%s|||%d|root||||\n", c.Name, account, shares)
			for _, u := range lab {
				fmt.Fprintf(&out, "%s|%s|%s||1|||||\n", c.Name, account, u.login)
			}
		}
	}
	return out.String()
}

// QOS returns the output of `sacctmgr -P show qos`.
func (c *Cluster) QOS() string {
	return "Name|UsageFactor|Priority|MaxTRES|MaxWall|MaxTRESPU|MaxJobsPU|MaxSubmitPU\n" +
		"normal|1.000000|0||7-00:00:00|||\nhigh|2.000000|100||7-00:00:00|||\n"
}
