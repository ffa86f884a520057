package api

import (
	"cmp"
	"encoding/json"
	"net/http"
	"reflect"
	"runtime/debug"
	"strconv"
	"strings"
	"sync"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/paperclip/paperclip"
	"github.com/paperclip/paperclip/api/internal/wire"
)

func (s *server) metaRoutes() {
	version := moduleVersion()
	s.addHealthRoute(version)

	document := sync.OnceValues(func() (json.RawMessage, error) { return json.Marshal(s.openAPI(version)) })
	addRoute(s, "GET /openapi.json", "Describe the API", func(*call, none) (json.RawMessage, error) {
		return document()
	}).public = true
}

var moduleVersion = sync.OnceValue(func() (version string) {
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, m := range append([]*debug.Module{&info.Main}, info.Deps...) {
			if m.Path == reflect.TypeFor[paperclip.Engine]().PkgPath() {
				version = m.Version
			}
		}
	}
	return cmp.Or(version, "(devel)")
})

// The parts of an OpenAPI 3.1 document that are used here.
type (
	specDocument struct {
		OpenAPI    string                              `json:"openapi"`
		Info       map[string]string                   `json:"info"`
		Servers    []map[string]string                 `json:"servers"`
		Paths      map[string]map[string]specOperation `json:"paths"`
		Components specComponents                      `json:"components"`
	}
	specComponents struct {
		Schemas         wire.Components              `json:"schemas"`
		SecuritySchemes map[string]map[string]string `json:"securitySchemes"`
	}
	specOperation struct {
		ID         string                `json:"operationId"`
		Summary    string                `json:"summary"`
		Security   []map[string][]string `json:"security"`
		Parameters []specParameter       `json:"parameters,omitempty"`
		Body       specBody              `json:"requestBody,omitzero"`
		Responses  map[string]specBody   `json:"responses"`
	}
	specParameter struct {
		Name        string             `json:"name"`
		In          string             `json:"in"`
		Description string             `json:"description,omitempty"`
		Required    bool               `json:"required,omitempty"`
		Schema      *jsonschema.Schema `json:"schema"`
	}
	specBody struct {
		Description string                                   `json:"description,omitempty"`
		Required    bool                                     `json:"required,omitempty"`
		Content     map[string]map[string]*jsonschema.Schema `json:"content,omitempty"`
	}
)

func jsonBody(description string, schema *jsonschema.Schema) specBody {
	return specBody{Description: description, Content: map[string]map[string]*jsonschema.Schema{"application/json": {"schema": schema}}}
}

// rawBody describes a body that is not JSON.
func rawBody(description, mediaType string) specBody {
	return specBody{Description: description, Content: map[string]map[string]*jsonschema.Schema{mediaType: {}}}
}

func (s *server) openAPI(version string) specDocument {
	doc := specDocument{
		OpenAPI: "3.1.0",
		Info:    map[string]string{"title": "Paperclip for Go", "version": version},
		Servers: []map[string]string{{"url": ".", "description": "Where this document is served."}},
		Paths:   map[string]map[string]specOperation{},
		Components: specComponents{
			Schemas:         wire.Components{},
			SecuritySchemes: map[string]map[string]string{"bearer": {"type": "http", "scheme": "bearer"}},
		},
	}
	for path, methods := range s.paths {
		doc.Paths[path] = map[string]specOperation{}
		for method, op := range methods {
			doc.Paths[path][strings.ToLower(method)] = op.spec(doc.Components.Schemas)
		}
	}
	return doc
}

func (op *operation) spec(schemas wire.Components) specOperation {
	spec := specOperation{
		ID: operationID(op.summary), Summary: op.summary, Security: []map[string][]string{},
		Responses: map[string]specBody{"default": jsonBody("An error", schemas.Output(reflect.TypeFor[errorBody]()))},
	}
	for _, status := range op.statuses {
		response := specBody{Description: http.StatusText(status)}
		switch {
		case status == http.StatusNoContent || status == http.StatusSwitchingProtocols:
		case op.produces != "":
			response = rawBody(response.Description, op.produces)
		default:
			response = jsonBody(response.Description, schemas.Output(op.out))
		}
		spec.Responses[strconv.Itoa(status)] = response
	}
	for _, name := range op.headers {
		spec.Parameters = append(spec.Parameters, specParameter{Name: name, In: "header", Schema: &jsonschema.Schema{Type: "string"}})
	}
	for _, name := range op.params {
		spec.Parameters = append(spec.Parameters, pathParameters(name)...)
	}
	if !op.public {
		spec.Security = append(spec.Security, map[string][]string{"bearer": {}})
		spec.Parameters = append(spec.Parameters, specParameter{Name: runHeader, In: "header", Description: "The run that an agent's key acts in.", Schema: uuidSchema()})
	}
	if op.tokenInQuery {
		spec.Parameters = append(spec.Parameters, specParameter{Name: "token", In: "query", Description: "Stands for the bearer token.", Schema: &jsonschema.Schema{Type: "string"}})
	}
	if op.idempotencyKey != nil {
		spec.Parameters = append(spec.Parameters, specParameter{
			Name: idempotencyHeader, In: "header", Description: "Stands for the body's " + op.idempotencyKey.Key + ".", Schema: op.idempotencyKey.Schema(),
		})
	}
	if op.consumes != "" {
		spec.Body = rawBody("", op.consumes)
		spec.Body.Required = true
	}
	if op.hasBody() {
		schema := wire.Input(op.in)
		spec.Body = jsonBody("", schema)
		spec.Body.Required = len(schema.Required) > 0
		return spec
	}
	for _, f := range wire.Fields(op.in) {
		if schema := f.Schema(); schema != nil {
			spec.Parameters = append(spec.Parameters, specParameter{Name: f.Key, In: "query", Schema: schema})
		}
	}
	return spec
}

func uuidSchema() *jsonschema.Schema { return &jsonschema.Schema{Type: "string", Format: "uuid"} }

// pathParameters describes a wildcard as [server.resolvePathParams] reads it.
func pathParameters(name string) []specParameter {
	p := specParameter{Name: name, In: "path", Required: true, Schema: &jsonschema.Schema{Type: "string"}}
	switch name {
	case "key", "userId", "publicId":
	case "issueId":
		p.Description = "An id, or an identifier such as ACM-12."
	case "agentId", "projectId":
		p.Description = "An id or a urlKey."
		return []specParameter{p, {Name: "companyId", In: "query", Description: "Where to look a urlKey up.", Schema: uuidSchema()}}
	default:
		p.Schema = uuidSchema()
	}
	return []specParameter{p}
}

// operationID turns "List an issue's runs" into "listIssueRuns".
func operationID(summary string) (id string) {
	for i, word := range strings.Fields(strings.ToLower(strings.ReplaceAll(summary, "'s", ""))) {
		switch {
		case i == 0:
			id = word
		case word != "a" && word != "an" && word != "the":
			id += strings.ToUpper(word[:1]) + word[1:]
		}
	}
	return id
}
