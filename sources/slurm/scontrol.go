package slurm

import (
	"io"
	"regexp"
	"strings"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sources/input"
)

const configTitle = "Configuration data as of"

var scontrolOnly = regexp.MustCompile(`(?m)^` + configTitle + `|^SLURM_VERSION +=|` +
	`^[^#\n]*\b(CPUTot|CfgTRES|TotalCPUs|TotalNodes)=|^PartitionName=\S+\s*\n +AllowGroups=`)

// isScontrol reports whether text comes from scontrol rather than slurm.conf.
func isScontrol(text string) bool { return scontrolOnly.MatchString(text) }

// ReadScontrol reads what scontrol show config, partition or node prints, with
// or without --oneliner, or several of these in a row.
func ReadScontrol(r io.Reader, opts input.Options) (*schemas.Snapshot, error) {
	return snapshotOf(opts, func(c *Config) error { return c.ReadScontrol(r, opts) })
}

// ReadScontrol adds scontrol's output, as the function ReadScontrol reads it.
func (c *Config) ReadScontrol(r io.Reader, opts input.Options) error {
	c.init()
	text, err := input.ReadAll(r)
	if err != nil {
		return opts.Wrap(err)
	}
	var (
		record        pairs
		add           func(pairs) error
		number, start int
	)
	finish := func() error {
		if record == nil {
			return nil
		}
		return opts.Wrap(input.AtLine(start, add(record)))
	}
	for line := range strings.Lines(text) {
		number++
		line = strings.TrimSpace(strings.TrimPrefix(line, "\uFEFF"))
		key, value, isSetting := strings.Cut(line, " =")
		isNode, isPartition := strings.HasPrefix(line, "NodeName="), strings.HasPrefix(line, "PartitionName=")
		if isNode || isPartition || strings.HasPrefix(line, configTitle) {
			if err := finish(); err != nil {
				return err
			}
			record, start = nil, number
		}
		switch {
		case isNode:
			record, add = pairs{}, c.addNodes
		case isPartition:
			record, add = pairs{}, c.addPartition
		case record == nil && isSetting:
			c.addShownSetting(key, value)
		}
		if record != nil {
			addWords(record, line)
		}
	}
	return finish()
}

// addShownSetting adds a setting of scontrol show config.
func (c *Config) addShownSetting(key, value string) {
	key = strings.ToLower(strings.TrimSpace(key))
	c.cluster[key] = strings.TrimSpace(value)
	if key == "clustername" {
		c.whole, c.fromScontrol = true, true
	}
}

// addWords adds the Key=Value words of a line. The first of a key counts, since
// free text such as Reason comes last and may spell anything.
func addWords(record pairs, line string) {
	for word := range strings.FieldsSeq(line) {
		key, value, found := strings.Cut(word, "=")
		if key == "Reason" || key == "Comment" || key == "Extra" {
			return
		}
		key = strings.ToLower(key)
		if _, seen := record[key]; found && !seen {
			record[key] = value
		}
	}
}
