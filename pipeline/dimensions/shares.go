package dimensions

import (
	"cmp"
	"slices"
	"strings"

	"github.com/sluice-hpc/sluice/pipeline/rates"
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
	always := func(*rates.Epoch) memberRows[associationRow] { return (*tree).shareRows }
	return overAssociations(cluster, cluster.Epochs()[:1], always)
}

func (t *tree) shareRows(of member) (rows []associationRow) {
	path := slices.DeleteFunc(t.lineage(of.account), func(name string) bool {
		return name == "root" || t.account(name).GetSharesFromParent()
	})
	slices.Reverse(path)
	for _, a := range t.associations[of] {
		rows = append(rows, associationRow{
			a.Account, a.User, a.Partition, a.Shares, a.SharesFromParent, strings.Join(path, ","),
		})
	}
	return rows
}
