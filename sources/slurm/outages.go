package slurm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sources/input"
	"github.com/sluice-hpc/sluice/sources/scheduler"
	"github.com/sluice-hpc/sluice/sources/shell"
)

// The columns of sacctmgr's events and reservations.
const (
	outageCluster = iota + 1
	outageName
	outageID
	outageNodes
	outageStart
	outageEnd
	outageState
	outageFlags
	outageTRES
	outageReason
)

var outageColumns = input.Columns{
	"cluster": outageCluster, "name": outageName, "nodename": outageNodes, "nodenames": outageNodes,
	"nodes": outageNodes, "start": outageStart, "timestart": outageStart, "end": outageEnd, "timeend": outageEnd,
	"state": outageState, "flags": outageFlags, "tres": outageTRES, "reason": outageReason,
	"id": outageID,
}

// The reason comes last, since it may hold the delimiter.
const (
	eventFormat       = "format=Cluster,NodeName,Start,End,State,Reason"
	reservationFormat = "format=Cluster,Name,ID,Start,End,NodeName,Flags,TRES"
)

// readOutageFiles is the descriptor's reader of outages.
func readOutageFiles(files []scheduler.File, cluster string) ([]*schemas.Outage, error) {
	var tables OutageTables
	for _, file := range files {
		if err := tables.Read(file.Text, file.Options); err != nil {
			return nil, err
		}
	}
	return tables.Of(cluster)
}

// OutageTables gathers the output of `sacctmgr -P show event` and `show reservation`.
type OutageTables struct {
	hasEvents, hasReservations bool
	byCluster                  map[string][]*schemas.Outage
	clusters                   []string
}

// Read adds a text that holds either table, or one after the other.
func (t *OutageTables) Read(text string, opts input.Options) error {
	for line := range strings.Lines(text) {
		switch {
		case strings.Contains(line, ":") || !outageColumns.IsHeader(line, outageStart, outageEnd):
		case outageColumns.IsHeader(line, outageName, outageNodes, outageFlags):
			t.hasReservations = true
		case outageColumns.IsHeader(line, outageName):
			return opts.Wrap(errors.New("the reservations lack their nodes or flags; dump them with " +
				reservationFormat))
		case outageColumns.IsHeader(line, outageNodes):
			t.hasEvents = true
		default:
			return opts.Wrap(errors.New("the events lack their nodes; dump them with " + eventFormat))
		}
	}
	table, err := input.NewTable(input.NewScanner(strings.NewReader(text)), outageColumns, outageStart, outageEnd)
	if err != nil {
		return opts.Wrap(fmt.Errorf("not the output of sacctmgr -P show event or show reservation: %w", err))
	}
	if t.byCluster == nil {
		t.byCluster = map[string][]*schemas.Outage{}
	}
	clock := &input.Clock{Zone: opts.Zone}
	for table.Next() {
		if table.Cell(outageStart)+table.Cell(outageNodes) == "" {
			continue // the second line of a reason, or what a login prints as it ends
		}
		outage, err := readOutage(table, clock)
		if err != nil {
			return opts.Wrap(input.AtLine(table.Line, err))
		}
		cluster := strings.ToLower(table.Keep(outageCluster))
		if t.clusters = append(t.clusters, cluster); outage != nil {
			t.byCluster[cluster] = append(t.byCluster[cluster], outage)
		}
	}
	return opts.Wrap(table.Err())
}

// Of returns a cluster's outages. It needs both tables, since time that one of them lacks would pass for idle.
func (t *OutageTables) Of(cluster string) ([]*schemas.Outage, error) {
	switch {
	case !t.hasEvents:
		return nil, errors.New("the node events are missing: add the output of sacctmgr -P show event " + eventFormat)
	case !t.hasReservations:
		return nil, errors.New("the reservations are missing: add the output of sacctmgr -P show reservation " +
			reservationFormat + ", even if that is only a header")
	}
	own, err := input.OwnCluster(t.clusters, cluster)
	if own == "" {
		return t.byCluster[""], err
	}
	return slices.Concat(t.byCluster[own], t.byCluster[""]), err
}

