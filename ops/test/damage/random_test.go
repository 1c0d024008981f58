package damage

import (
	"flag"
	"math/rand/v2"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the first seed of the random damage")
	seeds     = flag.Uint64("seeds", 4, "how many seeds of random damage to try")
)

// randomDamage flips or cuts bytes in one store. Odd seeds take the streams and even ones the database, and
// every other pair of seeds meets the servers as external ones. No command may then give a wrong total and exit with 0.
func randomDamage(t *testing.T, h history) {
	t.Parallel()
	// A forgotten cluster leaves gaps, which are no loss.
	h.latest = h.latest.clone(t)
	stop := h.latest.start()
	h.latest.Must(append(h.latest.importOf(900, 901, "gone"), "--cluster", "gone")...)
	h.latest.Must("forget", "--yes", "--cluster", "gone")
	stop()
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		t.Run(strconv.FormatUint(seed, 10), func(t *testing.T) {
			t.Parallel()
			s, inStreams := h.latest.clone(t), seed%2 == 1
			s.damage(rand.New(rand.NewPCG(seed, 0)), inStreams)
			commands, stop := s, func() {}
			if seed/2%2 == 1 {
				var err error
				if commands, stop, err = s.serve(); err != nil {
					t.Logf("outcome: the server does not start: %v", err)
					return
				}
			}
			whole := commands.rightOrRefused("at first", h.totals)
			if !inStreams {
				return
			}
			if !whole && commands.Run(s.salvage()...).Code == 0 {
				assert.True(t, commands.rightOrRefused("after a salvage", h.totals))
				return
			}
			// The database may hide what the streams have lost.
			stop()
			s.remove(engineFolder)
			s.rightOrRefused("from the streams alone", h.totals)
		})
	}
}

// damage changes up to three files. Half of the picks go to those that hold events, or that say where rows are.
func (s *site) damage(random *rand.Rand, inStreams bool) {
	folder, vital := filepath.Join(engineFolder, "data"), []string{"data.*", "*.idx", "*.cidx", "count.txt", "*.dat"}
	if inStreams {
		folder, vital = filepath.Join(natsFolder, "jetstream"), []string{"*.blk"}
	}
	for range 1 + random.IntN(3) {
		pattern := "*"
		if random.IntN(2) == 0 {
			pattern = vital[random.IntN(len(vital))]
		}
		files := s.files(folder, pattern)
		path := files[random.IntN(len(files))]
		s.edit(path, func(content []byte) []byte {
			at, name := random.IntN(len(content)), strings.TrimPrefix(path, s.DataDir)
			if random.IntN(3) == 0 {
				s.t.Logf("cut %s at byte %d of %d", name, at, len(content))
				return content[:at]
			}
			s.t.Logf("flipped a bit of %s in byte %d of %d", name, at, len(content))
			content[at] ^= 1 << random.IntN(8)
			return content
		})
	}
}

// rightOrRefused reports whether the site gave its totals, which must then be right.
func (s *site) rightOrRefused(when, want string) bool {
	result := s.Run(totals...)
	if result.Code != 0 {
		s.t.Logf("outcome %s: refused: %s", when, result.Stderr)
		assert.Equal(s.t, 1, result.Code)
		return false
	}
	s.t.Logf("outcome %s: answered %s", when, result.Stderr)
	assert.Equal(s.t, want, result.Stdout, when)
	return true
}
