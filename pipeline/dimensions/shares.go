package dimensions

import (
	"cmp"
	"slices"
	"strings"

	"github.com/sluice-hpc/sluice/pipeline/rates"
	"github.com/sluice-hpc/sluice/schemas"
)

type priorityRow struct {
	Algorithm   string  `json:"algorithm"`
	HalfLife    int64   `json:"half_life"`
	Dampening   float64 `json:"dampening"`
	ResetPeriod string  `json:"reset_period"`
}

func priorityRows(epoch *rates.Epoch) []priorityRow {
	flags := epoch.Flags.GetFlags()
	if flags == nil {
		return nil
	}
	algorithm := "fair_tree"
	switch {
	case flags.BasicPriority:
		algorithm = "none"
	case flags.DepthOblivious:
		algorithm = "depth_oblivious"
	case flags.NoFairTree:
		algorithm = "classic"
	}
	return []priorityRow{{
		algorithm, flags.HalfLife, cmp.Or(flags.DampeningFactor, 1), strings.ToLower(flags.UsageResetPeriod),
	}}
}

type qosRow struct {
	Name        string  `json:"name"`
	UsageFactor float64 `json:"usage_factor"`
}

func qosRows(epoch *rates.Epoch) []qosRow {
	var rows []qosRow
	for _, qos := range epoch.QOS.GetQos().GetQos() {
		rows = append(rows, qosRow{qos.Name, qos.UsageFactor})
	}
	return rows
}

type associationRow struct {
	Account    string `json:"account"`
	User       string `json:"user"`
	Partition  string `json:"partition"`
	Shares     uint32 `json:"shares"`
	FromParent bool   `json:"from_parent"`
	// Path is the accounts from the top down to Account, with commas between them.
	// It leaves out those that hand their place to their children, as the root does.
	Path string `json:"path"`
}

func associationRows(cluster *rates.Cluster) []dated[associationRow] {
	return whileUnchanged(cluster, associationsOf, func(epoch *rates.Epoch) []associationRow {
		all := epoch.Associations.GetAssociations().GetAssociations()
		accounts := accountsByName(all)
		rows := make([]associationRow, len(all))
		for i, a := range all {
			rows[i] = associationRow{
				a.Account, a.User, a.Partition, a.Shares, a.SharesFromParent, pathTo(a.Account, accounts),
			}
		}
		return rows
	})
}

// accountsByName returns the accounts' own associations.
func accountsByName(all []*schemas.Association) map[string]*schemas.Association {
	accounts := map[string]*schemas.Association{}
	for _, a := range all {
		if a.User == "" {
			accounts[a.Account] = a
		}
	}
	return accounts
}

// lineage returns an account and those above it, from the bottom up.
func lineage(account string, accounts map[string]*schemas.Association) (names []string) {
	const deepest = 64
	for account != "" && len(names) < deepest && !slices.Contains(names, account) {
		names, account = append(names, account), accounts[account].GetParent()
	}
	return names
}

func pathTo(account string, accounts map[string]*schemas.Association) string {
	path := slices.DeleteFunc(lineage(account, accounts), func(name string) bool {
		return name == "root" || accounts[name].GetSharesFromParent()
	})
	slices.Reverse(path)
	return strings.Join(path, ",")
}
