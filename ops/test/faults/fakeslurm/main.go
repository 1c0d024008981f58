// Fakeslurm stands in for a simulated cluster's login node, as the `exec` prefix
// of a site file:
//
//	fakeslurm CLUSTER.json [env NAME=value...] COMMAND...
//
// It answers sacct, and cat with the slurm.conf in force.
package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/sluice-hpc/sluice/ops/simulate"
)

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "sacct: error:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	if len(args) < 2 {
		return errors.New("usage: fakeslurm CLUSTER.json COMMAND")
	}
	text, err := os.ReadFile(args[0])
	if err != nil {
		return err
	}
	var node simulate.LoginNode
	if err := json.Unmarshal(text, &node); err != nil {
		return err
	}
	fmt.Println("Welcome to", node.Name, "| JobID|State")
	defer fmt.Println("Goodbye")
	command, epoch := args[1:], false
	if command[0] == "env" && !node.Restricted {
		epoch = slices.Contains(command, "SLURM_TIME_FORMAT=%s")
		for command = command[1:]; len(command) > 1 && strings.Contains(command[0], "="); {
			command = command[1:]
		}
	}
	if command[0] != "sacct" && command[0] != "cat" {
		fmt.Println("Command rejected:", command)
		return nil
	}
	sacct, err := node.Sacct(time.Now())
	if err != nil {
		return err
	}
	if command[0] == "cat" {
		fmt.Print(sacct.SlurmConf(*sacct.EraAt(sacct.Now.Unix())))
		return nil
	}
	sacct.Epoch = epoch
	return sacct.Run(command[1:], os.Stdout, os.Stderr)
}
