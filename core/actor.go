package core

import "context"

// ActorKind says what sort of party acts.
type ActorKind string

// The kinds of actor.
const (
	KindUser   ActorKind = "user"
	KindAgent  ActorKind = "agent"
	KindPlugin ActorKind = "plugin"
	KindSystem ActorKind = "system"
)

// Actor is the party on whose behalf a call is made. The zero Actor is rejected everywhere.
type Actor struct {
	Kind ActorKind
	// User is the person, for KindUser.
	User UserID
	// Operator lets a person create companies and act as an owner of each.
	Operator bool
	// Company confines the actor to one company. An agent or a plugin always has it.
	Company CompanyID
	// Agent is the agent, for KindAgent.
	Agent AgentID
	// Run is the run that the agent acts in, if any. The actor is rejected once that run has ended.
	Run RunID
	// Plugin is the id of the plugin, for KindPlugin.
	Plugin string
}

// Operator returns a person who may do everything in every company.
func Operator(id UserID) Actor { return Actor{Kind: KindUser, User: id, Operator: true} }

// User returns a person whose rights come from their board memberships.
func User(id UserID) Actor { return Actor{Kind: KindUser, User: id} }

// Agent returns an agent acting in a run, or outside any if run is zero.
func Agent(company CompanyID, id AgentID, run RunID) Actor {
	return Actor{Kind: KindAgent, Company: company, Agent: id, Run: run}
}

// Plugin returns a plugin acting in a company that has enabled it. It is meant for the calls
// that package plugin makes for a worker.
func Plugin(company CompanyID, id string) Actor {
	return Actor{Kind: KindPlugin, Company: company, Plugin: id}
}

// System returns the engine itself. It passes every authorization check.
func System() Actor { return Actor{Kind: KindSystem} }

// IsAgent reports whether a is an agent.
func (a Actor) IsAgent() bool { return a.Kind == KindAgent }

// Is reports whether a is the given agent.
func (a Actor) Is(id AgentID) bool { return a.IsAgent() && a.Agent == id }

// IsPlugin reports whether a is a plugin.
func (a Actor) IsPlugin() bool { return a.Kind == KindPlugin }

// IsAgentOrPlugin reports whether a is an agent or a plugin, which never has the board's authority.
func (a Actor) IsAgentOrPlugin() bool { return a.IsAgent() || a.IsPlugin() }

// IsPerson reports whether a is a person.
func (a Actor) IsPerson() bool { return a.Kind == KindUser }

// ID returns the text that names a in the audit log.
func (a Actor) ID() string {
	switch a.Kind {
	case KindUser:
		return string(a.User)
	case KindAgent:
		return a.Agent.String()
	case KindPlugin:
		return a.Plugin
	default:
		return string(a.Kind)
	}
}

func (a Actor) isValid() bool {
	switch a.Kind {
	case KindUser:
		return a.User != ""
	case KindAgent:
		return !a.Agent.IsZero() && !a.Company.IsZero()
	case KindPlugin:
		return a.Plugin != "" && !a.Company.IsZero()
	default:
		return a.Kind == KindSystem
	}
}

type actorKey struct{}

// WithActor returns a context whose calls are made by a.
func WithActor(ctx context.Context, a Actor) context.Context {
	return context.WithValue(ctx, actorKey{}, a)
}

// ActorFrom returns the actor of ctx, or an [ErrUnauthenticated] if it has none.
func ActorFrom(ctx context.Context) (Actor, error) {
	a, _ := ctx.Value(actorKey{}).(Actor)
	if !a.isValid() {
		return Actor{}, Errorf(ErrUnauthenticated, "the call has no actor; see paperclip.WithActor")
	}
	return a, nil
}
