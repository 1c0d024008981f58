package oar

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sources/input"
)

// volatile are the properties that change as jobs run and nodes come and go.
var volatile = []string{
	"state", "state_num", "next_state", "finaud_decision", "next_finaud_decision", "suspended_jobs",
	"scheduler_priority", "last_job_date", "available_upto", "last_available_upto", "expiry_date", "jobs", "drain",
	"maintenance", "comment",
}

// ReadNodes reads oarnodes -J as a snapshot of the resources.
func ReadNodes(r io.Reader, opts input.Options) (*schemas.Snapshot, error) {
	text, err := input.ReadAll(r)
	if err != nil {
		return nil, opts.Wrap(err)
	}
	reader := nodesReader{JSON: input.JSON{Scanner: input.NewScanner(strings.NewReader(text))}}
	if err = reader.SkipBanner(); err == nil {
		err = reader.Each(reader.readResource)
	}
	if err == nil && len(reader.resources) == 0 {
		err = errors.New("no resources")
	}
	if err != nil {
		return nil, opts.Wrap(fmt.Errorf("as the output of oarnodes -J: %w", err))
	}
	slices.SortStableFunc(reader.resources, func(a, b *schemas.Resource) int { return cmp.Compare(a.Id, b.Id) })
	resources := slices.CompactFunc(reader.resources, func(a, b *schemas.Resource) bool { return a.Id == b.Id })
	return &schemas.Snapshot{Source: opts.Name, Nodes: &schemas.Nodes{Resources: resources}}, nil
}

type nodesReader struct {
	input.JSON
	resources []*schemas.Resource
}

// readResource reads a resource, or all of a host's where they are listed under
// its name.
func (r *nodesReader) readResource(key string) error {
	if _, isID := input.Digits(key); key != "" && !isID {
		return r.Each(r.readProperties)
	}
	return r.readProperties(key)
}

func (r *nodesReader) readProperties(key string) error {
	var resource *schemas.Resource
	id, _ := input.Digits(key)
	record, err := r.Decode(func() {
		resource = &schemas.Resource{}
		r.Object(func(name string) {
			if name == "resource_id" || name == "id" {
				id, _ = r.Int()
			} else if slices.Contains(volatile, name) {
				r.Skip()
			} else if value := r.String(); value != "" {
				property := &schemas.Property{Name: strings.Clone(name), Value: strings.Clone(value)}
				resource.Properties = append(resource.Properties, property)
			}
		})
	})
	if err != nil {
		return err
	}
	if id <= 0 || id > math.MaxUint32 {
		r.Fail(errors.New("a resource has no id"))
	}
	resource.Id = uint32(id)
	slices.SortStableFunc(resource.Properties, func(a, b *schemas.Property) int {
		return strings.Compare(a.Name, b.Name)
	})
	r.resources = append(r.resources, resource)
	return input.AtLine(record.Line, r.Fault)
}
