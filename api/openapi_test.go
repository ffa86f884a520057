package api_test

import (
	"bytes"
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v5"

	"github.com/paperclip/paperclip"
	"github.com/paperclip/paperclip/api"
	"github.com/paperclip/paperclip/store/memory"
)

// webhook is the one route that verifies a credential of its own.
const webhook = "POST /routine-triggers/public/{publicId}/fire"

// pluginHook is the route whose address is its credential, so that any caller who has it passes.
const pluginHook = "POST /plugin-webhooks/{publicId}"

// operation is one route, as the OpenAPI document gives it.
type operation struct {
	Method, Path string
	OperationID  string
	Security     []object
	Parameters   []struct {
		Name, In string
		Schema   schema
	}
	RequestBody *struct {
		Content map[string]struct{ Schema schema }
	}
	Responses map[string]any
	// uploads is true if the body is a form. RequestBody is then nil.
	uploads bool

	// responses are compiled so that they reject members which the document does not name.
	responses map[string]*jsonschema.Schema
}

func (op *operation) String() string { return op.Method + " " + op.Path }

func (op *operation) body() schema { return op.RequestBody.Content["application/json"].Schema }

// acceptsField reports whether op's body has a field.
func (op *operation) acceptsField(field string) bool {
	if op.RequestBody == nil {
		return false
	}
	_, ok := op.body().Properties[field]
	return ok
}

type schema struct {
	Type       any
	Format     string
	Enum       []any
	Items      *schema
	Properties map[string]schema
	Required   []string
}

func (s schema) is(typ string) bool {
	types, _ := s.Type.([]any)
	return s.Type == typ || slices.Contains(types, any(typ))
}

type routeTable struct {
	operations []*operation
	byPattern  map[string]*operation
	mux        *http.ServeMux
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// loadRoutes reads the OpenAPI document.
var loadRoutes = sync.OnceValue(func() routeTable {
	db := memory.New()
	defer func() { must(0, db.Close()) }()
	response := httptest.NewRecorder()
	api.Handler(must(paperclip.New(paperclip.Config{Store: db})), nil).ServeHTTP(response, httptest.NewRequest("GET", "/api/openapi.json", nil))

	var whole object
	must(0, json.Unmarshal(response.Body.Bytes(), &whole))
	for _, s := range lookupPath(whole, []string{"components", "schemas"}).(object) {
		s.(object)["additionalProperties"] = false
	}
	compiler := jsonschema.NewCompiler()
	compiler.AssertFormat = true
	must(0, compiler.AddResource("api:doc", bytes.NewReader(must(json.Marshal(whole)))))

	var doc struct {
		Paths map[string]map[string]*operation
	}
	must(0, json.Unmarshal(response.Body.Bytes(), &doc))
	table := routeTable{byPattern: map[string]*operation{}, mux: http.NewServeMux()}
	for _, path := range slices.Sorted(maps.Keys(doc.Paths)) {
		table.mux.Handle("/api"+path, http.NotFoundHandler())
		for _, method := range slices.Sorted(maps.Keys(doc.Paths[path])) {
			op := doc.Paths[path][method]
			op.Method, op.Path, op.responses = strings.ToUpper(method), path, map[string]*jsonschema.Schema{}
			at := "api:doc#/paths/" + url.PathEscape(strings.ReplaceAll(path, "/", "~1")) + "/" + method
			for status, response := range op.Responses {
				if lookupPath(response, []string{"content", "application/json"}) != absent {
					op.responses[status] = compiler.MustCompile(at + "/responses/" + status + "/content/application~1json/schema")
				}
			}
			if op.RequestBody != nil {
				_, op.uploads = op.RequestBody.Content["multipart/form-data"]
				if op.uploads || op.String() == pluginHook {
					op.RequestBody = nil
				}
			}
			if op.RequestBody != nil {
				compiler.MustCompile(at + "/requestBody/content/application~1json/schema")
			}
			table.operations, table.byPattern[op.Method+" /api"+path] = append(table.operations, op), op
		}
	}
	return table
})

func checkAgainstDocument(r testResponse, req *http.Request) {
	r.t.Helper()
	if r.header.Get("X-Content-Type-Options") != "nosniff" || r.header.Get("Cache-Control") != "no-store" {
		r.fail("headers %v lack nosniff or no-store", r.header)
	}
	_, pattern := loadRoutes().mux.Handler(req)
	op, status := loadRoutes().byPattern[req.Method+" "+pattern], strconv.Itoa(r.status)
	if r.status >= 400 {
		op, status = loadRoutes().operations[0], "default"
	}
	if op == nil || op.responses[status] == nil {
		r.fail("the OpenAPI document has no such response")
	} else if err := op.responses[status].Validate(r.value); err != nil {
		r.fail("not as the OpenAPI document says: %#v", err)
	}
}

func TestOpenAPIDescribesInputsAndOutputs(t *testing.T) {
	const draft = "paths./companies/{companyId}/issues.post.requestBody.content.application/json.schema."
	newBoard(t).anonymous().get("/openapi.json").assertFields(
		"openapi", "3.1.0",
		draft+"required", list("title"),
		draft+"properties.parentId", object{"type": list("string", "null"), "format": "uuid"},
		draft+"properties.priority.enum", list("critical", "high", "medium", "low", nil),
		draft+"properties.executionWorkspaceId", absent,
		"components.schemas.AgentView.properties.id", object{"type": "string", "format": "uuid"},
		"components.schemas.AgentView.properties.spentMonthlyCents.type", "integer",
		"components.schemas.AgentView.properties.pausedAt", object{"type": list("string", "null"), "format": "date-time"},
	)
	seen, public := map[string]bool{}, []string{}
	for _, op := range loadRoutes().operations {
		if seen[op.OperationID] {
			t.Errorf("%v repeats the operationId %s", op, op.OperationID)
		}
		seen[op.OperationID] = true
		if len(op.Security) == 0 {
			public = append(public, op.String())
		}
	}
	if !slices.Equal(public, []string{"GET /health", "GET /openapi.json", pluginHook, webhook}) {
		t.Errorf("public routes = %v", public)
	}
}
