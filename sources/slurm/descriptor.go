package slurm

import (
	"context"
	"fmt"
	"regexp"
	"strings"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/schemas/site"
	"github.com/sluice-hpc/sluice/sources/input"
	"github.com/sluice-hpc/sluice/sources/scheduler"
)

// Descriptor describes Slurm.
var Descriptor = scheduler.Descriptor{
	Title: "sacct",
	Jobs: []scheduler.JobFormat{
		{Read: ReadText, HasLine: isHeader, Fallback: textWithoutHeader},
		{
			Read: ReadJSON, OpeningKeys: answerKeys,
			OwnKeys: []string{"tres", "submission", "allocation_nodes", "accrue_time"},
		},
	},
	Rates: []scheduler.RatesFormat{
		{
			Title: "slurm.conf, scontrol show", Read: readConfigFiles, ClusterName: clusterNameIn,
			Starts:   func(line, rest string) bool { return isConf(line) || isScontrolJSON(line, rest) },
			Anywhere: true,
		},
		{
			Title: "sacctmgr -P show", Read: scheduler.EachFile(ReadSacctmgr),
			Starts: func(line, _ string) bool { return isSacctmgr(line) },
		},
	},
	ReadOutages: readOutageFiles,
	Name:        "slurm",
	Connect:     connect,
	HasOwnPath:  func(access site.Access) bool { return access.Commands["sacct"] != "" },
	LocalName:   func(ctx context.Context) (string, error) { return localController().clusterName(ctx) },
	LocalNodes:  func(ctx context.Context) (*schemas.Nodes, error) { return localController().nodes(ctx) },
}

var (
	textFormat = input.Format{
		Number: schemas.Format_FORMAT_SLURM_TEXT, Traits: schemas.TraitReportsBackfill | schemas.TraitPreferred,
	}
	jsonFormat = input.Format{Number: schemas.Format_FORMAT_SLURM_JSON, Traits: schemas.TraitReportsBackfill}
)

func connect(target scheduler.Target) (schemas.Source, error) {
	sacct, err := NewSacct(target.Cluster)
	controller := newController(target)
	sacct.identity = controller.identity
	source := schemas.Source{
		Verify: controller.Verify, Window: sacct.Window, Recall: sacct.Recall, Scope: sacct.Scope,
		Rates: controller.Rates, Inventory: controller.Inventory, Priorities: controller.Priorities,
		Outages: controller.Outages,
	}
	if steps := target.Steps; steps == nil || *steps {
		source.Steps = sacct.Steps
	}
	return source, err
}

func localController() *controller { return newController(scheduler.Target{}) }

// textWithoutHeader takes a text for sacct's if the options describe one.
func textWithoutHeader(head string, opts input.Options) (bool, error) {
	first, _, _ := strings.Cut(strings.TrimSpace(head), "\n")
	switch {
	case len(opts.Columns) > 0 || opts.Delimiter != "":
		return true, nil
	case strings.HasPrefix(first, "sacct: "):
		return false, fmt.Errorf("an error from sacct, and no jobs: %s", input.Excerpt(head))
	case strings.Count(first, "|") >= 3:
		return false, fmt.Errorf("no header: if this is sacct text, name its columns with --columns; it starts with %s",
			input.Excerpt(first))
	}
	return false, nil
}

// The setting has the first form in slurm.conf and in `scontrol show config`, and the second in scontrol's JSON.
var clusterNameSetting = regexp.MustCompile(
	`(?im)(?:^[\x{FEFF} \t]*ClusterName[ \t]*=[ \t]*"?|"cluster":\s*")([\w.-]+)`)

// clusterNameIn returns the ClusterName in a text, in lower case as Slurm uses it, or "".
func clusterNameIn(text string) string {
	if match := clusterNameSetting.FindStringSubmatch(text); match != nil {
		return strings.ToLower(match[1])
	}
	return ""
}
