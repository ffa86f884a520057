package issue_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	"github.com/paperclip/paperclip/issue"
	pt "github.com/paperclip/paperclip/papercliptest"
)

// newMentionFixture returns a function that posts a comment and returns the names of the agents that it woke.
func newMentionFixture(t *testing.T, names ...string) (func(string) string, []agent.Agent) {
	kit := pt.New(t, nil)
	kit.Interrupt()
	agents := testenv.Map(names, func(name string) agent.Agent { return kit.Hire(name, nil) })
	return func(body string) string {
		id := kit.Create(issue.Draft{Title: "Talk"}).ID
		kit.Comment(id, body)
		runs := testenv.Must(kit.Runs.List(kit.Ctx, heartbeat.Query{CompanyID: kit.Company.ID, Issues: []core.IssueID{id}}))(t)
		slices.Reverse(runs)
		return strings.Join(testenv.Map(runs, func(r heartbeat.Run) string { return testenv.Must(kit.Agents.Get(kit.Ctx, r.AgentID))(t).Name }), ",")
	}, agents
}

func TestMentions(t *testing.T) {
	longest := strings.Repeat("Ab ", core.MaxName/3) + "Cd"
	woken, agents := newMentionFixture(t, "Ann", "Ann Lee", "Bo", "C++ Dev", "Женя", "田中", "🤖", longest)
	crowded := strings.Repeat("@Bo and others\n", 200) + "@Ann"
	link := "(agent://" + agents[2].ID.String() + ")"
	for body, expected := range map[string]string{
		"@🤖 go":                          "🤖",
		"@" + longest:                    longest,
		crowded:                          "Bo,Ann",
		"@Ann":                           "Ann",
		"@ann  LEE, and @Ann.":           "Ann Lee,Ann",
		"@Ann Leeway":                    "Ann",
		"@Ann\n\nLee is away":            "Ann",
		"@ann-lee":                       "Ann Lee",
		"@Anna @Ann-Marie @Bo_x @Bo2":    "",
		"(@Bo) @Bo @Bo's":                "Bo",
		"**@Bo** _@Ann_":                 "Bo,Ann",
		"@c++ dev":                       "C++ Dev",
		"[@Ann]" + link:                  "Bo",
		"[someone]" + link:               "Bo",
		"[x](agent://nobody)":            "",
		"`@Ann` ``a ` @Bo``":             "",
		"`[x]" + link + "`":              "",
		"a lone ` and @Bo":               "Bo",
		"```go\n@Ann\n```\n@Bo":          "Bo",
		"~~~\n@Ann":                      "",
		"text\n\n    @Ann":               "",
		"- item\n\n  ```\n  @Ann\n  ```": "",
		"> @Bo":                          "Bo",
		"me@ann.example josé@bo.example": "",
		`https://x.example/@Ann \@Bo`:    "",
		"@ЖЕНЯ, привет":                  "Женя",
		"@Женятка":                       "",
		"これは@田中さんに":                      "田中",
		"请@Bo看一下":                        "Bo",
	} {
		if got := woken(body); got != expected {
			t.Errorf("%q wakes %q, want %q", body, got, expected)
		}
	}
}

// A parser that is quadratic in any of these takes minutes, with the company locked.
func TestMentionsInHostileText(t *testing.T) {
	woken, _ := newMentionFixture(t, "Ann", "Bo")
	for _, unit := range []string{"@", "[@", "` ``", ">", "+ ", "1. ", "*_", "](agent://", "`a\n", "\\``\n"} {
		for _, then := range []string{unit, "\n"} {
			const half = core.MaxText/2 - 4
			if got := woken("@Bo\n\n" + strings.Repeat(unit, half/len(unit)) + strings.Repeat(then, half/len(then))); got != "Bo" {
				t.Errorf("repeats of %q and %q wake %q", unit, then, got)
			}
		}
	}
}
