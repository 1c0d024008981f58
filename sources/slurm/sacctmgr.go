package slurm

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sources/input"
)

// The columns of sacctmgr's tables.
const (
	colCluster = iota + 1
	colAccount
	colUser
	colPartition
	colParent
	colShare
	colName
	colUsageFactor
	colMaxWall
	colMaxRunning
	colMaxSubmitted
	colTRESPerJob
	colTRESPerUser
	colGroupRunning
	colGroupSubmitted
	colGroupTRES
	colAccountRunning
	colAccountSubmitted
	colAccountTRES
	colQosFlags
	colLimitFactor
)

var sacctmgrColumns = input.Columns{
	"cluster": colCluster, "account": colAccount, "user": colUser, "partition": colPartition,
	"parentname": colParent, "parname": colParent, "share": colShare, "shares": colShare, "fairshare": colShare,
	"name": colName, "usagefactor": colUsageFactor, "maxwall": colMaxWall, "maxwalldurationperjob": colMaxWall,
	"maxjobs": colMaxRunning, "maxjobspu": colMaxRunning, "maxjobsperuser": colMaxRunning,
	"maxsubmit": colMaxSubmitted, "maxsubmitjobs": colMaxSubmitted, "maxsubmitpu": colMaxSubmitted,
	"maxsubmitjobspu": colMaxSubmitted, "maxsubmitjobsperuser": colMaxSubmitted,
	"maxtres": colTRESPerJob, "maxtresperjob": colTRESPerJob,
	"maxtrespu": colTRESPerUser, "maxtresperuser": colTRESPerUser,
	"grpjobs": colGroupRunning, "grpsubmit": colGroupSubmitted, "grpsubmitjobs": colGroupSubmitted,
	"grptres": colGroupTRES, "flags": colQosFlags, "limitfactor": colLimitFactor,
	"maxjobspa": colAccountRunning, "maxjobsperaccount": colAccountRunning,
	"maxsubmitpa": colAccountSubmitted, "maxsubmitjobspa": colAccountSubmitted,
	"maxsubmitjobsperaccount": colAccountSubmitted,
	"maxtrespa":               colAccountTRES, "maxtresperaccount": colAccountTRES,
}

const (
	assocCommand = "sacctmgr -P show assoc format=Cluster,Account,User,Partition,ParentName,Share," +
		"MaxJobs,MaxSubmit,MaxWall,MaxTRES,GrpJobs,GrpSubmit,GrpTRES"
	// oldQosCommand is for releases that have no LimitFactor.
	oldQosCommand = "sacctmgr -P show qos format=Name,UsageFactor,Flags,MaxWall,MaxJobsPU,MaxSubmitPU,MaxTRES," +
		"MaxTRESPU,MaxJobsPA,MaxSubmitPA,MaxTRESPA,GrpJobs,GrpSubmit,GrpTRES"
	qosCommand  = oldQosCommand + ",LimitFactor"
	rootAccount = "root"
)

// isSacctmgr reports whether a line is the header of associations or of QOS.
func isSacctmgr(line string) bool {
	return sacctmgrColumns.IsHeader(line, colAccount, colUser, colShare) ||
		sacctmgrColumns.IsHeader(line, colName, colUsageFactor)
}

// ReadSacctmgr reads sacctmgr -P show assoc, show qos, or one after the other.
func ReadSacctmgr(r io.Reader, opts input.Options) (*schemas.Snapshot, error) {
	text, err := input.ReadAll(r)
	if err != nil {
		return nil, opts.Wrap(err)
	}
	// Each table is read from a text in which the other's lines are blank.
	var assoc, qos strings.Builder
	own, other := &assoc, &qos
	for line := range strings.Lines(text) {
		if lower := strings.ToLower(line); strings.Contains(lower, "factor") && isSacctmgr(line) {
			own, other = &qos, &assoc
		} else if strings.Contains(lower, "share") && isSacctmgr(line) {
			own, other = &assoc, &qos
		}
		own.WriteString(line)
		other.WriteByte('\n')
	}
	snapshot := &schemas.Snapshot{Source: opts.Name}
	tableIn := func(text string, needed ...int) (*input.Table, error) {
		return input.NewTable(input.NewScanner(strings.NewReader(text)), sacctmgrColumns, needed...)
	}
	if table, missing := tableIn(assoc.String(), colAccount, colUser, colShare); missing == nil {
		snapshot.Associations, err = readAssociations(table, opts.Cluster)
	}
	if table, missing := tableIn(qos.String(), colName, colUsageFactor); missing == nil && err == nil {
		snapshot.Qos, err = readQos(table)
	}
	if err == nil && snapshot.Associations == nil && snapshot.Qos == nil {
		err = fmt.Errorf("not the output of sacctmgr -P show assoc or show qos; it starts with %s", input.Excerpt(text))
	}
	if err != nil {
		return nil, opts.Wrap(err)
	}
	return snapshot, nil
}

