package convert

import (
	"slices"
	"strings"

	"github.com/sluice-hpc/sluice/pipeline/rates"
	"github.com/sluice-hpc/sluice/pipeline/rgu"
	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/schemas/site"
)

// Holding is some GPUs of one kind.
type Holding struct {
	// Count is fractional for GPUs that are shared.
	Count float64
	// Label is the site's name for them; empty if they have none.
	Label string
	// FromNodes says that the label is the nodes', not the record's.
	FromNodes bool
	// NamedBy says, for people, what led from the label to the model.
	NamedBy string
	rgu.GPU

	// billedAs is the type whose weight the scheduler applied.
	billedAs string
}

func (h Holding) unknown() schemas.Notes {
	switch {
	case h.RGU > 0:
		return 0
	case h.Model != "":
		return schemas.NoteNoRGU
	case h.Label != "":
		return schemas.NoteGPUModelUnknown
	default:
		return schemas.NoteGPUTypeUnknown
	}
}

// Name resolves a label, which may be empty, on some nodes: by the site file,
// then by the catalogue. The holding's count is left at 0.
func Name(epoch *rates.Epoch, hosts rates.Hosts, label string) Holding {
	holding := Holding{Label: label, billedAs: label, NamedBy: "the catalogue"}
	whole, profile := rgu.SplitMIG(label)
	mapping := bestMapping(epoch, hosts, label, whole)
	if mapping == nil {
		holding.GPU = epoch.RGU.ResolveLabel(label, epoch.Since)
		return holding
	}
	if holding.NamedBy = "the site file"; mapping.Nodes != "" {
		holding.NamedBy += ", for nodes " + mapping.Nodes
	}
	model := mapping.Model
	if _, own := rgu.SplitMIG(model); own == (rgu.Profile{}) {
		model = profile.Of(model) // a MIG label that maps to a whole GPU is an instance of it
	}
	holding.GPU = epoch.RGU.Resolve(model, epoch.Since)
	if holding.Model == "" && len(holding.Candidates) == 0 {
		holding.Model = model // the site's word for a model that has no value yet
	}
	return holding
}

// bestMapping returns the site file's entry for a label on some nodes, or nil. An entry for a node range outranks one
// for the cluster. Among those, one for the label itself outranks one for its whole GPU, which outranks one with no
// label. Of two equal entries, the later wins.
func bestMapping(epoch *rates.Epoch, hosts rates.Hosts, label, whole string) *site.GPUMapping {
	var best *site.GPUMapping
	bestRank := 0
	for i, mapping := range epoch.GPUs {
		var rank int
		switch {
		case mapping.Type == "":
			rank = 1
			if mapping.Nodes == "" && label != "" && !describes(epoch, mapping.Model, whole) {
				continue // a cluster's default does not overrule a label for another GPU
			}
		case strings.EqualFold(mapping.Type, label):
			rank = 3
		case strings.EqualFold(mapping.Type, whole):
			rank = 2
		default:
			continue
		}
		if mapping.Nodes != "" {
			if !hosts.In(mapping.Nodes) {
				continue
			}
			rank += 3
		}
		if rank >= bestRank {
			best, bestRank = &epoch.GPUs[i], rank
		}
	}
	return best
}

// describes reports whether a label may mean a model.
func describes(epoch *rates.Epoch, model, label string) bool {
	return label == "" || slices.Contains(epoch.RGU.Suggest(label), epoch.RGU.Resolve(model, epoch.Since).Model)
}

// name resolves a label from the record. Its nodes must agree on the worth.
func (p *Price) name(label string, count float64) Holding {
	var options []Holding
	for _, hosts := range p.hosts {
		// A node that is known to have only other types cannot be where these are.
		if gpus := hosts.Group.GetGpus(); len(p.hosts) == 1 || hosts.Group == nil || slices.ContainsFunc(gpus,
			func(g *schemas.GpuCount) bool { return g.Type == "" || strings.EqualFold(g.Type, label) }) {
			options = append(options, p.nameOn(hosts, label))
		}
	}
	if len(options) == 0 {
		options = append(options, Name(p.Epoch, rates.Hosts{}, label))
	}
	return agreed(options, count)
}

// nameOn is Name, except that a name from outside Slurm, such as SARC's, may
// fall back on the nodes' own label.
func (p *Price) nameOn(hosts rates.Hosts, label string) Holding {
	holding := Name(p.Epoch, hosts, label)
	gpus := hosts.Group.GetGpus()
	if p.resources.Traits.Has(schemas.TraitSecondHand) && holding.Model == "" && len(gpus) == 1 {
		if own := Name(p.Epoch, hosts, gpus[0].Type); slices.Contains(holding.Candidates, own.Model) {
			holding.GPU, holding.NamedBy = own.GPU, own.NamedBy
		}
	}
	return holding
}

// nameByNodes names the GPUs that the record gives no type. If the nodes have types that the record does not list,
// the GPUs are taken to be of those.
func (p *Price) nameByNodes(count float64, listed []*schemas.GpuCount) Holding {
	var options []Holding
	for _, hosts := range p.hosts {
		installed := Installed(p.Epoch, hosts)
		if hosts.Group == nil && len(installed) == 0 {
			installed = []Holding{Name(p.Epoch, hosts, "")}
		}
		options = append(options, installed...)
	}
	if others := slices.DeleteFunc(slices.Clone(options), func(h Holding) bool {
		return slices.ContainsFunc(listed, func(g *schemas.GpuCount) bool { return strings.EqualFold(g.Type, h.Label) })
	}); len(others) > 0 {
		options = others
	}
	if len(options) == 0 {
		var hosts rates.Hosts
		if len(p.hosts) == 1 {
			hosts = p.hosts[0]
		}
		options = append(options, Name(p.Epoch, hosts, ""))
	}
	holding := agreed(options, count)
	holding.FromNodes = holding.Label != ""
	return holding
}

// agreed returns what all options say, and leaves unknown what they differ on.
func agreed(options []Holding, count float64) Holding {
	holding := options[0]
	holding.Count = count
	for _, other := range options[1:] {
		if other.Label != holding.Label {
			holding.Label, holding.billedAs = "", ""
		}
		if other.Watts != holding.Watts {
			holding.Watts = 0
		}
		switch {
		case other.Model == holding.Model:
		case other.RGU == holding.RGU && other.RGU > 0:
			holding.Model = joinNames(append(strings.Split(holding.Model, " + "), other.Model))
		default:
			holding.GPU, holding.NamedBy = rgu.GPU{}, "its nodes, which have different GPUs"
		}
	}
	return holding
}
