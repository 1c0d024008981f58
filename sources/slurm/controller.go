package slurm

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os/exec"
	"path"
	"regexp"
	"strconv"
	"strings"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sources/input"
	"github.com/sluice-hpc/sluice/sources/scheduler"
	"github.com/sluice-hpc/sluice/sources/shell"
)

// controller asks a cluster for its configuration and its priorities. No argument that it passes needs quoting.
type controller struct {
	shell    *shell.Shell
	target   scheduler.Target
	identity *identity
}

func newController(target scheduler.Target) *controller {
	return &controller{shell: newShell(target.Access), target: target, identity: &identity{accept: target.CheckName}}
}

// What each answer must hold. Anything else may be a restricted key's refusal.
var (
	hasClusterName = regexp.MustCompile(`(?m)^ClusterName\s*= *\S`)
	hasPartition   = regexp.MustCompile(`(?m)^PartitionName=`)
	hasNode        = regexp.MustCompile(`(?m)^NodeName=`)
	hasShares      = regexp.MustCompile(`(?m)^Cluster\|Account\|`)
	hasQos         = regexp.MustCompile(`(?m)^Name\|UsageFactor\|`)
	hasPriorities  = regexp.MustCompile(`(?m)^JOBID,`)
	hasSetting     = regexp.MustCompile(`(?im)^\s*(\w+\s*=|include\s)`)
	// A file of slurm.conf has a setting or an Include, or else only comments.
	hasConf = regexp.MustCompile(hasSetting.String() + `|\A(\s|#.*)*\z`)
)

var showConfig = shell.Command{Name: "scontrol", Args: []string{"show", "config"}}

func commandOf(line string) shell.Command {
	words := strings.Fields(line)
	return shell.Command{Name: words[0], Args: words[1:]}
}

func (c *controller) ask(ctx context.Context, expected *regexp.Regexp, command shell.Command) ([]byte, error) {
	output, err := c.shell.Output(ctx, command)
	if err == nil && !expected.Match(output) {
		err = fmt.Errorf("%s %s gave no answer, or a refusal: %q",
			command.Name, strings.Join(command.Args, " "), shell.Excerpt(string(output)))
	}
	return output, err
}

// Rates reads the weights and the flags; from slurm.conf, the nodes too.
func (c *controller) Rates(ctx context.Context) (*schemas.Snapshot, error) {
	read := c.ratesFromScontrol
	if c.target.SlurmConf != "" {
		read = c.ratesFromConf
	}
	snapshot, ownName, err := read(ctx)
	// The name goes first: if it is wrong, Inventory must learn of that even though the rest failed.
	if err = cmp.Or(c.identity.observe(ctx, byController, ownName), err); err != nil {
		return nil, err
	}
	return snapshot, nil
}

func (c *controller) ratesFromScontrol(ctx context.Context) (_ *schemas.Snapshot, ownName string, err error) {
	config, err := c.ask(ctx, hasClusterName, showConfig)
	if err != nil {
		return nil, "", err
	}
	ownName = clusterNameIn(string(config))
	// Jobs in hidden partitions are billed too.
	partitions, err := c.ask(ctx, hasPartition, commandOf("scontrol --all --oneliner show partition"))
	if err != nil {
		return nil, ownName, err
	}
	both := io.MultiReader(bytes.NewReader(config), bytes.NewReader(partitions))
	snapshot, err := ReadScontrol(both, input.Options{Name: "scontrol"})
	return snapshot, ownName, err
}

// filesBeside opens the files of the cluster's configuration. A relative path is taken from the folder of slurm.conf.
func (c *controller) filesBeside(ctx context.Context, slurmConf string) func(string) (io.ReadCloser, error) {
	return func(file string) (io.ReadCloser, error) {
		optional := file == gresConf
		if !path.IsAbs(file) {
			file = path.Join(path.Dir(slurmConf), file)
		}
		text, err := c.ask(ctx, hasConf, shell.Command{Name: "cat", Args: []string{file}})
		if optional && isRefusal(ctx, err) {
			err = fs.ErrNotExist
		}
		return io.NopCloser(bytes.NewReader(withoutBanners(text))), err
	}
}

// isRefusal reports whether a command reached the cluster and failed there, as it would again.
func isRefusal(ctx context.Context, err error) bool {
	return err != nil && ctx.Err() == nil && !errors.Is(err, shell.ErrUnreachable)
}

func (c *controller) ratesFromConf(ctx context.Context) (_ *schemas.Snapshot, ownName string, err error) {
	open := c.filesBeside(ctx, c.target.SlurmConf)
	conf, err := open(path.Base(c.target.SlurmConf))
	if err != nil {
		return nil, "", err
	}
	opts := input.Options{Name: c.target.SlurmConf}
	snapshot, err := snapshotOf(opts, func(config *Config) error {
		err := config.ReadConf(conf, opts, open)
		if ownName = config.cluster["clustername"]; err != nil {
			return err
		}
		return config.readGresConf(opts, open)
	})
	return snapshot, ownName, err
}

