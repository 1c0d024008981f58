package clickhouse_test

import (
	"testing"

	"github.com/sluice-hpc/sluice/ops/test/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }
