package mcp_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/paperclip/paperclip"
	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/api"
	"github.com/paperclip/paperclip/api/mcp"
	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	"github.com/paperclip/paperclip/issue"
	"github.com/paperclip/paperclip/papercliptest"
)

// requiredArguments holds what each tool needs to succeed on an issue with a document "plan".
var requiredArguments = map[string]args{
	"read_document": {"key": "plan"}, "create_issue": {"title": "T"}, "update_issue": {"comment": "C"}, "add_comment": {"body": "B"},
	"write_document": {"key": "notes", "body": "B"}, "add_work_product": {"type": "branch", "title": "T"},
	"ask_board": {"kind": "approval", "prompt": "P"}, "check_later": {"minutes": 5, "notes": "N"},
}

// tool is one as a client sees it.
type tool struct {
	*sdk.Tool
	schema struct{ Properties map[string]args }
}

func (c client) tools() []tool {
	return testenv.Map(testenv.Must(c.ListTools(c.t.Context(), nil))(c.t).Tools, func(listed *sdk.Tool) tool {
		t := tool{Tool: listed}
		testenv.Check(c.t, json.Unmarshal(testenv.Must(json.Marshal(listed.InputSchema))(c.t), &t.schema))
		return t
	})
}

// argumentsWith returns the tool's required arguments, and another if the tool has it.
func (t tool) argumentsWith(name string, value any) args {
	all := args{}
	maps.Copy(all, requiredArguments[t.Name])
	if t.schema.Properties[name] != nil {
		all[name] = value
	}
	return all
}

// lastEvent returns a value that changes whenever a company does.
func (s testServer) lastEvent(id core.CompanyID) string {
	return fmt.Sprint(testenv.Must(s.Activity.List(s.Ctx, core.EventQuery{CompanyID: id, Limit: 1}))(s.t))
}

func (s testServer) plan(is issue.Issue) {
	testenv.Must(s.Issues.PutDocument(s.Ctx, is.ID, issue.DocumentDraft{Name: "plan", Body: "Hush"}))(s.t)
}

func TestSchemasAreSmallAndFlat(t *testing.T) {
	s := newTestServer(t)
	_, _, token := s.startRun()
	for _, tool := range s.connect(token).tools() {
		for name, p := range tool.schema.Properties {
			kind, _ := p["type"].(string)
			testenv.Equal(t, tool.Name+" "+name+" is flat", slices.Contains([]string{"string", "integer", "boolean"}, kind) || fmt.Sprint(p["items"]) == "map[type:string]", true)
		}
		testenv.AssertJSONOmits(t, tool.Name, tool.InputSchema, "null", "$", `"format"`, "additionalProperties", "anyOf")
	}
	if n := s.post(token, `{"jsonrpc":"2.0","id":1,"method":"tools/list"}`).Body.Len(); n > 10_000 {
		t.Fatalf("the list of tools has %d bytes, which every model call pays for", n)
	}
}

