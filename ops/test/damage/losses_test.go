package damage

import (
	"bytes"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sluice-hpc/sluice/pipeline/stream"
)

const lossRemedy = "sluice salvage FILE"

func TestLossesAndRandomDamage(t *testing.T) {
	h := newHistory(t)
	t.Run("cases", func(t *testing.T) { eachLoss(t, h) })
	t.Run("random", func(t *testing.T) { randomDamage(t, h) })
}

func eachLoss(t *testing.T, h history) {
	t.Parallel()
	for name, test := range map[string]func(*testing.T, *site, history){
		"a changed byte in the jobs stream":   changedByte,
		"a loss that neither store can mend":  lostInBoth,
		"a cut part":                          cutPart,
		"a cut part on an external server":    cutExternalPart,
		"a changed index on an external one":  changedExternalIndex,
		"a changed byte in the lookups":       changedLookups,
		"a damaged consumer":                  damagedConsumer,
		"an older database":                   olderDatabase,
		"older streams":                       olderStreams,
		"older streams that took more events": divergedStreams,
		"streams that are gone":               goneStreams,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, h.latest.clone(t), h)
		})
	}
}

// changeSecondImport flips a byte in the middle of the jobs stream's file, where its second message is.
func (s *site) changeSecondImport() {
	block := s.files(filepath.Join(natsFolder, "jetstream", "$G", "streams", stream.JobsStream), "*.blk")[0]
	s.edit(block, func(content []byte) []byte {
		content[len(content)*6/10] ^= 0xff
		return content
	})
}

func changedByte(t *testing.T, s *site, h history) {
	s.changeSecondImport()
	external := s.external()
	for _, args := range [][]string{{"check"}, {"backup", s.newPath("backup.zip")}, totals, {"status"}} {
		external.fails(args, "message 2", stream.JobsStream, lossRemedy)
	}
	assert.Contains(t, s.Must(s.salvage()...), "rebuilt message 2 from the database")
	assert.Equal(t, h.totals, s.Must(totals...))
	s.Must("backup", s.newPath("backup.zip"))
}

func lostInBoth(t *testing.T, s *site, h history) {
	s.changeSecondImport()
	s.remove(engineFolder)
	s.start()
	s.fails(totals, "message 2", lossRemedy)
	s.fails(s.salvage(), "nothing was changed", "--accept-loss")
	assert.Contains(t, s.Must(s.salvage("--accept-loss")...), "gave up message 2")
	s.Must(s.importOf(201, 400, "second")...)
	assert.Equal(t, h.totals, s.Must(totals...))
}

// partsOf lists a file of each part of a table.
func (s *site) partsOf(table, file string) []string {
	paths, _ := filepath.Glob(filepath.Join(s.DataDir, engineFolder, "data", "data", "sluice", table, "*", file))
	assert.NotEmpty(s.t, paths)
	return paths
}

func (s *site) cutParts() {
	for _, path := range s.partsOf("runs", "data.bin") {
		s.edit(path, func(content []byte) []byte { return content[:len(content)/2] })
	}
}

func cutPart(t *testing.T, s *site, h history) {
	s.cutParts()
	result := s.Run(totals...)
	assert.Contains(t, result.Stderr, "is being filled again from the streams")
	assert.Equal(t, h.totals, result.Stdout)
}

func cutExternalPart(t *testing.T, s *site, h history) {
	s.cutParts()
	assert.Equal(t, h.totals, s.external().Must(totals...))
}

// The server reads a part's range of times when it starts, without its checksum, and then skips the part by it.
func changedExternalIndex(t *testing.T, s *site, h history) {
	for _, path := range s.partsOf("runs", "minmax_*.idx") {
		s.edit(path, func(content []byte) []byte {
			for i := 3; i < len(content); i += 4 {
				content[i] ^= 0x10
			}
			return content
		})
	}
	assert.Equal(t, h.totals, s.external().Must(totals...))
}

// The lookups are read while the stores are opened, before any verification.
func changedLookups(t *testing.T, s *site, h history) {
	for _, path := range s.partsOf("lookups", "data.bin") {
		s.edit(path, func(content []byte) []byte {
			content[0] ^= 1
			return content
		})
	}
	assert.Equal(t, h.totals, s.Must(totals...))
}

func damagedConsumer(t *testing.T, s *site, h history) {
	consumers := filepath.Join(natsFolder, "jetstream", "$G", "streams", stream.RatesStream, "obs")
	s.edit(s.files(consumers, "meta.inf")[0], func(content []byte) []byte {
		return bytes.Replace(content, []byte("ack_wait"), []byte("ack_waiu"), 1)
	})
	s.fails(totals, "delete the folder jetstream/*/streams/SLUICE_RATES/obs")
	s.remove(consumers)
	assert.Equal(t, h.totals, s.Must(totals...))
}

func olderDatabase(t *testing.T, s *site, h history) {
	s.take(h.older, engineFolder)
	assert.Equal(t, h.totals, s.external().Must(totals...))
}

func olderStreams(t *testing.T, s *site, h history) {
	s.take(h.older, natsFolder)
	s.start()
	s.fails(s.ratesOf("2025-04-15", 10), "older copy", lossRemedy)
	s.fails(totals, "older copy", lossRemedy)
	s.Must(s.salvage()...)
	assert.Equal(t, h.totals, s.Must(totals...))
	s.Must(s.ratesOf("2025-04-15", 10)...)
	assert.NotEqual(t, h.totals, s.Must(totals...), "new rates take effect")
}

// A scraper has no database to compare with, so older streams give its messages sequences that were given out before.
func divergedStreams(t *testing.T, s *site, h history) {
	s.take(h.older, natsFolder)
	publisher := s.external()
	publisher.Env = append(publisher.Env, "SLUICE_CLICKHOUSE_URL=")
	publisher.Must(s.importOf(401, 410, "late")...)
	s.fails(totals, lossRemedy)
	assert.Contains(t, s.Must(s.salvage()...), "moved the newer message 2 to the end")
	const runs = "SELECT account, count() AS runs FROM jobs GROUP BY account ORDER BY account"
	assert.Equal(t, "account,runs\nfirst,150\nlate,10\nsecond,200\nthird,50\n", s.Must("sql", "-o", "csv", runs))
}

func goneStreams(t *testing.T, s *site, h history) {
	s.remove(natsFolder)
	s.start()
	assert.NotContains(t, s.fails(totals, lossRemedy), "rename clickhouse/", "which is the last copy")
	s.Must(s.salvage()...)
	assert.Equal(t, h.totals, s.Must(totals...))
}
