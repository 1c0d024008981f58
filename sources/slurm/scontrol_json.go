package slurm

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sources/input"
)

// scontrolJSONStart matches the opening of an answer, whichever of its keys comes first.
var scontrolJSONStart = regexp.MustCompile(`^\x{FEFF}?\{\s*"(nodes"\s*:\s*\[|` +
	`(partitions|slurm_conf|slurm_conf_meta|last_update|meta|errors|warnings)")`)

// isScontrolJSON reports whether scontrol's JSON starts at a line. rest is the text from that line on.
func isScontrolJSON(line, rest string) bool {
	return strings.Contains(line, "{") && scontrolJSONStart.MatchString(rest)
}

// ReadScontrolJSON reads what scontrol --json show config, partition or node prints, or several of these in a row.
// slurmrestd's answers about partitions and nodes have the same form.
func ReadScontrolJSON(r io.Reader, opts input.Options) (*schemas.Snapshot, error) {
	return snapshotOf(opts, func(c *Config) error { return c.ReadScontrolJSON(r, opts) })
}

// ReadScontrolJSON adds scontrol's JSON, as the function ReadScontrolJSON reads it.
func (c *Config) ReadScontrolJSON(r io.Reader, opts input.Options) error {
	c.init()
	text, err := input.ReadAll(r)
	// What follows the last answer, such as a prompt, is passed over.
	for text = strings.TrimPrefix(text, "\uFEFF"); err == nil && strings.Contains(text, "{"); {
		text = text[strings.Index(text, "{"):]
		var answer scontrolAnswer
		decoder := json.NewDecoder(strings.NewReader(text))
		if err = decoder.Decode(&answer); err != nil {
			return opts.Wrap(fmt.Errorf("not the whole JSON of scontrol show config, partition or node: %w", err))
		}
		text, err = text[decoder.InputOffset():], c.addAnswer(answer)
	}
	return opts.Wrap(err)
}

type scontrolAnswer struct {
	Errors     []struct{ Description, Error string }
	Config     map[string]jsonSetting `json:"slurm_conf"`
	Nodes      []jsonNode
	Partitions []jsonPartition
}

type jsonNode struct {
	Name, Gres, TRES      string
	CPUs, State, Features jsonSetting
	Flags                 jsonSetting `json:"state_flags"`
	GresUsed              string      `json:"gres_used"`
	Version               string
	RealMemory            jsonSetting `json:"real_memory"`
}

type jsonPartition struct {
	Name  string
	Nodes struct{ Configured string }
	QOS   struct{ Assigned string }
	TRES  struct {
		BillingWeights *string `json:"billing_weights"`
	}
	Partition struct{ Exclusive jsonSetting }
	Maximums  struct {
		Time, Shares  jsonSetting
		OverTimeLimit jsonSetting `json:"over_time_limit"`
		Oversubscribe struct{ Jobs jsonSetting }
	}
}

// addAnswer spells each record as scontrol's text does, so that both forms are read by the same code.
func (c *Config) addAnswer(answer scontrolAnswer) error {
	if len(answer.Errors) > 0 {
		return fmt.Errorf("the answer reports an error: %.200q",
			cmp.Or(answer.Errors[0].Description, answer.Errors[0].Error))
	}
	for key, value := range answer.Config {
		c.addShownSetting(key, string(value))
	}
	for _, n := range answer.Nodes {
		if err := c.addNodes(pairs{
			"nodename": n.Name, "gres": n.Gres, "cfgtres": n.TRES, "cpus": string(n.CPUs),
			"realmemory": string(n.RealMemory), "features": string(n.Features),
			"gresused": n.GresUsed, "version": n.Version,
			"state": strings.ReplaceAll(strings.Trim(string(n.State+","+n.Flags), ","), ",", "+"),
		}); err != nil {
			return err
		}
	}
	for _, p := range answer.Partitions {
		if p.TRES.BillingWeights == nil {
			return errors.New("this release's JSON has no billing weights: use scontrol without --json")
		}
		settings := pairs{
			"partitionname": p.Name, "nodes": p.Nodes.Configured, "qos": p.QOS.Assigned,
			"tresbillingweights": *p.TRES.BillingWeights, "exclusive": string(p.Partition.Exclusive),
			"maxtime": string(p.Maximums.Time), "overtimelimit": string(p.Maximums.OverTimeLimit),
		}
		// Releases without the field `exclusive` write OverSubscribe=EXCLUSIVE as sharing among 0 jobs.
		if p.Partition.Exclusive == "" && cmp.Or(p.Maximums.Oversubscribe.Jobs, p.Maximums.Shares) == "0" {
			settings["oversubscribe"] = "EXCLUSIVE"
		}
		if err := c.addPartition(settings); err != nil {
			return err
		}
	}
	return nil
}

// jsonSetting is a value as scontrol's text spells it. Depending on the release, JSON has a string, a number, a list
// of words, or a number that may be unset or infinite. Anything else is empty.
type jsonSetting string

// UnmarshalJSON implements json.Unmarshaler.
func (s *jsonSetting) UnmarshalJSON(data []byte) error {
	var (
		word     string
		words    []string
		number   json.Number
		optional struct {
			Set, Infinite bool
			Number        json.Number
		}
	)
	switch {
	case json.Unmarshal(data, &word) == nil:
		*s = jsonSetting(word)
	case json.Unmarshal(data, &words) == nil:
		*s = jsonSetting(strings.Join(words, ","))
	case json.Unmarshal(data, &number) == nil:
		*s = jsonSetting(strings.TrimSuffix(number.String(), ".0"))
	case json.Unmarshal(data, &optional) == nil:
		if optional.Infinite {
			*s = "UNLIMITED"
		} else if optional.Set {
			*s = jsonSetting(strings.TrimSuffix(optional.Number.String(), ".0"))
		}
	}
	return nil
}