// withoutBanners returns a file of slurm.conf from its first setting to its
// last, which leaves out what a login prints around it.
func withoutBanners(text []byte) []byte {
	first, last, offset, continued := -1, 0, 0, false
	for line := range bytes.Lines(text) {
		if continued || hasSetting.Match(line) {
			if first < 0 {
				first = offset
			}
			last = offset + len(line)
			setting, _, _ := bytes.Cut(line, []byte("#"))
			continued = bytes.HasSuffix(bytes.TrimSpace(setting), []byte(`\`))
		}
		offset += len(line)
	}
	return text[max(first, 0):last]
}

func (c *controller) nodes(ctx context.Context) (*schemas.Nodes, error) {
	output, err := c.ask(ctx, hasNode, commandOf("scontrol --all --oneliner show node"))
	if err != nil {
		return nil, err
	}
	opts := input.Options{Name: "scontrol"}
	snapshot, err := snapshotOf(opts, func(config *Config) error {
		if err := config.ReadScontrol(bytes.NewReader(output), opts); err != nil || !config.sharesGPUs() {
			return err
		}
		return c.askHowGPUsAreShared(ctx, config, opts)
	})
	return snapshot.GetNodes(), err
}

var slurmConfSetting = regexp.MustCompile(`(?m)^SLURM_CONF\s*= *(/\S+)`)

// askHowGPUsAreShared adds each GPU's units. Newer releases show them, and for older ones they are in gres.conf.
// A restricted key may refuse both.
func (c *controller) askHowGPUsAreShared(ctx context.Context, config *Config, opts input.Options) error {
	details, err := c.ask(ctx, hasNode, commandOf("scontrol --all --details --oneliner show node"))
	switch {
	case err == nil && usedOfTotal.Match(details):
		return config.ReadScontrol(bytes.NewReader(details), opts)
	case err != nil && !isRefusal(ctx, err):
		return err
	}
	settings, err := c.ask(ctx, hasClusterName, showConfig)
	if slurmConf := slurmConfSetting.FindSubmatch(settings); slurmConf != nil {
		return config.readGresConf(opts, c.filesBeside(ctx, string(slurmConf[1])))
	}
	return err
}

// Inventory reads the nodes, the associations and the QOS, or as many of them as it can.
func (c *controller) Inventory(ctx context.Context) (*schemas.Snapshot, error) {
	ownName, err := c.identity.check(ctx)
	if err != nil {
		return nil, err
	}
	// Several clusters may share the database.
	opts := input.Options{Name: "sacctmgr", Cluster: cmp.Or(ownName, c.target.KnownAs, c.target.Name)}
	sacctmgr := func(expected *regexp.Regexp, command string) (*schemas.Snapshot, error) {
		output, err := c.ask(ctx, expected, commandOf(command))
		if err != nil {
			return nil, err
		}
		return ReadSacctmgr(bytes.NewReader(output), opts)
	}
	snapshot := &schemas.Snapshot{}
	var nodesErr error
	if c.target.SlurmConf == "" {
		snapshot.Nodes, nodesErr = c.nodes(ctx)
	}
	shares, sharesErr := sacctmgr(hasShares, assocCommand)
	qos, qosErr := sacctmgr(hasQos, qosCommand)
	if _, refused := errors.AsType[*exec.ExitError](qosErr); refused && sharesErr == nil {
		qos, qosErr = sacctmgr(hasQos, oldQosCommand)
	}
	snapshot.Associations, snapshot.Qos = shares.GetAssociations(), qos.GetQos()
	c.markIfHidden(ctx, snapshot.Associations)
	var sources []string
	if snapshot.Nodes != nil {
		sources = append(sources, "scontrol")
	}
	if shares != nil || qos != nil {
		sources = append(sources, "sacctmgr")
	}
	snapshot.Source = strings.Join(sources, ", ")
	return snapshot, errors.Join(nodesErr, sharesErr, qosErr)
}

// Priorities reads the weighted terms of each pending job's priority.
func (c *controller) Priorities(ctx context.Context) ([]*schemas.Priority, error) {
	if _, err := c.identity.check(ctx); err != nil {
		return nil, err
	}
	output, err := c.ask(ctx, hasPriorities, commandOf("sprio --format=%i,%Y,%A,%F,%P,%Q"))
	if err != nil {
		return nil, err
	}
	var priorities []*schemas.Priority
	for line := range strings.Lines(string(output)) {
		if p := parsePriority(strings.TrimSpace(line)); p != nil {
			priorities = append(priorities, p)
		}
	}
	return priorities, nil
}

// parsePriority returns nil for the header, a banner, or a job whose terms are not known.
func parsePriority(line string) *schemas.Priority {
	p, cells := new(schemas.Priority), strings.Split(line, ",")
	terms := []*float64{&p.Total, &p.Age, &p.FairShare, &p.Partition, &p.Qos}
	id, ok := input.Digits(cells[0])
	if p.JobId = uint64(id); !ok || len(cells) != 1+len(terms) {
		return nil
	}
	for i, term := range terms {
		var err error
		if *term, err = strconv.ParseFloat(cells[1+i], 64); err != nil || math.IsNaN(*term) || math.IsInf(*term, 0) {
			return nil
		}
	}
	return p
}
