package adapter_test

import (
	"context"
	"encoding/json"
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/core"
)

const secretRef = `{"type":"secret_ref","secretId":"0198c6f0-0000-7000-8000-000000000001","version":2}`

// infoOnlyAdapter is an adapter that is never run.
type infoOnlyAdapter struct {
	adapter.Adapter
	typ, schema string
}

func (d infoOnlyAdapter) Info() adapter.Info {
	return adapter.Info{Type: d.typ, Schema: json.RawMessage(d.schema)}
}

func newSet(t *testing.T) *adapter.Set {
	set, err := adapter.NewSet([]adapter.Adapter{
		infoOnlyAdapter{typ: "hook", schema: `{"type":"object","additionalProperties":false,"required":["url"],"properties":{
			"url":{"type":"string"}, "token":{"type":"string","writeOnly":true},
			"headers":{"type":"object","additionalProperties":{"type":"string"},"writeOnly":true}}}`},
		adapter.Func("any", func(_ context.Context, req *adapter.Request) (adapter.Result, error) {
			return adapter.Result{Summary: req.Prompt}, nil
		}),
	})
	if err != nil {
		t.Fatal(err)
	}
	return set
}

func assertJSON(t *testing.T, got json.RawMessage, want string) {
	t.Helper()
	var a, b any
	if err := errors.Join(json.Unmarshal(got, &a), json.Unmarshal([]byte(want), &b)); err != nil || !reflect.DeepEqual(a, b) {
		t.Errorf("got  %s\nwant %s (%v)", got, want, err)
	}
}

func TestSetFindsAdapters(t *testing.T) {
	set := newSet(t)
	if got := set.Types(); !slices.Equal(got, []string{"any", "hook"}) {
		t.Errorf("types = %q", got)
	}
	a, _, err := set.Get("any")
	if err != nil {
		t.Fatal(err)
	}
	if result, _ := a.Execute(t.Context(), &adapter.Request{Prompt: "hi"}); result.Summary != "hi" {
		t.Errorf("got %+v", result)
	}
	if _, _, err := set.Get("other"); !errors.Is(err, core.ErrRule) || !strings.Contains(err.Error(), "any, hook") {
		t.Errorf("got %v", err)
	}
}

func TestNewSetRejectsBadAdapters(t *testing.T) {
	for want, adapters := range map[string][]adapter.Adapter{
		"nil":           {nil},
		"empty":         {infoOnlyAdapter{schema: `{}`}},
		"repeated":      {infoOnlyAdapter{typ: "a", schema: `{}`}, infoOnlyAdapter{typ: "a", schema: `{}`}},
		"schema of":     {infoOnlyAdapter{typ: "a", schema: `{"type":7}`}},
		"may not refer": {infoOnlyAdapter{typ: "a", schema: `{"$ref":"file:///no/such/schema.json"}`}},
	} {
		if _, err := adapter.NewSet(adapters); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestValidate(t *testing.T) {
	set := newSet(t)
	for _, config := range []string{``, `null`, `{"x":1,"timeoutSec":0.5,"env":{"A":"a","B":{"type":"plain","value":""},"C":` + secretRef + `}}`} {
		if err := set.Validate("any", json.RawMessage(config)); err != nil {
			t.Errorf("%s: %v", config, err)
		}
	}
	for config, want := range map[string]string{
		`[]`:                            "must be a JSON object",
		`{}`:                            "url",
		`{"url":7}`:                     "adapterConfig.url",
		`{"url":"u","ulr":"u"}`:         "ulr",
		`{"url":"u","headers":{"A":1}}`: "adapterConfig.headers.A",
		`{"timeoutSec":"1"}`:            "adapterConfig.timeoutSec cannot be a JSON string",
		`{"graceSec":601}`:              "adapterConfig.graceSec must be at most 600",
		`{"env":{"A":1}}`:               "adapterConfig.env must be a string",
		`{"env":{"A=B":""}}`:            "not a variable name",
		`{"env":{"A":"\u0000"}}`:        "adapterConfig.env.A",
		`{"env":{"paperclip_x":""}}`:    "set by the engine",
		`{"env":{"A":` + strings.Replace(secretRef, ":2", ":0", 1) + `}}`:    "version",
		`{"env":{"A":"` + strings.Repeat("x", adapter.MaxEnvValue+1) + `"}}`: "64 KiB",
	} {
		if err := set.Validate("hook", json.RawMessage(config)); !errors.Is(err, core.ErrInvalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("%.50s: got %v, want %q", config, err, want)
		}
	}
}

func TestSplitAndDecode(t *testing.T) {
	common, own, err := adapter.Split(json.RawMessage(`{"url":"u","graceSec":2,"env":{"A":"a"}}`))
	if err != nil || common.GraceSec != 2 || common.Env["A"].Value != "a" {
		t.Errorf("got %+v, %v", common, err)
	}
	assertJSON(t, own, `{"url":"u"}`)
	if cfg, err := adapter.Decode[struct{ URL string }](own); err != nil || cfg.URL != "u" {
		t.Errorf("got %+v, %v", cfg, err)
	}
	_, err = adapter.Decode[struct{ URL int }](own)
	if f, ok := errors.AsType[*adapter.Failure](err); !ok || f.Kind != adapter.Launch {
		t.Errorf("got %v", err)
	}
}

const stored = `{"url":"u","token":"t","headers":{"A":"a","B":"b"},"graceSec":2,"env":{"P":"p","S":` + secretRef + `}}`

func TestRedact(t *testing.T) {
	hidden := strings.NewReplacer("?", `"`+adapter.Redacted+`"`).Replace
	rest := `"token":?,"headers":{"A":?,"B":?},"graceSec":2,"env":{"P":{"type":"plain","value":?},"S":` + secretRef + `}}`
	assertJSON(t, newSet(t).Redact("hook", json.RawMessage(stored)), hidden(`{"url":"u",`+rest))
	assertJSON(t, newSet(t).Redact("removed", json.RawMessage(stored)), hidden(`{"url":?,`+rest))
	assertJSON(t, newSet(t).Redact("hook", json.RawMessage(`"broken"`)), `{}`)
}

func TestMerge(t *testing.T) {
	for _, tt := range []struct {
		name, edit string
		replace    bool
		want       string
	}{
		{"nothing", `{}`, false, stored},
		{"one nested key", `{"headers":{"B":"c"}}`, false, strings.Replace(stored, `"b"`, `"c"`, 1)},
		{"null removes", `{"token":null,"headers":null,"graceSec":null,"env":{"S":null}}`, false, `{"url":"u","env":{"P":"p"}}`},
		{"a reference is replaced whole", `{"env":{"S":{"type":"plain","value":"s"}}}`, false, strings.Replace(stored, secretRef, `{"type":"plain","value":"s"}`, 1)},
		{"replace drops the rest", `{"headers":{"A":"***REDACTED***"}}`, true, `{"headers":{"A":"a"}}`},
		{"a masked copy saved back", string(newSet(t).Redact("hook", json.RawMessage(stored))), true, stored},
	} {
		t.Run(tt.name, func(t *testing.T) {
			got, err := adapter.Merge(json.RawMessage(stored), json.RawMessage(tt.edit), tt.replace)
			if err != nil {
				t.Fatal(err)
			}
			assertJSON(t, got, tt.want)
		})
	}
	for edit, want := range map[string]string{`7`: "JSON object", `{"env":{"NEW":"***REDACTED***"}}`: "adapterConfig.env.NEW"} {
		if _, err := adapter.Merge(json.RawMessage(stored), json.RawMessage(edit), false); !errors.Is(err, core.ErrInvalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", edit, err)
		}
	}
}