// sacctmgrRow reads the cells of one row, and keeps the first fault.
type sacctmgrRow struct {
	*input.Table
	err error
}

func newSacctmgrRow(table *input.Table) *sacctmgrRow {
	if table.Short() {
		return &sacctmgrRow{table, errors.New("fewer cells than the header has")}
	}
	return &sacctmgrRow{table, table.Surplus()}
}

func (r *sacctmgrRow) count(column int) uint32 {
	n, ok := input.Whole(cmp.Or(r.Cell(column), "0"))
	if !ok || n > math.MaxUint32 {
		r.err = cmp.Or(r.err, r.Fault(column, fmt.Errorf("%.40q is %w", r.Cell(column), errNotNumber)))
	}
	return uint32(n)
}

// limit returns nil for an empty cell, since 0 is a cap.
func (r *sacctmgrRow) limit(column int) *uint32 {
	if r.Cell(column) == "" {
		return nil
	}
	return new(r.count(column))
}

// factor returns otherwise for an empty cell.
func (r *sacctmgrRow) factor(column int, otherwise float64) float64 {
	if r.Cell(column) == "" {
		return otherwise
	}
	factor, err := strconv.ParseFloat(strings.Replace(r.Cell(column), ",", ".", 1), 64)
	if err != nil || !(factor >= 0 && factor < math.MaxInt32) {
		r.err = cmp.Or(r.err, r.Fault(column, fmt.Errorf("%.40q is not a number", r.Cell(column))))
	}
	return factor
}

func (r *sacctmgrRow) tres(column int) string {
	list, err := parseTRES(r.Keep(column))
	r.err = cmp.Or(r.err, r.Fault(column, err))
	return list
}

func (r *sacctmgrRow) limits() *schemas.Limits {
	limits := &schemas.Limits{
		MaxRunning: r.limit(colMaxRunning), MaxSubmitted: r.limit(colMaxSubmitted),
		MaxTresPerJob: r.tres(colTRESPerJob), MaxTresPerUser: r.tres(colTRESPerUser),
		Group:      r.sharedLimits(colGroupRunning, colGroupSubmitted, colGroupTRES),
		PerAccount: r.sharedLimits(colAccountRunning, colAccountSubmitted, colAccountTRES),
	}
	if text := r.Cell(colMaxWall); !noTimeLimit(text) {
		wall, err := parseSetTime(text)
		limits.MaxWall, r.err = &wall, cmp.Or(r.err, r.Fault(colMaxWall, err))
	}
	if limits.SizeVT() == 0 {
		return nil
	}
	return limits
}

func (r *sacctmgrRow) sharedLimits(running, submitted, tres int) *schemas.SharedLimits {
	limits := &schemas.SharedLimits{Running: r.limit(running), Submitted: r.limit(submitted), Tres: r.tres(tres)}
	if limits.SizeVT() == 0 {
		return nil
	}
	return limits
}

// isTotal reports whether the row is a spreadsheet's sum. "total" in lower case is always a name here, since the row of
// an account leaves needed cells empty.
func isTotal(table *input.Table) bool {
	return table.IsTotal() && !strings.HasPrefix(strings.TrimLeft(table.Text, ` "`), "t")
}

