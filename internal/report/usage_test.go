package report_test

import (
	"strings"
	"testing"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/report"
)

type recorder struct {
	adapter.Reporter
	log    strings.Builder
	usages []adapter.Usage
}

func (r *recorder) Log(_ adapter.Stream, p []byte) { r.log.Write(p) }
func (r *recorder) Usage(u adapter.Usage)          { r.usages = append(r.usages, u) }

func TestValidCostIsNeverDropped(t *testing.T) {
	readers := map[string]func(*recorder, string){
		"line": func(rec *recorder, members string) {
			(&report.Reader{To: rec}).Line([]byte(`{` + members + `,"type":"usage"}`))
		},
		"reply": func(rec *recorder, members string) {
			rec.usages = (&report.Reader{To: rec}).Reply([]byte(`{"usage":[{` + members + `}]}`)).Usage
		},
	}
	for _, tc := range []struct {
		members     string
		inputTokens int64
		remark      string
	}{
		{`"costUsd":0.1,"inputTokens":1000.0`, 1000, ""},
		{`"costUsd":1e-1,"inputTokens":1e3`, 1000, ""},
		{`"costUsd":"0.10","inputTokens":" 1000"`, 1000, ""},
		{`"costUsd":0.1,"inputTokens":999.6`, 1000, ""},
		{`"costUsd":0.1,"inputTokens":1e30`, core.MaxTokens, ""},
		{`"costUsd":0.1,"inputTokens":null,"model":null,"billingType":null,"span":null`, 0, ""},
		{`"costUsd":0.1,"model":5,"provider":"` + strings.Repeat("p", 5000) + `"`, 0, ""},
		{`"costUsd":0.1,"inputTokens":7,"outputTokens":-1`, 7, "outputTokens"},
		{`"costUsd":0.1,"inputTokens":{"text":7}`, 0, "inputTokens"},
		{`"costUsd":0.1,"inputTokens":"many"`, 0, "inputTokens"},
		{`"costUsd":0.1,"billingType":"prepaid"`, 0, "prepaid"},
		{`"costUsd":0.1,"billingType":true`, 0, "billingType"},
		{`"costUsd":0.1,"span":"total"`, 0, "span"},
		{`"inputTokens":NaN,"costUsd":0.1`, 0, "NaN"},
		{`"inputTokens":,"model":"a:b, c","costUsd":.1`, 0, "not valid JSON"},
	} {
		for name, read := range readers {
			rec := &recorder{}
			read(rec, tc.members)
			if len(rec.usages) != 1 {
				t.Errorf("%s %.70s: usages = %+v, log = %q", name, tc.members, rec.usages, &rec.log)
				continue
			}
			u, log := rec.usages[0], rec.log.String()
			if u.Cost == nil || *u.Cost != 10*core.Cent || u.Tokens != (core.Tokens{Input: tc.inputTokens}) || u.Span != adapter.Call || u.Billing.Normalize() != core.BillingUnknown {
				t.Errorf("%s %.70s: usage = %+v", name, tc.members, u)
			}
			if !strings.Contains(log, tc.remark) || tc.remark == "" && log != "" {
				t.Errorf("%s %.70s: log = %q, expected %q", name, tc.members, log, tc.remark)
			}
		}
	}
}

func TestTokensAreKeptBesideAMalformedCostOrATruncatedMember(t *testing.T) {
	for _, rest := range []string{`"costUsd":"free"}`, `"costUsd":-1}`, `"costUsd":Infinity}`, `"cos`, `}`} {
		rec := &recorder{}
		(&report.Reader{To: rec}).Line([]byte(`{"type":"usage","inputTokens":7,` + rest))
		if len(rec.usages) != 1 || rec.usages[0] != (adapter.Usage{Tokens: core.Tokens{Input: 7}}) || rec.log.Len() == 0 {
			t.Errorf("%s: usages = %+v, log = %q", rest, rec.usages, &rec.log)
		}
	}
}
