//go:build unix

package process_test

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/adapter/process"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/testutil/adaptertest"
)

// runWithOutput runs an agent whose output is the given text.
func runWithOutput(t *testing.T, output string) (adapter.Result, *adaptertest.Recorder, error) {
	req, rec := adaptertest.NewConfiguredRequest(t, process.New(), process.Config{Command: "cat"})
	req.Instructions, req.Prompt = "", output
	result, err := process.New().Execute(t.Context(), req)
	return result, rec, err
}

func newScriptRequest(t *testing.T, text string) (*adapter.Request, *adaptertest.Recorder) {
	return adaptertest.NewConfiguredRequest(t, process.New(), process.Config{Command: "sh", Args: []string{"-c", text}})
}

func TestInputReachesTheProgram(t *testing.T) {
	req, _ := newScriptRequest(t, `cat; echo " $PAPERCLIP_RESUME_STATE"`)
	req.Resume = json.RawMessage(`{"n":1}`)
	result, err := process.New().Execute(t.Context(), req)
	if want := "Be brief.\n\nDo the task. {\"n\":1}"; err != nil || result.Summary != want || *result.ExitCode != 0 {
		t.Errorf("got %+v, %v", result, err)
	}
}

const reports = `{"type":"usage","provider":"p","model":"m","billingType":"metered_api","inputTokens":1,"cachedInputTokens":2,"cacheWriteTokens":3,"outputTokens":4,"costUsd":0.004}
working
{"type":"progress","percent":50}
{"type":"usage","model":"m","inputTokens":9,"span":"conversation"}
{"name":"grep","input":{"for":"x"},"output":"none","failed":true,"durationMs":1.5,"type":"tool"}
{"type":"resume","state":{"thread":7}}
{"type":"resume","state":null}
{"type":"summary","text":"Fertig: größer."}
`

func TestReportsAsPeoplePrintThem(t *testing.T) {
	for name, output := range map[string]string{
		"plain":            reports,
		"CRLF":             strings.ReplaceAll(reports, "\n", "\r\n"),
		"byte order mark":  "\ufeff" + reports,
		"no final newline": strings.TrimSuffix(reports, "\n"),
		"spaced":           strings.NewReplacer("\n", " \n\n\t", `":`, `": `).Replace(reports),
	} {
		t.Run(name, func(t *testing.T) {
			result, rec, err := runWithOutput(t, output)
			if err != nil || result.Summary != "Fertig: größer." || rec.Text(adapter.System) != "" || rec.Text(adapter.Stdout) != output {
				t.Errorf("got %+v, %v, with remarks %q", result, err, rec.Text(adapter.System))
			}
			usages := []adapter.Usage{
				{Provider: "p", Model: "m", Billing: core.BillingMetered, Tokens: core.Tokens{Input: 1, CacheRead: 2, CacheWrite: 3, Output: 4}, Cost: new(core.Money(4000))},
				{Model: "m", Tokens: core.Tokens{Input: 9}, Span: adapter.ConversationTotal},
			}
			if !reflect.DeepEqual(rec.Usages, usages) {
				t.Errorf("usage = %+v", rec.Usages)
			}
			if len(rec.Tools) != 1 || rec.Tools[0].Output != "none" || !rec.Tools[0].Failed || rec.Tools[0].Duration != 1500*time.Microsecond {
				t.Errorf("tools = %+v", rec.Tools)
			}
			if len(rec.Saved) != 2 || string(adapter.JSON(rec.Saved[0])) != `{"thread":7}` || rec.Saved[1] != nil {
				t.Errorf("saved = %q", rec.Saved)
			}
		})
	}
}

