package routine_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"testing"
	"time"

	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat/routine"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	pt "github.com/paperclip/paperclip/papercliptest"
)

func createWebhookRoutine(t *testing.T, kit *pt.Kit, mode routine.Signing) (routine.Routine, routine.NewTrigger) {
	t.Helper()
	r := createRoutine(t, kit, routine.Template{Title: "Fix {{what}}", Concurrency: routine.AlwaysEnqueue, Variables: []routine.Variable{{Name: "what"}}})
	return r, testenv.Must(kit.Routines.AddTrigger(kit.Ctx, r.ID, routine.TriggerDraft{Kind: routine.ByWebhook, Signing: &mode}))(t)
}

// newSignedDelivery returns a delivery as a sender with a secret makes it.
func newSignedDelivery(mode routine.Signing, secret string, timestamp int64, body string) routine.Delivery {
	d, mac := routine.Delivery{Body: []byte(body)}, hmac.New(sha256.New, []byte(secret))
	switch mode {
	case routine.Bearer:
		d.Token = secret
		return d
	case routine.HMAC:
		d.Timestamp = fmt.Sprint(timestamp)
		mac.Write([]byte(d.Timestamp + "."))
	}
	mac.Write(d.Body)
	d.Signature = fmt.Sprintf("sha256=%x", mac.Sum(nil))
	return d
}

func TestSigningModes(t *testing.T) {
	testenv.Each(t, func(t *testing.T, kit *pt.Kit) {
		now := kit.Clock.Now().Unix()
		for _, mode := range []routine.Signing{routine.Bearer, routine.HMAC, routine.GitHub} {
			r, h := createWebhookRoutine(t, kit, mode)
			deliver := func(d routine.Delivery) (routine.Firing, error) {
				return kit.Routines.Deliver(t.Context(), h.PublicID, d)
			}
			good := newSignedDelivery(mode, h.Secret, now, `{"what":"a"}`)
			testenv.AssertErrorIs(deliver(routine.Delivery{Body: good.Body}))(t, core.ErrUnauthenticated)
			testenv.AssertErrorIs(deliver(newSignedDelivery(mode, "wrong", now, `{}`)))(t, core.ErrUnauthenticated)
			testenv.AssertErrorIs(deliver(newSignedDelivery(mode, h.Secret, now, `[]`)))(t, core.ErrInvalid)
			if altered := good; mode != routine.Bearer {
				altered.Body = []byte(`{"what":"b"}`)
				testenv.AssertErrorIs(deliver(altered))(t, core.ErrUnauthenticated)
			}
			good.IdempotencyKey = "k"
			testenv.Equal(t, "a keyed repeat", testenv.Must(deliver(good))(t).ID, testenv.Must(deliver(good))(t).ID)

			rotated := testenv.Must(kit.Routines.RotateSecret(kit.Ctx, h.ID))(t)
			kit.Restart()
			testenv.AssertErrorIs(deliver(newSignedDelivery(mode, h.Secret, now, `{}`)))(t, core.ErrUnauthenticated)
			testenv.Must(deliver(newSignedDelivery(mode, rotated.Secret, now, `{"what":"c"}`)))(t)
			assertTitles(t, kit, r, "Fix a", "Fix c")
			testenv.AssertJSONOmits(t, "the triggers", testenv.Must(kit.Routines.Triggers(kit.Ctx, routine.TriggerQuery{CompanyID: r.CompanyID}))(t), rotated.Secret, rotated.Salt)
			testenv.AssertJSONOmits(t, "the audit log", testenv.Must(kit.Activity.List(kit.Ctx, core.EventQuery{CompanyID: r.CompanyID}))(t), h.Secret, rotated.Secret)
		}
	})
}

func TestReplays(t *testing.T) {
	testenv.Each(t, func(t *testing.T, kit *pt.Kit) {
		now := kit.Clock.Now()
		r, h := createWebhookRoutine(t, kit, routine.HMAC)
		for _, off := range []time.Duration{-301 * time.Second, 301 * time.Second} {
			testenv.AssertErrorIs(kit.Routines.Deliver(t.Context(), h.PublicID, newSignedDelivery(routine.HMAC, h.Secret, now.Add(off).Unix(), "")))(t, core.ErrUnauthenticated)
		}
		for _, timestamp := range []int64{now.Unix() - 300, now.UnixMilli()} {
			d := newSignedDelivery(routine.HMAC, h.Secret, timestamp, "")
			testenv.Must(kit.Routines.Deliver(t.Context(), h.PublicID, d))(t)
			for _, d.IdempotencyKey = range []string{"", "new"} {
				testenv.AssertErrorIs(kit.Routines.Deliver(t.Context(), h.PublicID, d))(t, core.ErrConflict)
			}
		}
		assertFiringStatuses(t, kit, r, routine.Completed, routine.Completed)
	})
}

func TestWebhookFiresOnlyWhileItIsOpen(t *testing.T) {
	testenv.Each(t, func(t *testing.T, kit *pt.Kit) {
		r, h := createWebhookRoutine(t, kit, routine.Unsigned)
		deliver := func() (routine.Firing, error) {
			return kit.Routines.Deliver(t.Context(), h.PublicID, routine.Delivery{})
		}
		testenv.Must(deliver())(t)
		testenv.AssertErrorIs(kit.Routines.Deliver(t.Context(), "", routine.Delivery{}))(t, core.ErrNotFound)
		testenv.Must(kit.Routines.UpdateTrigger(kit.Ctx, h.ID, routine.TriggerPatch{Enabled: new(false)}))(t)
		testenv.AssertErrorIs(deliver())(t, core.ErrConflict)
		testenv.Must(kit.Routines.UpdateTrigger(kit.Ctx, h.ID, routine.TriggerPatch{Enabled: new(true)}))(t)
		testenv.Must(kit.Routines.Update(kit.Ctx, r.ID, routine.Patch{Status: new(routine.Paused)}))(t)
		testenv.AssertErrorIs(deliver())(t, core.ErrConflict)
		testenv.Check(t, kit.Routines.DeleteTrigger(kit.Ctx, h.ID))
		testenv.AssertErrorIs(deliver())(t, core.ErrNotFound)
		assertFiringStatuses(t, kit, r, routine.Completed)
	})
}

// The URL of an unsigned webhook is its only credential.
func TestAgentsDoNotSeeWebhookAddresses(t *testing.T) {
	testenv.Each(t, func(t *testing.T, kit *pt.Kit) {
		r, h := createWebhookRoutine(t, kit, routine.Unsigned)
		q := routine.TriggerQuery{CompanyID: r.CompanyID}
		testenv.Equal(t, "what the board sees", testenv.Must(kit.Routines.Triggers(kit.Ctx, q))(t)[0].PublicID, h.PublicID)
		testenv.AssertJSONOmits(t, "what an agent sees", testenv.Must(kit.Routines.Triggers(testenv.As(kit.Hire("Other", nil)), q))(t), h.PublicID)
		_, asViewer := testenv.Member(t, kit, "vi", "viewer")
		testenv.AssertJSONOmits(t, "what a viewer sees", testenv.Must(kit.Routines.Triggers(asViewer, q))(t), h.PublicID)
	})
}