// readOutage returns nil for a row that takes no node away: an event of the cluster itself, a reservation of
// licences, or one that ignores running jobs, which sreport leaves out too.
func readOutage(row *input.Table, clock *input.Clock) (*schemas.Outage, error) {
	if row.Short() && (row.Has(outageName) || row.Cell(outageEnd) == "") {
		return nil, errors.New("fewer cells than the header has")
	}
	start, startErr := clock.Parse(row.Cell(outageStart))
	end, endErr := clock.Parse(row.Cell(outageEnd))
	if err := cmp.Or(row.Fault(outageStart, startErr), row.Fault(outageEnd, endErr)); err != nil {
		return nil, err
	}
	nodes, flags := row.Keep(outageNodes), upperWords(row.Cell(outageFlags))
	if nodes == "" || nodes == "(null)" || slices.Contains(flags, "IGNORE_JOBS") {
		return nil, nil
	}
	outage := &schemas.Outage{
		Name: nodes, Nodes: nodes, Since: start.Early, Until: end.Early,
		Reason: strings.Trim(row.Keep(outageState)+": "+row.Keep(outageReason), ": "),
	}
	if end.Early < start.Early {
		outage.Until = end.Late
	}
	if outage.Until >= schemas.LatestTime {
		outage.Until = 0
	}
	if row.Has(outageName) {
		outage.Name, outage.Kind = row.Keep(outageName), schemas.OutageKind_OUTAGE_KIND_RESERVED
		if outage.Name == "" {
			return nil, errors.New("a reservation has no name")
		}
		if id, _ := input.Whole(row.Cell(outageID)); id < noValue {
			outage.ReservationId = uint32(id)
		}
		if slices.Contains(flags, "MAINT") {
			outage.Kind = schemas.OutageKind_OUTAGE_KIND_MAINTENANCE
		}
		if err := cmp.Or(row.Surplus(), row.Fault(outageTRES, readReserved(outage, row.Keep(outageTRES)))); err != nil {
			return nil, err
		}
	}
	return outage, outage.Validate()
}

func readReserved(outage *schemas.Outage, tres string) error {
	canonical, err := parseTRES(tres)
	for name, count := range schemas.EachTRES(canonical) {
		switch name {
		case schemas.TRESCPU:
			outage.Cpus = uint32(count)
		case schemas.TRESGPU:
			outage.Gpus = uint32(count)
		}
	}
	return err
}

var (
	hasEvents       = regexp.MustCompile(`(?m)^Cluster\|Node ?Name\|`)
	hasReservations = regexp.MustCompile(`(?m)^Cluster\|Name\|`)
	purgeAfter      = regexp.MustCompile(`(?m)^Purge(?:Event|Resv)After\s*= *(\d+) *(hour|day|month)`)
)

// Outages reads the node events and the reservations that overlap [from, to).
func (c *controller) Outages(ctx context.Context, from, to time.Time) ([]*schemas.Outage, time.Time, error) {
	ownName, err := c.identity.check(ctx)
	zone, zoneErr := c.target.Location()
	if err = cmp.Or(err, zoneErr); err != nil {
		return nil, from, err
	}
	var tables OutageTables
	show := func(what, format string, expected *regexp.Regexp) error {
		command := commandOf(fmt.Sprintf("sacctmgr -P show %s Start=%s End=%s %s",
			what, uts(from.Unix()), uts(to.Unix()), format))
		output, err := c.ask(ctx, expected, shell.Command{Name: command.Name, Args: command.Args, Env: sacctEnv})
		if err != nil && c.target.IsRemote() && !errors.Is(err, shell.ErrUnreachable) {
			output, err = c.ask(ctx, expected, command) // a restricted key may refuse to set the environment
		}
		if err != nil {
			return err
		}
		return tables.Read(string(output), input.Options{Name: "sacctmgr show " + what, Zone: zone})
	}
	if err := show("event", eventFormat, hasEvents); err != nil {
		return nil, from, err
	}
	// Events are the local cluster's alone, and always include its registration. Reservations are every cluster's.
	if len(tables.clusters) == 0 {
		return nil, from, errors.New("sacctmgr lists no event, not even the cluster's own; PrivateData may hide them")
	}
	ownName = cmp.Or(ownName, tables.clusters[0])
	if err := show("reservation", reservationFormat, hasReservations); err != nil {
		return nil, from, err
	}
	outages, err := tables.Of(ownName)
	if err != nil {
		return nil, from, err
	}
	config, _ := c.shell.Output(ctx, commandOf("sacctmgr show config")) // without it, nothing is known to be purged
	return outages, unpurgedFrom(string(config), from, to), nil
}

// unpurgedFrom returns the first instant of [from, now) from which slurmdbd's settings keep events and reservations.
func unpurgedFrom(config string, from, now time.Time) time.Time {
	for _, setting := range purgeAfter.FindAllStringSubmatch(config, -1) {
		count, _ := strconv.Atoi(setting[1])
		kept := map[string]time.Time{
			"hour": now.Add(-time.Duration(count) * time.Hour), "day": now.AddDate(0, 0, -count),
			"month": now.AddDate(0, -count, 0),
		}[setting[2]]
		if count > 0 && kept.After(from) {
			from = kept
		}
	}
	return from
}