func TestEveryToolIsolatesCompanies(t *testing.T) {
	s := newTestServer(t)
	other := testenv.Company(t, s.Kit, "Victim")
	theirs, _ := testenv.Poller(s.Kit, agent.Draft{CompanyID: other.ID, Name: "Hush"})
	project := testenv.Must(s.Projects.Create(s.Ctx, company.ProjectDraft{CompanyID: other.ID, Name: "Hush"}))(t)
	secret := s.Create(issue.Draft{CompanyID: other.ID, Title: "Hush", AssigneeID: theirs.ID, ProjectID: project.ID})
	s.plan(secret)
	_, _, token := s.startRun()
	issues, agents, note := []any{secret.ID, secret.Identifier}, []any{theirs.ID}, []any{s.Comment(secret.ID, "Hush").ID}
	foreign := map[string][]any{
		"issue": issues, "parent": issues, "blockedBy": {issues[:1], issues[1:]}, "assignee": agents, "agent": agents,
		"project": {project.ID}, "id": note,
	}
	s.Settle()
	c, before := s.connect(token), s.lastEvent(other.ID)+s.lastEvent(s.Company.ID)
	for _, tool := range c.tools() {
		for name := range tool.schema.Properties {
			for _, value := range foreign[name] {
				finds := tool.Name == "list_issues" && value != secret.Identifier // nothing
				testenv.AssertJSONOmits(t, tool.Name+" "+name, c.call(tool.Name, tool.argumentsWith(name, value), !finds, nil), "Hush", "Victim")
			}
		}
	}
	testenv.AssertJSONOmits(t, "lists", c.expectSuccess("whoami", nil)+c.expectSuccess("list_issues", args{"search": "hush"}), "Hush")
	c.expectError("explain", args{"agent": "hush"}, "not found")
	testenv.Equal(t, "audit entries", s.lastEvent(other.ID)+s.lastEvent(s.Company.ID), before)
}

func TestAViewerOnlyReads(t *testing.T) {
	s := newTestServer(t)
	_, is, _ := s.startRun()
	s.plan(is)
	_, viewer := testenv.Member(t, s.Kit, "vi", company.Viewer)
	// A host's own HTTP layer.
	tools := mcp.Handler(s.Engine, nil)
	s.handler = tools
	testenv.Equal(t, "status with no actor", s.post("", message("whoami", nil)).Code, 401)
	actor := testenv.Must(core.ActorFrom(viewer))(t)
	s.server.Config.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		tools.ServeHTTP(w, r.WithContext(paperclip.WithActor(r.Context(), actor)))
	})
	c, before := s.connect(""), s.lastEvent(s.Company.ID)
	for _, tool := range c.tools() {
		if arguments := tool.argumentsWith("issue", is.Identifier); tool.Annotations.ReadOnlyHint {
			c.expectSuccess(tool.Name, arguments)
		} else {
			c.expectError(tool.Name, arguments, "Do not retry")
		}
	}
	c.expectError("get_issue", nil, "issue is required")
	testenv.Equal(t, "audit entries", s.lastEvent(s.Company.ID), before)
}

func TestEveryToolRejectsBadArguments(t *testing.T) {
	s := newTestServer(t)
	_, is, token := s.startRun()
	s.plan(is)
	wrong := map[any][]any{
		"string": {1, args{}, "a\x00b"}, "integer": {"1", 0.5, -1, 1e30}, "boolean": {"yes"}, "array": {"a", []any{1}, []any{"a\x00b"}},
	}
	c, before := s.connect(token), s.lastEvent(s.Company.ID)
	for _, tool := range c.tools() {
		c.expectError(tool.Name, args{"colour": "red"}, `"colour" is not an argument`)
		c.expectError(tool.Name, []any{1}, "must be an object")
		for name, p := range tool.schema.Properties {
			for _, value := range wrong[p["type"]] {
				if text := c.expectError(tool.Name, tool.argumentsWith(name, value)); !strings.Contains(text, name) && !strings.Contains(text, "not found") {
					t.Errorf("%s %s=%q: %s", tool.Name, name, value, text)
				}
			}
		}
	}
	c.expectError("update_issue", args{"status": "finished"}, "in_review")
	c.expectError("create_issue", nil, "title")
	testenv.Equal(t, "audit entries", s.lastEvent(s.Company.ID), before)
}

