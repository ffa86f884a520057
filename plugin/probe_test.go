package plugin_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strconv"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/kernel"
	"github.com/paperclip/paperclip/plugin/sdk"
)

// probeFlag makes the test binary the probe's worker.
const probeFlag = "-probe-worker"

func init() {
	if slices.Contains(os.Args, probeFlag) {
		newProbe().Main()
	}
}

// probeTool adds a tool that declines with the kind of a domain error.
func probeTool[In any](p *sdk.Plugin, name string, use func(context.Context, *sdk.Host, In) (string, error)) {
	sdk.AddTool(p, name, "Probes "+name+".", func(ctx context.Context, h *sdk.Host, in In) (string, error) {
		content, err := use(ctx, h, in)
		if r, ok := sdk.RefusalOf(err); r.Code == "capability_denied" {
			err = errors.New("denied")
		} else if ok {
			err = errors.New(r.Kind)
		}
		return content, err
	})
}

// newProbe returns the plugin that testdata/probe.md specifies.
func newProbe() *sdk.Plugin {
	p := sdk.New(sdk.Manifest{ID: "probe", Version: "1.0.0", Capabilities: []sdk.Capability{
		sdk.ReadIssues, sdk.CreateIssues, sdk.CreateComments, sdk.ReadState, sdk.WriteState, sdk.ReadSecrets,
	}})
	addProbeTools(p)
	p.AddJob(sdk.JobSpec{Name: "tick", Cron: "0 * * * *"}, func(ctx context.Context, h *sdk.Host, f sdk.Firing) error {
		_, err := h.CreateIssue(ctx, sdk.IssueDraft{Title: "Tick", IdempotencyKey: f.ID})
		return err
	})
	p.OnEvent("goal.created", func(ctx context.Context, h *sdk.Host, e core.Event) error {
		_, err := h.CreateIssue(ctx, sdk.IssueDraft{Title: "Goal " + e.EntityID, IdempotencyKey: e.ID.String()})
		return err
	})
	p.AddWebhook(sdk.WebhookSpec{Name: "inbox"}, func(ctx context.Context, h *sdk.Host, d sdk.Delivery) (sdk.Reply, error) {
		if d.Headers["x-probe"] != "yes" {
			return sdk.Reply{Status: 401}, nil
		}
		is, err := h.CreateIssue(ctx, sdk.IssueDraft{Title: string(d.Body)})
		return sdk.Reply{Status: 201, Body: adapter.JSON(kernel.Attrs{"identifier": is.Identifier})}, err
	})
	p.AddAdapter(sdk.AdapterSpec{Name: "echo"}, probeRun)
	return p
}

func addProbeTools(p *sdk.Plugin) {
	type named struct {
		Name string `json:"name"`
	}
	type keyed struct {
		Key string `json:"key"`
	}
	config := sdk.AddConfig[struct {
		Greeting string `json:"greeting"`
	}](p)
	probeTool(p, "greet", func(_ context.Context, h *sdk.Host, in named) (string, error) {
		return config(h).Greeting + ", " + in.Name, nil
	})
	probeTool(p, "whoami", func(ctx context.Context, h *sdk.Host, _ struct{}) (string, error) {
		c := sdk.Caller(ctx)
		return fmt.Sprint(h.CompanyID, c.AgentID, c.RunID, c.IssueID), nil
	})
	probeTool(p, "file", func(ctx context.Context, h *sdk.Host, in struct {
		Title string `json:"title"`
		Key   string `json:"key"`
	}) (string, error) {
		is, err := h.CreateIssue(ctx, sdk.IssueDraft{Title: in.Title, IdempotencyKey: in.Key})
		if err == nil {
			_, err = h.CreateComment(ctx, sdk.CommentDraft{Issue: is.Identifier, Body: "Filed.", IdempotencyKey: in.Key})
		}
		return is.Identifier, err
	})
	probeTool(p, "read", func(ctx context.Context, h *sdk.Host, in struct {
		Issue string `json:"issue"`
	}) (string, error) {
		is, err := h.Issue(ctx, in.Issue)
		return is.Title, err
	})
	probeTool(p, "agents", func(ctx context.Context, h *sdk.Host, _ struct{}) (string, error) {
		agents, err := h.Agents(ctx, sdk.Page[core.AgentID]{})
		return strconv.Itoa(len(agents)), err
	})
	probeTool(p, "remember", func(ctx context.Context, h *sdk.Host, in struct {
		Key   string `json:"key"`
		Value string `json:"value"`
	}) (string, error) {
		if in.Value == "" {
			return "ok", h.DeleteState(ctx, sdk.StateKey{Key: in.Key})
		}
		return "ok", h.SetState(ctx, sdk.StateKey{Key: in.Key}, in.Value)
	})
	probeTool(p, "recall", func(ctx context.Context, h *sdk.Host, in keyed) (string, error) {
		value := "nothing"
		_, err := h.State(ctx, sdk.StateKey{Key: in.Key}, &value)
		return value, err
	})
	probeTool(p, "reveal", func(ctx context.Context, h *sdk.Host, in named) (string, error) {
		value, err := h.Secret(ctx, in.Name)
		if err == nil {
			h.Logf(slog.LevelInfo, "The secret is %s", value)
			_, err = h.CreateIssue(ctx, sdk.IssueDraft{Title: "The secret is " + value})
		}
		return fmt.Sprintf("%d %s", len(value), value), err
	})
	probeTool(p, "crash", func(context.Context, *sdk.Host, struct{}) (string, error) { panic("on purpose") })
}

func probeRun(ctx context.Context, h *sdk.Host, a *sdk.Attempt) (sdk.Outcome, error) {
	is := a.Wake.Issue
	a.Logf("Working on %s\n", is.Title)
	if err := a.Usage(sdk.Usage{Model: "probe", Input: 10, Output: 5, CostUSD: new(0.25)}); err != nil {
		return sdk.Outcome{}, err
	}
	switch is.Title {
	case "Hang":
		_, err := h.CreateComment(ctx, sdk.CommentDraft{Issue: is.Identifier, Body: "Hanging."})
		<-ctx.Done()
		return sdk.Outcome{}, err
	case "Fail":
		return sdk.Outcome{}, adapter.Fail(adapter.Login, "no login")
	}
	turns, _ := strconv.Atoi(string(a.Resume)) // zero for a first turn
	return sdk.Outcome{Summary: fmt.Sprint("Turn ", turns+1), Done: turns > 0}, a.Save(turns + 1)
}
