package board

import (
	"cmp"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/company/pack"
	"github.com/paperclip/paperclip/company/secret"
	"github.com/paperclip/paperclip/core"
)

// agentForm holds the data shared by the forms that hire and configure an agent.
type agentForm struct {
	runtimeForm
	Secrets   []option
	Variables map[string]adapter.EnvValue
	Revisions list[revision]
}

// Roles are the options for an agent's role.
func (agentForm) Roles() []option {
	return slices.Concat(enumOptions("general", "engineer", "designer", "researcher", "security"), []option{
		{"pm", "Product manager"}, {"qa", "QA"}, {"devops", "DevOps"}, {"ceo", "CEO"}, {"cto", "CTO"}, {"cmo", "CMO"}, {"cfo", "CFO"},
	})
}

// SecretName returns the name of a secret, if the person may know it.
func (f agentForm) SecretName(id core.SecretID) string {
	if i := slices.IndexFunc(f.Secrets, func(o option) bool { return o.Value == id.String() }); i >= 0 {
		return f.Secrets[i].Label
	}
	return ""
}

func (rc *requestContext) newAgentForm(a agent.Agent) (f agentForm, err error) {
	if f.runtimeForm, err = rc.runtimeForm(a.AdapterType, a.AdapterConfig); err != nil || rc.role == company.Viewer {
		return f, err
	}
	secrets, err := rc.Secrets.List(rc, secret.Query{CompanyID: rc.company.ID})
	f.Secrets = recordOptions(secrets, "None", func(s secret.Secret) string { return s.Name })
	return f, err
}

func showHire(rc *requestContext) (page, error) {
	f, err := rc.newAgentForm(agent.Agent{})
	for _, r := range f.Runtimes {
		if f.Chosen == "" || r.Value == pack.DefaultAdapter {
			f.Chosen = r.Value
		}
	}
	return page{Template: "hire", Title: "Hire an agent", Section: "agents", Data: f}, err
}

func hireAgent(rc *requestContext) (actionResult, error) {
	var h agent.Hire
	f, err := rc.runtimeForm("", nil)
	if err != nil {
		return actionResult{}, err
	}
	if err := rc.bindForm(&h); err != nil {
		return actionResult{}, err
	}
	if err := checkLimit(rc, "budgetMonthlyCents", core.Cent); err != nil {
		return actionResult{}, err
	}
	edits, err := f.edits(rc, h.AdapterType)
	if err != nil {
		return actionResult{}, err
	}
	if rc.formText("variable")+rc.formText("value")+rc.formText("secretId") != "" {
		if edits["env"], err = rc.parseVariableEdit(); err != nil {
			return actionResult{}, err
		}
	}
	h.CompanyID = rc.company.ID
	if h.AdapterConfig, err = adapter.Merge(nil, adapter.JSON(edits), true); err != nil {
		return actionResult{}, err
	}
	if rc.formText("anyway") == "" {
		obstacle, err := rc.Agents.Try(rc, agent.AdapterCheckRequest{CompanyID: h.CompanyID, AdapterType: h.AdapterType, AdapterConfig: h.AdapterConfig})
		if err != nil {
			return actionResult{}, f.mapFieldErrors(h.AdapterType, err)
		}
		if obstacle != "" {
			return actionResult{}, core.Errorf(core.ErrRule, "this runtime is not ready on the server: %s", obstacle)
		}
	}
	hired, err := rc.Agents.Hire(rc, h)
	return actionResult{To: "agents/" + hired.ID.String()}, f.mapFieldErrors(h.AdapterType, err)
}

// checkAgentConfig checks whether the server can run the agent with its saved configuration.
func checkAgentConfig(rc *requestContext, a agent.Agent) (actionResult, error) {
	var obstacle string
	err := rc.Agents.Check(rc, a.ID)
	if domainErr, ok := errors.AsType[*core.Error](err); ok && errors.Is(err, core.ErrRule) {
		obstacle, err = domainErr.Message, nil
	}
	return actionResult{Result: page{Template: "agent-tried", Title: a.Name, Section: "agents", Data: obstacle}}, err
}

