package clickhouse

import (
	"errors"
	"slices"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/sluice-hpc/sluice/schemas"
)

// ClickHouse's error codes, under its own names.
const (
	attemptToReadAfterEOF   = 32
	cannotReadAllData       = 33
	tooLargeSizeCompressed  = 39
	checksumDoesntMatch     = 40
	unknownTable            = 60
	unknownDatabase         = 81
	fileDoesntExist         = 107
	readOnly                = 164
	noFileInDataPart        = 226
	badSizeOfFileInDataPart = 228
	corruptedData           = 246
	cannotDecompress        = 271
	unknownCodec            = 432
	accessDenied            = 497
)

func hasCode(err error, codes ...int32) bool {
	exception, ok := errors.AsType[*clickhouse.Exception](err)
	return ok && slices.Contains(codes, exception.Code)
}

// isMissing reports whether the database or a table does not exist.
func isMissing(err error) bool { return hasCode(err, unknownTable, unknownDatabase) }

// isCorrupt reports whether a query failed on a file that the server could not read.
func isCorrupt(err error) bool {
	return hasCode(err, attemptToReadAfterEOF, cannotReadAllData, tooLargeSizeCompressed, checksumDoesntMatch,
		fileDoesntExist, noFileInDataPart, badSizeOfFileInDataPart, corruptedData, cannotDecompress, unknownCodec)
}

// IsDamage reports whether an error of the ledger means that a table is corrupt or gone.
func (*Ledger) IsDamage(err error) bool {
	return errors.Is(err, schemas.ErrDamaged) || isCorrupt(err) || hasCode(err, unknownTable)
}
