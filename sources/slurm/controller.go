package slurm

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/schemas/site"
	"github.com/sluice-hpc/sluice/sources/input"
	"github.com/sluice-hpc/sluice/sources/shell"
)

// Controller asks a cluster for its configuration and its priorities, one
// question at a time. No argument that it passes needs quoting.
type Controller struct {
	shell *shell.Shell
	// confPath is empty where scontrol is to be asked.
	confPath string
	// name is the cluster's in the site file, and ownName Slurm's, once that is known.
	name, ownName string
}

// NewController returns the client for a cluster of the site file. It asks nothing yet.
func NewController(name string, access site.Access) *Controller {
	return &Controller{shell: shell.New(access), confPath: access.SlurmConf, name: name}
}

// What each answer must hold. Anything else may be a restricted key's refusal.
var (
	hasClusterName = regexp.MustCompile(`(?m)^ClusterName\s*= *(\S+)`)
	hasPartition   = regexp.MustCompile(`(?m)^PartitionName=`)
	hasNode        = regexp.MustCompile(`(?m)^NodeName=`)
	hasShares      = regexp.MustCompile(`(?m)^Cluster\|Account\|`)
	hasQos         = regexp.MustCompile(`(?m)^Name\|UsageFactor\|`)
	hasPriorities  = regexp.MustCompile(`(?m)^JOBID,`)
	hasSetting     = regexp.MustCompile(`(?im)^\s*(\w+\s*=|include\s)`)
	// A file of slurm.conf has a setting or an Include, or else only comments.
	hasConf = regexp.MustCompile(hasSetting.String() + `|\A(\s|#.*)*\z`)
)

func (c *Controller) ask(ctx context.Context, expected *regexp.Regexp, name string, args ...string) ([]byte, error) {
	output, err := c.shell.Output(ctx, shell.Command{Name: name, Args: args})
	if err == nil && !expected.Match(output) {
		err = fmt.Errorf("%s %s gave no answer, or a refusal: %q", name, strings.Join(args, " "), shell.Excerpt(string(output)))
	}
	return output, err
}

// ClusterName returns Slurm's own name for the cluster.
func (c *Controller) ClusterName(ctx context.Context) (string, error) {
	config, err := c.ask(ctx, hasClusterName, "scontrol", "show", "config")
	if err != nil {
		return "", err
	}
	return string(hasClusterName.FindSubmatch(config)[1]), nil
}

// Rates reads the weights and the flags; from slurm.conf, the nodes too.
func (c *Controller) Rates(ctx context.Context) (*schemas.Snapshot, error) {
	if c.confPath != "" {
		return c.readConf(ctx)
	}
	config, err := c.ask(ctx, hasClusterName, "scontrol", "show", "config")
	if err != nil {
		return nil, err
	}
	c.ownName = string(hasClusterName.FindSubmatch(config)[1])
	// Jobs in hidden partitions are billed too.
	partitions, err := c.ask(ctx, hasPartition, "scontrol", "--all", "--oneliner", "show", "partition")
	if err != nil {
		return nil, err
	}
	return ReadScontrol(io.MultiReader(bytes.NewReader(config), bytes.NewReader(partitions)), input.Options{Name: "scontrol"})
}

func (c *Controller) readConf(ctx context.Context) (*schemas.Snapshot, error) {
	open := func(file string) (io.ReadCloser, error) {
		if !path.IsAbs(file) {
			file = path.Join(path.Dir(c.confPath), file)
		}
		text, err := c.ask(ctx, hasConf, "cat", file)
		return io.NopCloser(bytes.NewReader(withoutBanners(text))), err
	}
	conf, err := open(path.Base(c.confPath))
	if err != nil {
		return nil, err
	}
	opts := input.Options{Name: c.confPath}
	return snapshotOf(opts, func(config *Config) error {
		err := config.ReadConf(conf, opts, open)
		c.ownName = config.cluster["clustername"]
		return err
	})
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

// Inventory reads the nodes, the associations and the QOS, or as many of them as it can.
func (c *Controller) Inventory(ctx context.Context) (*schemas.Snapshot, error) {
	var faults []error
	var sources []string
	// Several clusters may share the database.
	opts := input.Options{Cluster: strings.ToLower(cmp.Or(c.ownName, c.name))}
	read := func(parse func(io.Reader, input.Options) (*schemas.Snapshot, error), expected *regexp.Regexp, command string) *schemas.Snapshot {
		words := strings.Fields(command)
		output, err := c.ask(ctx, expected, words[0], words[1:]...)
		var part *schemas.Snapshot
		if opts.Name = words[0]; err == nil {
			part, err = parse(bytes.NewReader(output), opts)
		}
		if faults = append(faults, err); err == nil {
			sources = append(sources, words[0])
		}
		return part
	}
	snapshot := &schemas.Snapshot{}
	if c.confPath == "" {
		snapshot.Nodes = read(ReadScontrol, hasNode, "scontrol --all --oneliner show node").GetNodes()
	}
	snapshot.Associations = read(ReadSacctmgr, hasShares, assocCommand).GetAssociations()
	snapshot.Qos = read(ReadSacctmgr, hasQos, "sacctmgr -P show qos format=Name,UsageFactor,MaxWall,MaxJobsPU,MaxSubmitPU,MaxTRES,MaxTRESPU").GetQos()
	snapshot.Source = strings.Join(slices.Compact(sources), ", ")
	return snapshot, errors.Join(faults...)
}

// Priorities reads the weighted terms of each pending job's priority.
func (c *Controller) Priorities(ctx context.Context) ([]*schemas.Priority, error) {
	output, err := c.ask(ctx, hasPriorities, "sprio", "--format=%i,%Y,%A,%F,%P,%Q")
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