func TestMalformedReportIsExplained(t *testing.T) {
	for line, want := range map[string]string{
		`{"type":"usage","inputTokens":-1}`:  "inputTokens must be a number of at least 0",
		`{"type":"usage","input_tokens":12}`: `"input_tokens"`,
		`{"type":"summary"}`:                 "text is required",
		`{"type":"resume"}`:                  "state is required",
		`{"type":"tool"}`:                    "name is required",
		`{"type":"resume","state":"` + strings.Repeat("x", 65536) + `"}`: "64 KiB",
	} {
		result, rec, err := runWithOutput(t, line)
		if remarks := rec.Text(adapter.System); err != nil || !strings.Contains(remarks, want) {
			t.Errorf("%.50s: got %v with remarks %q, want %q", line, err, remarks, want)
		}
		if result.Summary != "" || len(rec.Usages)+len(rec.Saved)+len(rec.Tools) > 0 {
			t.Errorf("%.50s had an effect", line)
		}
	}
}

func TestUnknownKeyDoesNotLoseTheCharge(t *testing.T) {
	_, rec, _ := runWithOutput(t, `{"type":"usage","costUsd":0.5,"requestId":"r"}`)
	if _, cost := rec.Total(); cost != 50*core.Cent || !strings.Contains(rec.Text(adapter.System), "requestId") {
		t.Errorf("charged %v with remarks %q", cost, rec.Text(adapter.System))
	}
}

func TestResultClassification(t *testing.T) {
	_, _, err := runWithOutput(t, `{"type":"error","kind":"provider_quota","message":"used up","retryAfterSec":60,"retryAt":"2030-01-01T00:00:00Z"}`)
	if f := adaptertest.AssertFailure(t, err, adapter.Quota, "used up"); f.RetryAfter != time.Minute || f.RetryAt.Year() != 2030 {
		t.Errorf("got %+v", f)
	}
	_, _, err = runWithOutput(t, `{"type":"error","kind":"oops","message":"broke"}`)
	adaptertest.AssertFailure(t, err, adapter.Passing, "broke")

	if _, _, err = runWithOutput(t, "error: 401 Unauthorized, rate limit reached"); err != nil {
		t.Errorf("prose decided the verdict: %v", err)
	}
	req, _ := newScriptRequest(t, `echo '{"type":"summary","text":"done"}'; exit 2`)
	_, err = process.New().Execute(t.Context(), req)
	adaptertest.AssertFailure(t, err, adapter.Passing, "status 2")
}

func TestFinalSummaryEndsAProgramThatStays(t *testing.T) {
	t.Parallel()
	req, _ := newScriptRequest(t, `echo '{"type":"summary","text":"done","final":true}'; exec sleep 600`)
	if result, err := process.New().Execute(t.Context(), req); err != nil || result.Summary != "done" {
		t.Errorf("got %+v, %v", result, err)
	}
}

func TestSummaryFromOutputIsBounded(t *testing.T) {
	for _, output := range []string{strings.Repeat("größer\n", 9000) + "end", strings.Repeat("€", 9000) + "end"} {
		result, _, _ := runWithOutput(t, output+"\n"+`{"type":"usage","costUsd":0}`)
		if s := result.Summary; len(s) > 4010 || len(s) < 3900 || !utf8.ValidString(s) || !strings.HasPrefix(s, "…") || !strings.HasSuffix(s, "end") {
			t.Errorf("summary of %d bytes: %.30q", len(s), s)
		}
	}
}

func TestConfiguration(t *testing.T) {
	for _, bad := range []string{`{}`, `{"command":""}`, `{"command":"sh","args":"-c"}`, `{"command":"sh","comand":"x"}`} {
		if adaptertest.Validate(process.New(), json.RawMessage(bad)) == nil {
			t.Errorf("%s was accepted", bad)
		}
	}
	checker := process.New().(adapter.Checker)
	if err := checker.Check(t.Context(), json.RawMessage(`{"command":"sh"}`)); err != nil {
		t.Error(err)
	}
	err := checker.Check(t.Context(), json.RawMessage(`{"command":"sh -c true"}`))
	adaptertest.AssertFailure(t, err, adapter.Launch, "arguments separately")
}