func TestTheEndpointIsAuthorizedLikeAnyRoute(t *testing.T) {
	t.Parallel()
	s := startServer(t, papercliptest.New(t, nil), &api.Options{AgentRate: 1, AgentBurst: 6})
	ada, is, token := s.startRun()
	whoami := message("whoami", nil)
	w := s.post(token, whoami)
	testenv.Equal(t, "reply", fmt.Sprint(w.Code, w.Header()["Content-Type"], w.Header()["Mcp-Session-Id"]), "200 [application/json] []")
	testenv.Equal(t, "another origin", s.post(token, whoami, "Origin", "https://elsewhere.example").Code, 403)
	testenv.Equal(t, "a large body", s.post(token, message("add_comment", args{"body": strings.Repeat("x", api.MaxBody)})).Code, 413)
	for _, body := range []string{"{", "\n[" + whoami + "]", strings.Repeat(" ", 300) + "[" + whoami + "]"} {
		testenv.Equal(t, "not one message", s.post(token, body).Code, 400)
	}
	testenv.AssertContains(t, s.post(s.keyOf(ada), whoami, "X-Paperclip-Run-Id", is.LiveRunID.String()).Body, "wokenFor")
	testenv.AssertContains(t, s.post(token, message("nothing", nil)).Body, "unknown tool")
	testenv.Equal(t, "over the rate", s.post(token, whoami).Code, 429)
	testenv.Equal(t, "another host", startServer(t, s.Kit, &api.Options{Hosts: []string{"work.example"}}).post(token, whoami).Code, 403)

	testenv.Must(s.Runs.Cancel(s.Ctx, is.LiveRunID))(t)
	s.Settle()
	for _, dead := range []string{token, "nonsense", ""} {
		w := s.post(dead, message("update_issue", args{"issue": is.Identifier, "status": "done"}))
		testenv.Equal(t, "a dead credential", fmt.Sprint(w.Code, w.Header().Values("WWW-Authenticate")), "401 []")
	}
	testenv.Equal(t, "closed", s.Issue(is.ID).Status.Closed(), false)
}

func TestACheckIsExplainedAndAFailureIsNot(t *testing.T) {
	t.Parallel()
	var log bytes.Buffer
	kit := papercliptest.New(t, &paperclip.Config{CheckCompletion: func(context.Context, issue.Issue) error { return errors.New("two tests fail") }})
	s := startServer(t, kit, &api.Options{Logger: slog.New(slog.NewTextHandler(&log, nil))})
	_, _, token := s.startRun()
	s.connect(token).expectError("update_issue", args{"status": "done"}, "two tests fail", "Fix the work")

	broken := *kit.Engine
	broken.Issues = nil
	s.handler = api.Handler(&broken, &api.Options{Logger: slog.New(slog.NewTextHandler(&log, nil))})
	reply := s.post(token, message("get_issue", nil)).Body.String()
	testenv.AssertContains(t, reply, "Paperclip failed", `"isError":true`)
	testenv.AssertJSONOmits(t, "the reply", reply, "nil pointer", ".go")
	testenv.AssertContains(t, &log, "nil pointer")
}

func BenchmarkHandler(b *testing.B) {
	kit := papercliptest.New(b, nil)
	for b.Loop() {
		mcp.Handler(kit.Engine, nil)
	}
}

func BenchmarkCall(b *testing.B) {
	s := startServer(b, papercliptest.New(b, nil), &api.Options{AgentRate: -1})
	_, is, token := s.startRun()
	for _, size := range []int{0, 1000} {
		for i := range size {
			s.Create(issue.Draft{Title: "Child", ParentID: is.ID})
			testenv.Must(s.Issues.Comment(core.WithActor(s.Ctx, core.Agent(is.CompanyID, is.AssigneeID, is.LiveRunID)), is.ID, issue.CommentDraft{Body: "Note"}))(b)
			s.Hire(fmt.Sprint("Agent ", i), nil)
		}
		for _, name := range []string{"whoami", "get_issue", "list_issues", "update_issue"} {
			b.Run(fmt.Sprint(name, "/", size), func(b *testing.B) {
				b.ReportAllocs()
				for body := message(name, requiredArguments[name]); b.Loop(); {
					if w := s.post(token, body); w.Code != 200 || strings.Contains(w.Body.String(), "isError") {
						b.Fatal(w.Body)
					}
				}
			})
		}
	}
}
