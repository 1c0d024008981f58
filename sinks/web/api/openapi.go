package api

import (
	_ "embed"
	"encoding/json"
	"net/http"
	"slices"
	"strings"

	"github.com/sluice-hpc/sluice/sinks/report"
)

// openAPIFrame is all of the document but its paths, which follow from the catalogue.
//
//go:embed openapi.json
var openAPIFrame []byte

const openAPIResponses = `{
	"200": {"$ref": "#/components/responses/Rows"},
	"default": {"$ref": "#/components/responses/Problem"}
}`

type operation struct {
	ID          string          `json:"operationId"`
	Summary     string          `json:"summary"`
	Description string          `json:"description"`
	Deprecated  bool            `json:"deprecated,omitempty"`
	Parameters  []parameter     `json:"parameters"`
	Responses   json.RawMessage `json:"responses"`
}

type parameter struct {
	Name        string `json:"name"`
	In          string `json:"in"`
	Description string `json:"description"`
	Schema      schema `json:"schema"`
}

type schema struct {
	Type  string   `json:"type"`
	Enum  []string `json:"enum,omitempty"`
	Items *schema  `json:"items,omitempty"`
}

func describeParameter(p report.Parameter) parameter {
	text := schema{Type: "string", Enum: slices.Compact(slices.Sorted(slices.Values(p.Choices)))}
	if p.TakesAttributes {
		p.Help, text.Enum = p.Help+": "+strings.Join(p.Choices, ", "), nil
	}
	described := parameter{Name: p.Name, In: "query", Description: p.Help, Schema: text}
	if p.Default != "" {
		described.Description += " (default: " + p.Default + ")"
	}
	switch p.Type {
	case report.TypeList:
		described.Schema = schema{Type: "array", Items: &text}
	case report.TypeSwitch:
		described.Schema.Type = "boolean"
	case report.TypeCount:
		described.Schema.Type = "integer"
	}
	return described
}

// describeColumns returns a Markdown table of the columns that a report can have.
func describeColumns(r *report.Report) string {
	var text strings.Builder
	text.WriteString("| column | unit | meaning |\n|---|---|---|\n")
	for _, column := range r.Columns {
		text.WriteString("| `" + column.Name + "` | " + string(column.Unit) + " | " + column.Help + " |\n")
	}
	return text.String()
}

// describeReport returns the operation at a report's name, or at one of its aliases.
func describeReport(r *report.Report, name string) operation {
	get := operation{
		ID: strings.ReplaceAll(name, "-", "_"), Summary: r.Summary, Description: describeColumns(r),
		Responses: json.RawMessage(openAPIResponses),
	}
	if name != r.Name {
		get.Description, get.Deprecated = "Another name for `"+r.Name+"`.", true
	}
	output := report.Parameter{Name: "output", Help: "the form of the answer", Choices: Outputs(r), Default: "json"}
	for _, p := range append(slices.Clone(r.Parameters), output) {
		get.Parameters = append(get.Parameters, describeParameter(p))
	}
	return get
}

func serveOpenAPI(w http.ResponseWriter, _ *http.Request) {
	paths := map[string]map[string]operation{}
	for _, r := range report.Reports() {
		for _, name := range append([]string{r.Name}, r.Aliases...) {
			paths["/"+name] = map[string]operation{"get": describeReport(r, name)}
		}
	}
	var document map[string]json.RawMessage
	_ = json.Unmarshal(openAPIFrame, &document) // The frame is a constant, which a test reads.
	document["paths"], _ = json.Marshal(paths)  // These types always encode.
	w.Header().Set("Content-Type", "application/json")
	out := json.NewEncoder(w)
	out.SetIndent("", "  ")
	_ = out.Encode(document) // It fails only if the visitor has gone.
}
