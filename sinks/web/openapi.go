package web

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"

	"github.com/sluice-hpc/sluice/sinks/report"
)

// openAPIFrame is all of the document but its paths, which follow from the endpoints.
const openAPIFrame = `{
  "openapi": "3.1.0",
  "info": {"title": "sluice", "version": "1", "description": "The reports of the command line, with its flags as query parameters."},
  "servers": [{"url": "."}],
  "security": [{"token": []}],
  "components": {
    "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
    "responses": {
      "Rows": {
        "description": "The report's rows, in the output that was asked for.",
        "content": {
          "application/json": {"schema": {
            "type": "object",
            "required": ["from", "to", "notes", "columns", "rows", "next"],
            "properties": {
              "from": {"type": ["string", "null"], "format": "date-time", "description": "Start of the period that was taken."},
              "to": {"type": ["string", "null"], "format": "date-time", "description": "Its end, exclusive."},
              "notes": {"type": "array", "items": {"type": "string"}},
              "columns": {"type": "array", "items": {"type": "string"}},
              "rows": {"type": "array", "items": {"type": "object", "description": "A value for each column; null is unknown."}},
              "next": {"type": ["string", "null"], "description": "For jobs, the value of after that gives the next page."}
            }
          }},
          "application/jsonl": {}, "text/csv": {}, "text/plain": {}
        }
      },
      "Problem": {
        "description": "400: a wrong parameter. 401: no credential. 403: for administrators. 422: too costly. 5xx: the server's fault.",
        "content": {"application/json": {"schema": {"type": "object", "required": ["error"], "properties": {"error": {"type": "string"}}}}}
      }
    }
  }
}`

const openAPIResponses = `{"200": {"$ref": "#/components/responses/Rows"}, "default": {"$ref": "#/components/responses/Problem"}}`

type operation struct {
	ID         string          `json:"operationId"`
	Summary    string          `json:"summary"`
	Parameters []apiParameter  `json:"parameters"`
	Responses  json.RawMessage `json:"responses"`
}

type apiParameter struct {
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

func describeParameter(p report.Parameter) apiParameter {
	described := apiParameter{Name: p.Name, In: "query", Description: p.Help, Schema: schema{Type: "string", Enum: slices.Compact(slices.Sorted(slices.Values(p.Choices)))}}
	if p.Default != "" {
		described.Description += " (default: " + p.Default + ")"
	}
	switch item := described.Schema; p.Type {
	case report.TypeList:
		described.Schema = schema{Type: "array", Items: &item}
	case report.TypeSwitch:
		described.Schema.Type = "boolean"
	case report.TypeCount:
		described.Schema.Type = "integer"
	}
	return described
}

func openAPIHandler(endpoints []endpoint) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		paths := map[string]map[string]operation{}
		for _, e := range endpoints {
			get := operation{ID: strings.ReplaceAll(e.Name, "-", "_"), Summary: e.Summary, Responses: json.RawMessage(openAPIResponses)}
			output := report.Parameter{Name: "output", Help: "the form of the answer", Choices: e.outputs(), Default: "json"}
			for _, parameter := range append(slices.Clone(e.Parameters), output) {
				get.Parameters = append(get.Parameters, describeParameter(parameter))
			}
			paths["/"+e.Name] = map[string]operation{"get": get}
		}
		var document map[string]json.RawMessage
		_ = json.Unmarshal([]byte(openAPIFrame), &document) // a constant, which a test reads
		document["paths"], _ = json.Marshal(paths)
		w.Header().Set("Content-Type", "application/json")
		out := json.NewEncoder(w)
		out.SetIndent("", "  ")
		_ = out.Encode(document) // the visitor has gone
	}
}
