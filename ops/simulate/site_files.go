package simulate

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/sluice-hpc/sluice/schemas/site"
)

// Settings returns the cluster's entry in the site file, which names its GPUs.
func (c *Cluster) Settings() site.Settings {
	settings := site.Settings{Timezone: c.Zone.String()}
	for _, kind := range allGPUs {
		settings.GPUs = append(settings.GPUs, site.GPUMapping{Type: kind.label, Model: kind.model})
	}
	return settings
}

// SiteFile returns a site file for Slurm clusters.
func SiteFile(clusters ...*Cluster) (string, error) {
	siteFile := site.Site{Clusters: map[string]site.Cluster{}}
	for _, c := range clusters {
		siteFile.Clusters[c.Name] = site.Cluster{Settings: c.Settings()}
	}
	return site.EncodeYAML(siteFile)
}

// People returns a CSV of who is behind each login. One person in ten has two supervisors.
func People(clusters ...*Cluster) string {
	var out strings.Builder
	out.WriteString("cluster,login,person,supervisor,split,from,to,email\n")
	for _, c := range clusters {
		for i, u := range c.users {
			row := func(lab int, split string) {
				fmt.Fprintf(&out, "%s,%s,person-%03d,prof-%02d,%s,,,person-%03[3]d@example.org\n",
					c.Name, u.login, i+1, lab+1, split)
			}
			if lab := i / usersPerLab; i%10 == 9 {
				row(lab, "0.75")
				row(lab-1, "0.25")
			} else {
				row(lab, "1")
			}
		}
	}
	return out.String()
}

// Awards returns a CSV of the rrg accounts' awards. They outlast the history by
// a third of its length, and some will run out early.
func Awards(clusters ...*Cluster) string {
	const year = 365 * 86400
	var out strings.Builder
	out.WriteString("account,cluster,start,end,rgu_years\n")
	for _, c := range clusters {
		used := map[string]float64{}
		for run := range c.inOrder {
			if strings.HasPrefix(run.Account, "rrg-") {
				used[run.Account] += run.RGU * float64(run.Elapsed) / year
			}
		}
		end := c.To.Add(c.To.Sub(c.From)/3).AddDate(0, 0, 1)
		for i, account := range slices.Sorted(maps.Keys(used)) {
			margin := []float64{1.6, 1.15, 2.2, 1.4, 0.95}[i%5]
			fmt.Fprintf(&out, "%s,%s,%s,%s,%.2f\n", strings.TrimSuffix(account, "_gpu"), c.Name,
				c.From.UTC().Format(time.DateOnly), end.UTC().Format(time.DateOnly), 0.01+used[account]*margin)
		}
	}
	return out.String()
}
