package report

import (
	"errors"
	"fmt"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/core"
)

// UsageFields are the members that a usage report shares with a cost event.
type UsageFields struct {
	Provider       Value `json:"provider"`
	Model          Value `json:"model"`
	Billing        Value `json:"billingType"`
	Input          Value `json:"inputTokens"`
	CacheRead      Value `json:"cachedInputTokens"`
	CacheWrite     Value `json:"cacheWriteTokens"`
	LongCacheWrite Value `json:"longCacheWriteTokens"`
	Output         Value `json:"outputTokens"`
}

// Parse returns the usage without a cost, and an error for each member that it ignored.
func (f UsageFields) Parse() (usage adapter.Usage, ignored []error) {
	parseCount := func(name string, v Value) int64 {
		count, err := v.parseCount(name)
		if err != nil {
			ignored = append(ignored, err)
		}
		return count
	}
	usage = adapter.Usage{
		Provider: f.Provider.Text(), Model: f.Model.Text(), Billing: core.Billing(f.Billing.Text()),
		Tokens: core.Tokens{
			Input: parseCount("inputTokens", f.Input), CacheRead: parseCount("cachedInputTokens", f.CacheRead),
			CacheWrite: parseCount("cacheWriteTokens", f.CacheWrite), Output: parseCount("outputTokens", f.Output),
		},
		LongCacheWrite: parseCount("longCacheWriteTokens", f.LongCacheWrite),
	}
	if usage.Billing != "" && usage.Billing != usage.Billing.Normalize() {
		usage.Billing = core.BillingUnknown
		ignored = append(ignored, fmt.Errorf("billingType %.40s is not a known type, so the usage is charged", f.Billing))
	}
	return usage, ignored
}

type usageReport struct {
	UsageFields
	Type    Value `json:"type"`
	CostUSD Value `json:"costUsd"`
	Span    Value `json:"span"`
}

var spans = map[string]adapter.Span{"": adapter.Call, "call": adapter.Call, "run": adapter.RunTotal, "conversation": adapter.ConversationTotal}

func (r *Reader) readUsage(data []byte) error {
	usage, err := r.parseUsage(data)
	if err == nil {
		r.To.Usage(usage)
	}
	return err
}

// parseUsage fails only if the report has neither a valid cost nor a valid token count.
func (r *Reader) parseUsage(data []byte) (adapter.Usage, error) {
	var in usageReport
	if err := r.decode(data, &in); err != nil {
		return adapter.Usage{}, err
	}
	usage, ignored := in.Parse()
	dollars, err := in.CostUSD.ParseNumber("costUsd")
	if err != nil {
		ignored = append(ignored, err)
	} else if in.CostUSD != "" {
		usage.Cost = new(core.Dollars(dollars))
	}
	span, known := spans[in.Span.Text()]
	if !known {
		ignored = append(ignored, fmt.Errorf("span must be call, run or conversation, so %.40s counts as call", in.Span))
	}
	usage.Span = span
	for _, err := range ignored {
		logIgnored(r.To, err)
	}
	if usage.Tokens.Total() == 0 && usage.Cost == nil {
		return usage, errors.New("it needs costUsd, inputTokens, cachedInputTokens, cacheWriteTokens or outputTokens")
	}
	return usage, nil
}
