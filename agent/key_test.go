package agent_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/paperclip/paperclip"
	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	pt "github.com/paperclip/paperclip/papercliptest"
)

func TestAgentKeysAreStoredHashed(t *testing.T) {
	db := testenv.Open(t, "memory")
	kit := pt.New(t, &paperclip.Config{Store: db})
	worker, other := kit.Hire("Worker", nil), kit.Hire("Other", nil)
	testenv.AssertErrorIs(kit.Keys.CreateForAgent(testenv.As(worker), worker.ID, ""))(t, core.ErrForbidden)
	key := testenv.Must(kit.Keys.CreateForAgent(kit.Ctx, worker.ID, "laptop"))(t)
	stored := testenv.Must(db.Keys().Get(t.Context(), key.ID))(t)
	testenv.Equal(t, "the token is stored", strings.Contains(fmt.Sprintf("%+v", stored), strings.TrimPrefix(key.Token, "pcp_")), false)
	testenv.Equal(t, "actor", testenv.Must(kit.Keys.Authenticate(t.Context(), key.Token, core.RunID{}))(t), core.Agent(kit.Company.ID, worker.ID, core.RunID{}))

	testenv.AssertErrorIs(0, kit.Keys.RevokeForAgent(kit.Ctx, other.ID, key.ID))(t, core.ErrNotFound)
	for _, bad := range []string{"", stored.Hash, key.Token + "0", "\x00\xff"} {
		testenv.AssertErrorIs(kit.Keys.Authenticate(t.Context(), bad, core.RunID{}))(t, core.ErrUnauthenticated)
	}
	testenv.Check(t, kit.Keys.RevokeForAgent(kit.Ctx, worker.ID, key.ID))
	testenv.AssertErrorIs(kit.Keys.Authenticate(t.Context(), key.Token, core.RunID{}))(t, core.ErrUnauthenticated)
}

func TestOperatorHasOneKey(t *testing.T) {
	testenv.Each(t, func(t *testing.T, kit *pt.Kit) {
		first := testenv.Must(kit.Keys.EnsureOperatorKey(kit.Ctx, "root"))(t)
		testenv.Equal(t, "a second token", testenv.Must(kit.Keys.EnsureOperatorKey(kit.Ctx, "root"))(t), "")
		testenv.Equal(t, "actor", testenv.Must(kit.Keys.Authenticate(t.Context(), first, core.RunID{}))(t), core.Operator("root"))
		testenv.Check(t, kit.Keys.SetOperatorKey(kit.Ctx, "root", "chosen-by-the-host"))
		testenv.Must(kit.Keys.Authenticate(t.Context(), "chosen-by-the-host", core.RunID{}))(t)
		testenv.AssertErrorIs(kit.Keys.Authenticate(t.Context(), first, core.RunID{}))(t, core.ErrUnauthenticated)
		testenv.AssertErrorIs(0, kit.Keys.SetOperatorKey(kit.Ctx, "other", "chosen-by-the-host"))(t, core.ErrConflict)
		testenv.AssertErrorIs(0, kit.Keys.SetOperatorKey(kit.Ctx, "root", "two words"))(t, core.ErrInvalid)
		testenv.AssertErrorIs(kit.Keys.EnsureOperatorKey(testenv.As(kit.Hire("Worker", nil)), "worker"))(t, core.ErrForbidden)
	})
}

func TestRunTokenExpiresWithItsRun(t *testing.T) {
	testenv.Each(t, func(t *testing.T, kit *pt.Kit) {
		var token string
		gate := pt.NewGate()
		worker := kit.Hire("Worker", func(turn *pt.Turn) error {
			token = turn.Token
			return pt.Steps(gate.Wait, pt.Finish(""))(turn)
		})
		is := kit.Assign(worker, "Task")
		kit.Settle()
		actor := testenv.Must(kit.Keys.Authenticate(t.Context(), token, core.RunID{}))(t)
		testenv.Equal(t, "actor", actor, core.Agent(kit.Company.ID, worker.ID, kit.RunsOf(worker)[0].ID))
		testenv.AssertErrorIs(kit.Keys.Authenticate(t.Context(), token, core.NewID[core.RunID]()))(t, core.ErrRule)
		parts := strings.Split(token, ".")
		const unsigned = "eyJhbGciOiJub25lIn0" // {"alg":"none"}
		otherKey := testenv.Must(agent.NewTokens([]byte("another key"), kit.Clock).Sign(worker, actor.Run, time.Hour))(t)
		for _, bad := range []string{unsigned + "." + parts[1] + ".", token[:len(token)-2], otherKey} {
			testenv.AssertErrorIs(kit.Keys.Authenticate(t.Context(), bad, core.RunID{}))(t, core.ErrUnauthenticated)
		}
		borrowed := core.WithActor(t.Context(), core.Agent(kit.Company.ID, kit.Hire("Other", nil).ID, actor.Run))
		testenv.AssertErrorIs(kit.Issues.Get(borrowed, is.ID))(t, core.ErrUnauthenticated)

		gate.Open()
		kit.Settle()
		testenv.AssertErrorIs(kit.Keys.Authenticate(t.Context(), token, core.RunID{}))(t, core.ErrUnauthenticated)
		testenv.AssertErrorIs(kit.Issues.Get(core.WithActor(t.Context(), actor), is.ID))(t, core.ErrUnauthenticated)
	})
}
