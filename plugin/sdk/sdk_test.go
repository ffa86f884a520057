package sdk_test

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/plugin/sdk"
)

func TestImportsNoEngineOrDatabase(t *testing.T) {
	out, err := exec.CommandContext(t.Context(), "go", "list", "-deps", ".").Output()
	if err != nil {
		t.Fatal(err)
	}
	heavy := regexp.MustCompile(`^database/sql$|uptrace|modernc|sqlite|opentelemetry|paperclip/paperclip`)
	light := regexp.MustCompile(`paperclip/paperclip/(core|adapter|plugin/sdk|internal/(text|schema|tagalias))$`)
	for path := range strings.FieldsSeq(string(out)) {
		if heavy.MatchString(path) && !light.MatchString(path) {
			t.Errorf("plugin/sdk imports %s", path)
		}
	}
}

func TestManifestFollowsFromTheParts(t *testing.T) {
	p := sdk.New(sdk.Manifest{ID: "p", Version: "1", Capabilities: []sdk.Capability{sdk.ReadIssues, sdk.RegisterTools}})
	sdk.AddTool(p, "find", "Finds.", func(context.Context, *sdk.Host, struct {
		Agent core.AgentID `json:"agent" jsonschema:"Whose."`
		Most  int          `json:"most,omitzero"`
	}) (string, error) {
		return "", nil
	})
	p.OnEvent("issue.*", nil)
	p.OnEvent("issue.*", nil)
	m := p.Manifest()
	if !slices.Equal(m.Capabilities, []sdk.Capability{sdk.RegisterTools, sdk.SubscribeEvents, sdk.ReadIssues}) || len(m.Events) != 1 {
		t.Errorf("manifest = %+v", m)
	}
	const want = `{"type":"object","properties":{"agent":{"type":"string","description":"Whose.","format":"uuid"},"most":{"type":"integer"}},"required":["agent"],"additionalProperties":false}`
	if got := string(m.Tools[0].Schema); got != want {
		t.Errorf("schema = %s", got)
	}
}

func TestAnswersOnTheWire(t *testing.T) {
	p := sdk.New(sdk.Manifest{ID: "p", Version: "1"})
	for name, out := range map[string]any{
		"text": "hi", "data": []int{1}, "own": sdk.ToolResult{Content: "c", Data: json.RawMessage("2")}, "huge": strings.Repeat("x", sdk.MaxMessage),
	} {
		sdk.AddTool(p, name, name, func(context.Context, *sdk.Host, struct{}) (any, error) { return out, nil })
	}
	p.OnEvent("issue.*", func(_ context.Context, _ *sdk.Host, e core.Event) error { return errors.New(e.Action) })
	in, input := io.Pipe()
	output, out := io.Pipe()
	served := make(chan error)
	go func() { served <- p.Serve(t.Context(), in, out) }()
	lines := bufio.NewScanner(output)
	for id, c := range [][3]string{
		{"executeTool", `{"name":"text","parameters":{}}`, `"code":-32600`},
		{"initialize", `{"config":{}}`, `"result":null`},
		{"executeTool", `{"name":"text","parameters":{}}`, `"result":{"content":"hi"}`},
		{"executeTool", `{"name":"data","parameters":{}}`, `"result":{"content":"[1]","data":[1]}`},
		{"executeTool", `{"name":"own","parameters":{}}`, `"result":{"content":"c","data":2}`},
		{"executeTool", `{"name":"huge","parameters":{}}`, `over the limit`},
		{"executeTool", `{"name":"absent"}`, `no handler`},
		{"executeAdapter", `{"adapter":"absent"}`, `no handler`},
		{"executeTool", `{"name":7}`, `"code":-32602`},
		{"onEvent", `{"action":"issue.created"}`, `"code":-32002,"message":"issue.created"`},
		{"onEvent", `{"action":"goal.created"}`, `"result":null`},
		{"absent", `{}`, `"code":-32601`},
	} {
		if _, err := fmt.Fprintf(input, `{"jsonrpc":"2.0","id":%d,"method":%q,"params":%s}`+"\n", id, c[0], c[1]); err != nil {
			t.Fatal(err)
		}
		if !lines.Scan() || !strings.Contains(lines.Text(), c[2]) {
			t.Errorf("%s %s = %.300s, want %s", c[0], c[1], lines.Text(), c[2])
		}
	}
	if err := errors.Join(input.Close(), <-served); err != nil {
		t.Fatal(err)
	}
}
