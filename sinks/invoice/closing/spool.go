package closing

import (
	"cmp"
	"maps"
	"slices"

	"github.com/klauspost/compress/zstd"

	"github.com/sluice-hpc/sluice/schemas"
)

// batchBytes is the size of a batch of charges before it is compressed. One fits into a message of the jobs stream.
const batchBytes = 768 << 10

// spool holds the charges that a closing will store if nothing stops it. It compresses them, because a change of
// prices alters every run of every closed month at once.
type spool struct {
	// open has each cluster's last batch, and full the compressed ones. Both are encoded schemas.Charges.
	open map[string][]byte
	full map[string][][]byte
	err  error
}

func newSpool() *spool { return &spool{open: map[string][]byte{}, full: map[string][][]byte{}} }

func (s *spool) add(cluster string, charge *schemas.Charge) {
	// Protobuf messages that follow one another are read as one, with their lists joined.
	encoded, err := (&schemas.Charges{Charges: []*schemas.Charge{charge}}).MarshalVT()
	s.open[cluster], s.err = append(s.open[cluster], encoded...), cmp.Or(s.err, err)
	if len(s.open[cluster]) >= batchBytes {
		s.compress(cluster)
	}
}

func (s *spool) compress(cluster string) {
	s.full[cluster] = append(s.full[cluster], slices.Clone(zstd.EncodeTo(nil, s.open[cluster])))
	delete(s.open, cluster)
}

// each visits the charges in batches, cluster by cluster.
func (s *spool) each(visit func(cluster string, charges []*schemas.Charge) error) error {
	for cluster := range s.open {
		s.compress(cluster)
	}
	for _, cluster := range slices.Sorted(maps.Keys(s.full)) {
		for _, compressed := range s.full[cluster] {
			var batch schemas.Charges
			encoded, err := zstd.DecodeTo(nil, compressed)
			if err = cmp.Or(s.err, err, batch.UnmarshalVTUnsafe(encoded)); err != nil {
				return err
			}
			if err := visit(cluster, batch.Charges); err != nil {
				return err
			}
		}
	}
	return s.err
}
