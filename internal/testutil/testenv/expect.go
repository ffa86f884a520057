package testenv

import (
	"context"
	"encoding/json"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/papercliptest"
)

// AssertContains fails the test unless a string or an error holds every one of some texts.
func AssertContains(t testing.TB, got any, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if !strings.Contains(fmt.Sprint(got), text) {
			t.Fatalf("%.2000q does not say %q", fmt.Sprint(got), text)
		}
	}
}

// AssertSliceEqual fails the test unless got is the items wanted, in order.
func AssertSliceEqual[T comparable](t testing.TB, what string, got []T, want ...T) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Fatalf("%s = %v, want %v", what, got, want)
	}
}

// Map returns one thing of each row.
func Map[R, T any](rows []R, of func(R) T) (out []T) {
	for _, row := range rows {
		out = append(out, of(row))
	}
	return out
}

// As returns a context that acts as an agent outside any run.
func As(a agent.Agent) context.Context {
	return core.WithActor(context.Background(), core.Agent(a.CompanyID, a.ID, core.RunID{}))
}

// Poller adds an agent that is never woken, and returns it with a context that acts as it.
func Poller(kit *papercliptest.Kit, d agent.Draft) (agent.Agent, context.Context) {
	d.Runtime.Heartbeat.WakeOnDemand = new(false)
	a := kit.HireDraft(d, nil)
	return a, As(a)
}

// Company adds another company.
func Company(t testing.TB, kit *papercliptest.Kit, name string) company.Company {
	t.Helper()
	return Must(kit.Companies.Create(kit.Ctx, company.Draft{Name: name}))(t)
}

// Member seats a person on the kit's board, and returns them with a context that acts as them.
func Member(t testing.TB, kit *papercliptest.Kit, user core.UserID, role company.Role) (core.UserID, context.Context) {
	t.Helper()
	Must(kit.Companies.SetMember(kit.Ctx, kit.Company.ID, company.Seat{UserID: user, Role: role}))(t)
	return user, core.WithActor(context.Background(), core.User(user))
}

// AssertJSONOmits fails the test if the JSON of a value holds any of some texts.
func AssertJSONOmits(t testing.TB, what string, got any, texts ...string) {
	t.Helper()
	encoded := string(Must(json.Marshal(got))(t))
	for _, text := range texts {
		if i := strings.Index(encoded, text); i >= 0 {
			t.Fatalf("%s shows %q after %s", what, text, encoded[max(i-200, 0):i])
		}
	}
}

// NeedShell skips a test on a system without sh.
func NeedShell(t testing.TB) {
	t.Helper()
	if runtime.GOOS == "windows" {
		t.Skip("needs a POSIX shell")
	}
}
