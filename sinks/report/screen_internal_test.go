package report

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestScreenPlansNameColumnsThatExist(t *testing.T) {
	for name, plan := range screenPlans {
		require.NotNil(t, Find(name), name)
		if declared := Find(name).Columns; declared != nil {
			assert.Subset(t, declared.Names(), strings.Fields(plan.first+" "+plan.bar+" "+plan.whole), name)
		}
	}
}
