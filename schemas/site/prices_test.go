package site_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/schemas/site"
)

func TestFaultyPrices(t *testing.T) {
	for prices, fault := range map[string]string{
		"{per: gpu_hour, amount: -0.1}":                  "prices[0]: amount: -0.1 is negative",
		"{per: gpu_hour, amount: $2}":                    `"$2" is not an amount`,
		"{per: gpu_hour, amount: .inf}":                  "is not an amount",
		"{per: gpu_hour}":                                "amount is missing",
		"{per: node_hour, amount: 1}":                    "per must be one of",
		"{per: gpu_hour, amount: 1, user: ada}":          `unknown key "user"`,
		"{per: gpu_hour, amount: 1, state: NODEFAIL}":    "can never apply",
		"{per: gpu_hour, amount: 1, partition: 'a,b'}":   "can never apply",
		"{per: gpu_hour, amount: 1, qos: a}, " + allGPUs: "prices[0] can never apply",

		"{per: gpu_hour, amount: 1, since: 2025-04-01}, " + allGPUs:        "prices[1] fits the same runs",
		"{per: gpu_hour, amount: 1, since: 2025-04-01, until: 2025-03-01}": "is not after",
		allGPUs + ", {per: gpu_hour, amount: 2, until: 2025-04-01}, " +
			"{per: gpu_hour, amount: 3, since: 2025-04-01}": "prices[0] can never apply",
	} {
		_, err := site.ReadSite(strings.NewReader("{currency: CAD, prices: [" + prices + "]}"))
		assert.ErrorContains(t, err, fault, prices)
	}
	_, err := site.ReadSite(strings.NewReader("prices: [" + allGPUs + "]"))
	assert.ErrorContains(t, err, "currency")
}

const allGPUs = "{per: gpu_hour, amount: 1}"

func TestPricesAreReadAsTheyAreTyped(t *testing.T) {
	file, err := site.ReadSite(strings.NewReader("{currency: cad, prices: [{per: GPU-hours, amount: 0.10}]}"))
	require.NoError(t, err)
	assert.Equal(t, site.Pricing{Currency: "CAD", Prices: []site.Price{{Per: "gpu_hour", Amount: "0.10"}}},
		file.Pricing())
}

func FuzzParseAmount(f *testing.F) {
	for _, seed := range []string{"0.10", "1e-05", ".5", "7.", "-1", "1e999999999"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if amount, err := schemas.ParseAmount(text); err == nil {
			assert.False(t, amount.IsNegative())
			assert.True(t, amount.Equal(schemas.Decimal(amount.String())))
		}
	})
}
