package rates

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"time"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/schemas/hostlist"
	"github.com/sluice-hpc/sluice/schemas/site"
)

// History is what one cluster's events add up to.
type History struct {
	Name string
	// Revision is that of the last event that changed the history.
	Revision uint64
	Settings site.Settings
	// SettingsYAML is the published form of Settings; empty if none were.
	SettingsYAML string
	// Snapshots are in order of time. Of two at one instant, the later outranks.
	Snapshots []*schemas.Snapshot
	// ForgottenAt is the revision of the last `forget`, which discarded the
	// cluster's messages in the jobs stream up to ForgottenThrough.
	ForgottenAt, ForgottenThrough uint64

	lastEdit *editLink
}

// Zone returns the cluster's time zone, or nil if it has none.
func (h *History) Zone() *time.Location {
	zone, _ := h.Settings.Location() // validated when applied
	return zone
}

// Bounds returns a span of the cluster's settings in Unix seconds.
func (h *History) Bounds(span site.Span) (since, until int64) {
	if span == (site.Span{}) {
		return 0, schemas.LatestTime
	}
	since, until, _ = span.Bounds(h.Zone()) // validated when applied
	return since, until
}

// apply adds an event. It changes nothing that a copy of the history shows, so after an error the copy stands. It may
// append to Snapshots in place, which keeps thousands of them cheap.
func (h *History) apply(revision uint64, event *schemas.RatesEvent) error {
	if event.ForgetThrough != nil {
		*h = History{Name: h.Name, ForgottenAt: revision, ForgottenThrough: *event.ForgetThrough}
	}
	if event.Settings != nil {
		settings, err := site.DecodeYAML[site.Settings](*event.Settings)
		if err = errors.Join(err, settings.Validate(), checkHostlists(settings)); err != nil {
			return err
		}
		h.Settings, h.SettingsYAML = settings, *event.Settings
	}
	var removed *schemas.Snapshot
	if event.RemoveLastSince != nil {
		removed = h.LastSnapshotAt(*event.RemoveLastSince)
	}
	if removesSnapshots(event) {
		h.Snapshots = slices.DeleteFunc(slices.Clone(h.Snapshots), func(s *schemas.Snapshot) bool {
			return s == removed || slices.Contains(event.RemoveSince, s.Since) ||
				event.RemoveInferred && s.Origin == schemas.Origin_ORIGIN_INFERRED
		})
	}
	for _, snapshot := range event.Snapshots {
		if err := checkSnapshot(snapshot); err != nil {
			return err
		}
		place := h.snapshotsThrough(snapshot.Since)
		if place < len(h.Snapshots) {
			h.Snapshots = slices.Clip(h.Snapshots)
		}
		h.Snapshots = slices.Insert(h.Snapshots, place, snapshot)
	}
	return nil
}

func removesSnapshots(event *schemas.RatesEvent) bool {
	return event.RemoveLastSince != nil || event.RemoveInferred || len(event.RemoveSince) > 0
}

// snapshotsThrough counts the snapshots that are dated at an instant or before it.
func (h *History) snapshotsThrough(at int64) int {
	count, _ := slices.BinarySearchFunc(h.Snapshots, at+1, func(s *schemas.Snapshot, t int64) int {
		return cmp.Compare(s.Since, t)
	})
	return count
}

// LastSnapshotAt returns, of the snapshots that are dated at an instant, the one added last; nil if there is none.
func (h *History) LastSnapshotAt(since int64) *schemas.Snapshot {
	if count := h.snapshotsThrough(since); count > 0 && h.Snapshots[count-1].Since == since {
		return h.Snapshots[count-1]
	}
	return nil
}

func (h *History) firstConsumables() *schemas.Consumables {
	for _, snapshot := range h.Snapshots {
		if snapshot.Consumables != nil {
			return snapshot.Consumables
		}
	}
	return nil
}

// firstRepriced returns the earliest start that two histories may price differently, or LatestTime.
func firstRepriced(before, after *History) int64 {
	if !reflect.DeepEqual(pricingKeys(before.Settings), pricingKeys(after.Settings)) {
		return 0
	}
	if before.firstConsumables() != after.firstConsumables() {
		return 0
	}
	pricing := func(h *History) []*schemas.Snapshot {
		list := slices.DeleteFunc(slices.Clone(h.Snapshots), func(s *schemas.Snapshot) bool { return !s.Prices() })
		return append(list, endOfTime)
	}
	a, b := pricing(before), pricing(after)
	shared := 0
	for a[shared] == b[shared] && a[shared] != endOfTime {
		shared++
	}
	first := firstJoined(a[:shared], a[shared:], b[shared:])
	for _, changed := range slices.Concat(a[shared:], b[shared:]) {
		first = min(first, earliestEffect(changed))
	}
	return first
}

var endOfTime = &schemas.Snapshot{Since: schemas.LatestTime}

// pricingKeys leaves out the settings that only shape reports, so that a change
// of those re-prices nothing.
func pricingKeys(s site.Settings) site.Settings {
	s.Scheduler, s.Domain, s.Accounts, s.Groups, s.Limits, s.Downtimes = "", "", nil, nil, nil, nil
	if s.BillingIsGPUUntil == "" && len(s.GPUs)+len(s.Scaling)+len(s.Carbon) == 0 {
		s.Timezone = ""
	}
	return s
}

// nodeLists returns every hostlist in the settings.
func nodeLists(settings site.Settings) []string {
	var lists []string
	for _, gpu := range settings.GPUs {
		lists = append(lists, gpu.Nodes)
	}
	for _, scaling := range settings.Scaling {
		lists = append(lists, scaling.Nodes)
	}
	for _, group := range settings.Groups {
		lists = append(lists, group.Nodes)
	}
	slices.Sort(lists)
	return slices.Compact(lists)
}

func checkHostlists(settings site.Settings) error {
	var faults []error
	for _, list := range nodeLists(settings) {
		_, err := hostlist.Count(list)
		faults = append(faults, err)
	}
	return errors.Join(faults...)
}

// checkSnapshot refuses what cannot be priced by, or put into a lookup: JSON has no NaN and no infinity.
func checkSnapshot(snapshot *schemas.Snapshot) error {
	if snapshot.Since < 0 || snapshot.Since >= schemas.LatestTime {
		return errors.New("a snapshot must be dated between 1970 and 2100")
	}
	for _, partition := range snapshot.GetWeights().GetPartitions() {
		for _, weight := range partition.Weights {
			if weight.Value < 0 || !isFinite(weight.Value) {
				return fmt.Errorf("partition %q weighs %s at %g", partition.Name, weight.Tres, weight.Value)
			}
		}
	}
	for _, qos := range snapshot.GetQos().GetQos() {
		if !isFinite(qos.UsageFactor) {
			return fmt.Errorf("QOS %q has a usage factor of %g", qos.Name, qos.UsageFactor)
		}
	}
	if factor := snapshot.GetFlags().GetDampeningFactor(); !isFinite(factor) {
		return fmt.Errorf("the dampening factor is %g", factor)
	}
	return nil
}

func isFinite(x float64) bool { return !math.IsNaN(x) && !math.IsInf(x, 0) }
