package web_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/sluice-hpc/sluice/sinks/report"
)

// testReleasedAPI checks that the OpenAPI document still has every released parameter and choice; testOpenAPI shows
// that the handlers follow the document. It then asks for every released column.
func testReleasedAPI(t *testing.T, s server) {
	var released map[string]struct {
		Columns, Parameters []string
		Choices             map[string][]string
	}
	require.NoError(t, yaml.Unmarshal([]byte(readFile(t, "testdata/released-api.yaml")), &released))
	require.NotEmpty(t, released)
	var document openAPI
	require.NoError(t, json.Unmarshal([]byte(s.must(t, admin, "api/v1/openapi.json")), &document))

	for name, endpoint := range released {
		var parameters []string
		for _, parameter := range document.Paths["/"+name].Get.Parameters {
			parameters = append(parameters, parameter.Name)
			schema := parameter.Schema
			if schema.Items != nil {
				schema = *schema.Items
			}
			for _, choice := range endpoint.Choices[parameter.Name] {
				assert.True(t, schema.Enum == nil || slices.Contains(schema.Enum, choice),
					"%s lost %s=%s", name, parameter.Name, choice)
			}
		}
		assert.Subset(t, parameters, endpoint.Parameters, name)
		assert.Subset(t, s.usual(t, name).Columns, endpoint.Columns, name)
		if fields := endpoint.Choices["fields"]; fields != nil {
			s.must(t, admin, unanswered(report.Find(name), "fields="+strings.Join(fields, ",")))
		}
	}
	assert.Equal(t, s.api(t, admin, "load?"+march), s.api(t, admin, "queue?"+march))
}
