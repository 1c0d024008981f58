package acceptance

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/sluice-hpc/sluice/ops/simulate"
)

// schedulerCommands are the names under which this test binary plays a login node.
var schedulerCommands = []string{"sacct", "sacctmgr", "scontrol", "sprio", "oarnodes", "qconf", "pbsnodes"}

// loginNodeVariable holds, as JSON, the simulate.LoginNode that those commands describe.
const loginNodeVariable = "TEST_LOGIN_NODE"

// docsNames gives a simulated user and lab the names that the docs use.
var docsNames = strings.NewReplacer("u0001", "ada", "vision", "ada", "prof-01", "Ada Lovelace")

// runIfSchedulerCommand answers and exits if the binary was started as one of schedulerCommands.
func runIfSchedulerCommand() {
	name := filepath.Base(os.Args[0])
	if !slices.Contains(schedulerCommands, name) {
		return
	}
	answer, err := answerAs(name, os.Args[1:])
	if err != nil {
		fmt.Fprintf(os.Stderr, "%s: error: %v\n", name, err)
		os.Exit(1)
	}
	fmt.Print(docsNames.Replace(answer))
	os.Exit(0)
}

func answerAs(name string, args []string) (string, error) {
	var node simulate.LoginNode
	if err := json.Unmarshal([]byte(os.Getenv(loginNodeVariable)), &node); err != nil {
		return "", err
	}
	sacct, err := node.Sacct(time.Now())
	if err != nil {
		return "", err
	}
	var out strings.Builder
	switch name {
	case "sacct":
		sacct.Epoch = os.Getenv("SLURM_TIME_FORMAT") == "%s"
		err = sacct.Run(args, &out, os.Stderr)
	case "scontrol":
		return sacct.Scontrol(*sacct.EraAt(sacct.Now.Unix()), args[len(args)-1])
	case "sacctmgr":
		switch {
		case slices.Contains(args, "qos"):
			return sacct.QOS(), nil
		case slices.Contains(args, "event"):
			events, _ := sacct.Outages()
			return events, nil
		case slices.Contains(args, "reservation"):
			_, reservations := sacct.Outages()
			return reservations, nil
		}
		return sacct.Associations(), nil
	case "sprio":
		return "JOBID,PRIORITY,AGE,FAIRSHARE,PARTITION,QOS\n", nil
	case "qconf":
		return "#name shortcut type relop requestable consumable default urgency\ngpu gpu INT <= YES JOB 0 0\n", nil
	case "pbsnodes":
		return `{"pbs_server": "casper", "nodes": {"g1": {"resources_available": {"ncpus": 8, "ngpus": 4}}}}`, nil
	case "oarnodes":
		err = sacct.WriteOARNodes(&out)
	}
	return out.String(), err
}
