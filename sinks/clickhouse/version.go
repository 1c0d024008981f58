package clickhouse

import (
	"fmt"

	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"
	"github.com/ClickHouse/clickhouse-go/v2/lib/proto"

	"github.com/sluice-hpc/sluice/schemas"
)

// OldestServer is the earliest release of ClickHouse that sluice supports. Nothing that
// it sends may use a setting or a function that came later.
var OldestServer = proto.Version{Major: 25, Minor: 8}

// CheckServerVersion refuses a release before OldestServer.
func CheckServerVersion(version proto.Version) error {
	if proto.CheckMinVersion(OldestServer, version) {
		return nil
	}
	return fmt.Errorf("%w: ClickHouse is version %s, and sluice needs %d.%d or later",
		schemas.ErrIncompatible, version, OldestServer.Major, OldestServer.Minor)
}

func checkServer(server driver.Conn) error {
	handshake, err := server.ServerVersion()
	if err != nil {
		return err
	}
	return CheckServerVersion(handshake.Version)
}
