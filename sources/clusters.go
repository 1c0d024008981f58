package sources

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/schemas/site"
	"github.com/sluice-hpc/sluice/sources/scheduler"
)

func descriptorOf(cluster site.Cluster) (scheduler.Descriptor, error) {
	var names []string
	for _, descriptor := range descriptors {
		if descriptor.Name == cmp.Or(cluster.Scheduler, site.DefaultScheduler) {
			return descriptor, nil
		}
		if descriptor.Name != "" {
			names = append(names, descriptor.Name)
		}
	}
	known := strings.Join(names, ", ")
	return scheduler.Descriptor{}, fmt.Errorf("scheduler: %q is none of %s", cluster.Scheduler, known)
}

// ReadSite is site.ReadSite, and also checks that this build knows each cluster's scheduler.
func ReadSite(r io.Reader) (*site.Site, error) {
	siteFile, err := site.ReadSite(r)
	if siteFile == nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(siteFile.Clusters)) {
		if _, unknown := descriptorOf(siteFile.Clusters[name]); unknown != nil {
			err = errors.Join(err, fmt.Errorf("clusters.%s: %w", name, unknown))
		}
	}
	return siteFile, err
}

// Connect returns the source of a cluster of the site file. It runs no command yet.
func Connect(target scheduler.Target) (schemas.Source, error) {
	descriptor, err := descriptorOf(target.Cluster)
	if err != nil {
		return schemas.Source{}, err
	}
	target.Decompress = Decompress
	return descriptor.Connect(target)
}

// IsLocal reports whether an entry of the site file leads to the cluster that this machine belongs to.
func IsLocal(cluster site.Cluster) bool {
	descriptor, err := descriptorOf(cluster)
	return err == nil && !cluster.IsRemote() && !descriptor.HasOwnPath(cluster.Access)
}

// Unreachable returns the clusters that cannot be scraped because several entries of one scheduler lead to this
// machine. At most one of those is the local cluster, whose jobs must not be booked to the others.
func Unreachable(ctx context.Context, clusters map[string]site.Cluster) (names []string, err error) {
	for _, descriptor := range descriptors {
		var local []string
		for name, cluster := range clusters {
			if IsLocal(cluster) && descriptor.Name == cmp.Or(cluster.Scheduler, site.DefaultScheduler) {
				local = append(local, name)
			}
		}
		if len(local) < 2 {
			continue
		}
		var own string // Without an answer, none is known to be the local cluster.
		if descriptor.LocalName != nil {
			if own, err = descriptor.LocalName(ctx); errors.Is(err, schemas.ErrWrongCluster) {
				return nil, err
			}
		}
		matches := 0
		for _, name := range local {
			if strings.EqualFold(site.NameFor(cmp.Or(clusters[name].KnownAs, name)), site.NameFor(own)) {
				matches++
			} else {
				names = append(names, name)
			}
		}
		if matches > 1 {
			return nil, fmt.Errorf("%w: %d entries of the site file stand for the local cluster, %s; keep one",
				schemas.ErrWrongCluster, matches, own)
		}
	}
	slices.Sort(names)
	return names, nil
}
