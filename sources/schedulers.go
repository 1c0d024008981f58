package sources

import (
	"strings"

	"github.com/sluice-hpc/sluice/sources/gridengine"
	"github.com/sluice-hpc/sluice/sources/lsf"
	"github.com/sluice-hpc/sluice/sources/oar"
	"github.com/sluice-hpc/sluice/sources/pbs"
	"github.com/sluice-hpc/sluice/sources/sarc"
	"github.com/sluice-hpc/sluice/sources/scheduler"
	"github.com/sluice-hpc/sluice/sources/sheets"
	"github.com/sluice-hpc/sluice/sources/slurm"
)

// descriptors is the one list of schedulers. If a line fits two formats, the earlier one reads the file.
var descriptors = []scheduler.Descriptor{
	sarc.Descriptor, slurm.Descriptor, gridengine.Descriptor, pbs.Descriptor, lsf.Descriptor, oar.Descriptor,
}

// ratesFormat is a format of rates, with the name of the scheduler that it belongs to, if any.
type ratesFormat struct {
	scheduler.RatesFormat
	scheduler string
}

var jobFormats, ratesFormats = func() (jobs []*scheduler.JobFormat, rates []ratesFormat) {
	for _, descriptor := range descriptors {
		for _, format := range descriptor.Jobs {
			jobs = append(jobs, &format)
		}
		for _, format := range descriptor.Rates {
			rates = append(rates, ratesFormat{format, descriptor.Name})
		}
	}
	return jobs, append(rates, ratesFormat{RatesFormat: sheets.Weights})
}()

// titles lists the descriptors for a message.
func titles() string {
	var all []string
	for _, descriptor := range descriptors {
		all = append(all, descriptor.Title)
	}
	return strings.Join(all, ", ")
}