type revision struct{ agent.Revision }

// Changes names what the revision changed.
func (r revision) Changes() string {
	names := make([]string, len(r.ChangedKeys))
	for i, key := range r.ChangedKeys {
		key = strings.Replace(key, "heartbeat.enabled", "timer", 1)
		names[i] = settingName(key[strings.LastIndex(key, ".")+1:])
	}
	return strings.Join(names, ", ")
}

func readConfiguration(rc *requestContext, a agent.Agent) (any, error) {
	f, err := rc.newAgentForm(a)
	if err != nil {
		return nil, err
	}
	common, _, _ := adapter.Split(a.AdapterConfig) // it was checked when it was stored
	f.Variables = common.Env
	f.Revisions, err = readPage(rc, "after", cardPageSize, func(p core.Page[agent.RevisionID]) (rows []revision, err error) {
		found, err := rc.Agents.Revisions(rc, agent.RevisionQuery{Page: p, AgentID: a.ID})
		for _, r := range found {
			rows = append(rows, revision{r})
		}
		return rows, err
	})
	return f, err
}

// editAgent applies the fields that the person changed, those of its runtime among them.
func editAgent(rc *requestContext, a agent.Agent) (actionResult, error) {
	var p agent.Patch
	f, err := rc.runtimeForm(a.AdapterType, a.AdapterConfig)
	if err != nil {
		return actionResult{}, err
	}
	if err := rc.bindEdits(&p); err != nil {
		return actionResult{}, err
	}
	if err := checkLimit(rc, "runtimeConfig.heartbeat.maxRunCostCents", core.Cent); err != nil {
		return actionResult{}, err
	}
	typ := *cmp.Or(p.AdapterType, &a.AdapterType)
	if cmp.Or(rc.formText("adapterType"), typ) != typ {
		return actionResult{}, core.Errorf(core.ErrConflict, "the agent's runtime has changed to %s since this page was shown; load it again", typ)
	}
	edits, err := f.edits(rc, typ)
	if err != nil {
		return actionResult{}, err
	}
	if len(edits) > 0 {
		p.AdapterConfig = adapter.JSON(edits)
	}
	h, stored := &p.Runtime.Heartbeat, a.Runtime.Heartbeat
	if h.Payload == nil && rc.isEdited("runtimeConfig.heartbeat.payload") {
		h.Payload = json.RawMessage(null)
	}
	if (h.Enabled != nil || h.IntervalSec != nil) && *cmp.Or(h.Enabled, &stored.Enabled) && *cmp.Or(h.IntervalSec, &stored.IntervalSec) == 0 {
		return actionResult{}, core.Invalid("runtimeConfig.heartbeat.intervalSec", "is required to wake it at an interval")
	}
	out, err := savedResultOf(rc.Agents.Update(rc, a.ID, p))
	return out, f.mapFieldErrors(typ, err)
}

// parseVariableEdit returns the edit of an environment that sets or removes the form's variable.
func (rc *requestContext) parseVariableEdit() (json.RawMessage, error) {
	id, err := formValue[core.SecretID](rc, "secretId")
	name, value := strings.TrimSpace(rc.formText("variable")), &adapter.EnvValue{Value: rc.formText("value"), Secret: id}
	switch {
	case name == "":
		return nil, core.Invalid("variable", "is required")
	case rc.formText("step") == "remove":
		value = nil
	case value.Value != "" && !id.IsZero():
		return nil, core.Invalid("value", "must be empty when a secret is chosen")
	}
	return adapter.JSON(map[string]*adapter.EnvValue{name: value}), err
}

func editVariable(rc *requestContext, a agent.Agent) (actionResult, error) {
	env, err := rc.parseVariableEdit()
	if err != nil {
		return actionResult{}, err
	}
	return savedResultOf(rc.Agents.Update(rc, a.ID, agent.Patch{AdapterConfig: adapter.JSON(object{"env": env})}))
}
