package openclaw

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/internal/report"
)

// outcome is the last response to a run's request.
type outcome struct {
	gatewayErr *gatewayError
	// hasUsage means that the result has the run's usage.
	hasUsage bool
	Status   string `json:"status"`
	Summary  string `json:"summary"`
	Result   struct {
		Payloads []struct {
			Text   string `json:"text"`
			Failed bool   `json:"isError"`
		} `json:"payloads"`
		Meta struct {
			Aborted bool `json:"aborted"`
			Error   struct {
				Kind, Message string
			} `json:"error"`
			Agent struct {
				modelUsage
				SessionID string `json:"sessionId"`
			} `json:"agentMeta"`
		} `json:"meta"`
	} `json:"result"`
}

// failureKinds classifies the gateway's reasons why a model call failed.
var failureKinds = map[string]adapter.FailureKind{
	"auth": adapter.Login, "auth_permanent": adapter.Login, "billing": adapter.Login,
	"rate_limit": adapter.Quota, "model_not_found": adapter.Launch, "retry_limit": adapter.TurnLimit,
	"context_overflow": adapter.LostConversation, "compaction_failure": adapter.LostConversation, "session_expired": adapter.LostConversation,
}

var retryAfter = regexp.MustCompile(`(?i)(?:retry-after:|try again in) (\d+(?:\.\d+)?) ?s`)

// classifyResult returns the run's summary or its failure.
func (t *turn) classifyResult() (string, error) {
	o := cmp.Or(t.outcome, &outcome{})
	if o.gatewayErr != nil && !t.accepted {
		return "", o.gatewayErr.classify("the run")
	}
	var summary, errorText string
	for _, p := range o.Result.Payloads {
		if p.Failed {
			errorText = p.Text
		} else if p.Text != "" {
			summary = p.Text
		}
	}
	meta := o.Result.Meta
	// An error payload that accompanies a text payload is a tool's error.
	if o.gatewayErr == nil && o.Status == "ok" && !meta.Aborted && meta.Error.Kind == "" && (summary != "" || t.reason == "") {
		return summary, nil
	}
	if o.gatewayErr != nil {
		errorText = o.gatewayErr.Message
	}
	f := adapter.Fail(cmp.Or(failureKinds[t.reason], failureKinds[meta.Error.Kind], adapter.Passing),
		"the gateway's run failed: %s", cmp.Or(t.errorMessage, meta.Error.Message, errorText, t.reason, o.Summary, o.Status, "it gave no outcome"))
	if m := retryAfter.FindStringSubmatch(t.errorMessage); m != nil {
		seconds, _ := strconv.ParseFloat(m[1], 64)
		f.RetryAfter = report.Seconds(seconds)
	}
	return "", f
}

// classify converts the rejection of a request to a failure.
func (e *gatewayError) classify(what string) *adapter.Failure {
	f := adapter.Fail(adapter.Passing, "the gateway refused %s: %s", what, e.Message)
	switch detail := e.Details.Code; {
	case detail == "PAIRING_REQUIRED", e.Code == "NOT_PAIRED":
		f.Kind = adapter.Login
		f.Message += ". On its host, run `openclaw devices approve " + cmp.Or(e.Details.RequestID, "--latest") + "`"
	case detail == "AUTH_RATE_LIMITED":
	case strings.HasPrefix(detail, "AUTH_"), strings.HasPrefix(detail, "DEVICE_"):
		f.Kind = adapter.Login
		f.Message += ". Check adapterConfig.authToken, or " + tokenVariable + " in adapterConfig.env"
	case detail == "PROTOCOL_MISMATCH":
		f.Kind = adapter.Launch
		f.Message += ". The engine speaks version " + strconv.Itoa(protocolVersion)
	case e.Code == "INVALID_REQUEST", e.Code == "FORBIDDEN":
		f.Kind = adapter.Launch
	}
	return f
}