func readQos(table *input.Table) (*schemas.QosList, error) {
	list := &schemas.QosList{}
	for table.Next() {
		if isTotal(table) {
			continue
		}
		row, flags := newSacctmgrRow(table), upperWords(table.Cell(colQosFlags))
		qos := &schemas.Qos{
			Name: table.Keep(colName), Limits: row.limits(),
			UsageFactor: row.factor(colUsageFactor, 1), LimitFactor: row.factor(colLimitFactor, 0),
			Relative:          slices.Contains(flags, "RELATIVE"),
			OverPartitionQos:  slices.Contains(flags, "OVERPARTQOS"),
			OverPartitionTime: slices.Contains(flags, "PARTITIONTIMELIMIT"),
		}
		if qos.Name == "" {
			row.err = cmp.Or(row.err, errors.New("a QOS has no name"))
		}
		list.Qos = append(list.Qos, qos)
		if row.err != nil {
			return nil, input.AtLine(table.Line, row.err)
		}
	}
	if len(list.Qos) == 0 {
		return nil, cmp.Or(table.Err(), input.ErrNoRows)
	}
	slices.SortStableFunc(list.Qos, func(a, b *schemas.Qos) int { return strings.Compare(a.Name, b.Name) })
	list.Qos = slices.CompactFunc(list.Qos, func(a, b *schemas.Qos) bool { return a.Name == b.Name })
	return list, table.Err()
}

func readAssociations(table *input.Table, cluster string) (*schemas.Associations, error) {
	var names []string
	byCluster, depths := map[string][]*schemas.Association{}, map[*schemas.Association]int{}
	for table.Next() {
		if isTotal(table) {
			continue
		}
		row := newSacctmgrRow(table)
		a := &schemas.Association{
			Account: table.Keep(colAccount), User: table.Keep(colUser), Partition: table.Keep(colPartition),
		}
		if a.Limits = row.limits(); a.User == "" {
			a.Parent = table.Keep(colParent)
			if a.Parent == "" && a.Account != rootAccount && table.Has(colParent) {
				row.err = cmp.Or(row.err, fmt.Errorf("the account %.64q has no parent", a.Account))
			}
		}
		// The database's code for "parent" is the largest 32-bit integer.
		share := table.Cell(colShare)
		if a.SharesFromParent = strings.EqualFold(share, "parent") || share == "2147483647"; !a.SharesFromParent {
			a.Shares = row.count(colShare)
		}
		if row.err != nil {
			return nil, input.AtLine(table.Line, row.err)
		}
		name, raw := strings.ToLower(table.Keep(colCluster)), table.Raw(colAccount)
		names, byCluster[name] = append(names, name), append(byCluster[name], a)
		depths[a] = len(raw) - len(strings.TrimLeft(raw, " "))
	}
	if len(names) == 0 {
		return nil, cmp.Or(table.Err(), input.ErrNoRows)
	}
	own, err := input.OwnCluster(names, cluster)
	list := byCluster[own]
	if err == nil && !table.Has(colParent) {
		err = inferParents(list, depths)
	}
	order := func(a, b *schemas.Association) int {
		return cmp.Or(strings.Compare(a.Account, b.Account), strings.Compare(a.User, b.User),
			strings.Compare(a.Partition, b.Partition))
	}
	slices.SortStableFunc(list, order)
	list = slices.CompactFunc(list, func(a, b *schemas.Association) bool { return order(a, b) == 0 })
	return &schemas.Associations{Associations: list}, cmp.Or(err, table.Err())
}

// inferParents serves output with no parent column. It follows the indentation
// of "show assoc tree". Without that, sacctmgr still lists the tree depth first
// and siblings by name, so a list that is in order and in which every account
// has users is taken as flat.
func inferParents(list []*schemas.Association, depths map[*schemas.Association]int) error {
	indented := slices.ContainsFunc(list, func(a *schemas.Association) bool { return depths[a] != depths[list[0]] })
	var above []*schemas.Association
	previous := ""
	for i, a := range list {
		if a.User != "" || a.Account == rootAccount {
			continue
		}
		if childless := i+1 < len(list) && list[i+1].User == ""; !indented && (childless || a.Account < previous) {
			return fmt.Errorf("accounts seem to be nested (see %.64q), but no column gives their parents; "+
				"dump them with:\n  %s", a.Account, assocCommand)
		}
		for len(above) > 0 && depths[above[len(above)-1]] >= depths[a] {
			above = above[:len(above)-1]
		}
		if a.Parent = rootAccount; len(above) > 0 {
			a.Parent = above[len(above)-1].Account
		}
		above, previous = append(above, a), a.Account
	}
	return nil
}
