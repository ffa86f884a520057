package mockmodel

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func post(h http.Handler, path, body string) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	h.ServeHTTP(w, httptest.NewRequest(http.MethodPost, path, strings.NewReader(body)))
	return w
}

func TestScriptPlaysOnEveryAPI(t *testing.T) {
	script := Script{Steps: []Step{{Status: 429}, {Shell: "true", Repeat: 2}, {Text: "finished"}}}
	tests := []struct{ name, path, body, call, usage string }{
		{"anthropic", "/v1/messages", `{"stream":true,"tools":[{"name":"Bash"}]}`, `"name":"Bash"`, `"input_tokens":1000`},
		{"responses", "/v1/responses", `{"stream":true,"tools":[{"name":"exec_command"}]}`, `"function_call"`, `"input_tokens":1430`},
		{"code mode", "/v1/responses", `{"stream":true,"input":[{"type":"additional_tools","tools":[{"type":"custom","name":"exec"}]}]}`, `"custom_tool_call"`, `"input_tokens":1430`},
		{"chat", "/v1/chat/completions", `{"stream":true,"tools":[{"function":{"name":"bash"}}]}`, `"name":"bash"`, `"prompt_tokens":1430`},
		{"gemini", "/v1beta/models/m:streamGenerateContent", `{"tools":[{"functionDeclarations":[{"name":"run_shell_command"}]}]}`, `"functionCall"`, `"promptTokenCount":1430`},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			s := NewServer(script)
			if w := post(s, tt.path, `{}`); w.Code != http.StatusOK {
				t.Fatalf("side call: status %d", w.Code)
			}
			if w := post(s, tt.path, tt.body); w.Code != http.StatusTooManyRequests {
				t.Fatalf("first step: status %d, want 429", w.Code)
			}
			for i, want := range []string{tt.call, tt.call, "finished", "finished"} {
				got := post(s, tt.path, tt.body).Body.String()
				if !strings.Contains(got, want) || !strings.Contains(got, tt.usage) {
					t.Errorf("call %d: want %s and %s in\n%s", i, want, tt.usage, got)
				}
			}
		})
	}
}

func TestParseScriptRejectsBadInput(t *testing.T) {
	for _, in := range []string{
		`{}`,
		`{"steps":[{"txet":"typo"}]}`,
		`{"steps":[{"status":200}]}`,
		`{"steps":[{"shell":"true","tool":"ping"}]}`,
	} {
		if _, err := ParseScript(strings.NewReader(in)); err == nil {
			t.Errorf("ParseScript(%s) succeeded", in)
		}
	}
}
