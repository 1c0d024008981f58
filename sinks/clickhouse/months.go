package clickhouse

// monthlyInserts spreads the rows of a table that is partitioned by month over inserts. The server writes an insert of
// one month in half the time, since it need not copy the rows apart. Months with few rows share an insert.
type monthlyInserts struct {
	open    func() *insert
	all     []*insert
	byMonth map[uint32]*insert
}

// of returns the insert that takes all of a month's rows, so that they keep their order.
func (m *monthlyInserts) of(month uint32) *insert {
	if in := m.byMonth[month]; in != nil {
		return in
	}
	if m.all == nil {
		m.byMonth = map[uint32]*insert{}
	}
	if m.all == nil || m.all[len(m.all)-1].hasBegun() {
		m.all = append(m.all, m.open())
	}
	m.byMonth[month] = m.all[len(m.all)-1]
	return m.byMonth[month]
}
