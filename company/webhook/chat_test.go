package webhook_test

import (
	"strings"
	"testing"
	"time"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/budget"
	"github.com/paperclip/paperclip/company/approval"
	"github.com/paperclip/paperclip/company/webhook"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/kernel"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	"github.com/paperclip/paperclip/papercliptest"
)

// takeChatLine returns what has reached the channel since the last call.
func (r *webhookFixture) takeChatLine() string {
	return strings.Join(testenv.Map(r.takeRequests(), func(req request) string {
		m := decode[struct{ Text, Content string }](r.t, req)
		return m.Text + m.Content
	}), "\n")
}

func (r *webhookFixture) requestApproval(title string) approval.Approval {
	_, ctx := testenv.Poller(r.Kit, agent.Draft{Name: "CFO"})
	d := approval.Draft{CompanyID: r.Company.ID, Type: approval.General, Payload: adapter.JSON(kernel.Attrs{"title": title})}
	return testenv.Must(r.Approvals.Request(ctx, d))(r.t)
}

func TestWhatNeedsAPersonReachesAChannel(t *testing.T) {
	for _, format := range []webhook.Format{webhook.Slack, webhook.Discord} {
		t.Run(string(format), func(t *testing.T) {
			r := newWebhookFixture(t, "memory")
			r.createWebhook(format)
			asked := r.requestApproval("Buy a server")
			testenv.Equal(t, "approval", r.takeChatLine(), "`Acme`: Approval needed for a request from `CFO`: `Buy a server`. See `paperclip approval get "+asked.ID.String()+"`.")

			testenv.Must(r.Budgets.SetPolicy(r.Ctx, budget.PolicyDraft{CompanyID: r.Company.ID, Scope: "company", Amount: 1000}))(t)
			r.Assign(r.Hire("CTO", papercliptest.Steps(papercliptest.Spend(850*core.Cent), papercliptest.Finish("Done."))), "Ship it")
			testenv.Equal(t, "budget", r.takeChatLine(), "`Acme`: Budget warning: the company `Acme` has used $8.50 of $10.00.")

			r.Assign(r.Hire("Idler", nil), "Think")
			r.Advance(6 * time.Hour)
			testenv.AssertContains(t, r.takeChatLine(), "`Acme`: `ACM-2 Think` was escalated to the board: too many reruns.")

			r.Advance(18 * time.Hour)
			testenv.Equal(t, "digest", r.takeChatLine(), "`Acme`: Daily digest: 1 finished, 1 stuck, 1 to approve, 0 to answer, 1 waiting on you, $8.50 spent.\nStuck: `ACM-2 Think`")
		})
	}
}

func TestAnAgentsTextStaysTextInAChannel(t *testing.T) {
	r := newWebhookFixture(t, "memory")
	r.createWebhook(webhook.Discord)
	r.requestApproval("` @channel <!here>\n# *Pay* [now](https://a.b.example/x)\u202e " + strings.Repeat("long ", 1000))
	req := r.takeRequests()[0]
	testenv.AssertContains(t, string(req.body), `"allowed_mentions":{"parse":[]}`)
	line := decode[struct{ Content string }](t, req).Content
	testenv.AssertContains(t, line, ": `' ＠channel ‹!here› # *Pay* [now](https꞉//a․b․example/x) long ", "…`. See")
	testenv.Equal(t, "within Discord's limit", len(line) < 2000, true)
}
