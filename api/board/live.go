package board

import (
	"context"
	"net/http"
	"strconv"
	"time"

	"github.com/paperclip/paperclip/core"
)

// longPollTimeout is how long a request waits for a change. It is below the usual timeouts of proxies.
const longPollTimeout = 25 * time.Second

// awaitChange implements the long polling that keeps pages live. The script requests its page
// again with the Seq of the last audit entry that it has seen, and the request waits for a later
// one. If none arrives, awaitChange writes the response itself.
func (rc *requestContext) awaitChange() (changed bool, err error) {
	if rc.company.ID.IsZero() {
		return true, nil
	}
	if seen, malformed := strconv.ParseInt(rc.r.Header.Get("Board-After"), 10, 64); malformed == nil {
		if changed, err = rc.waitForNewerSeq(seen); err != nil {
			return false, err
		}
		if !changed {
			rc.w.WriteHeader(http.StatusNoContent)
			return false, nil
		}
		if err := rc.authenticate(audienceMember); err != nil { // the change may have been to the company, or to this person
			return false, err
		}
	}
	latest, err := rc.Activity.List(rc, core.EventQuery{CompanyID: rc.company.ID, Limit: 1})
	if len(latest) > 0 {
		rc.seq = latest[0].Seq
	}
	return true, err
}

func (rc *requestContext) waitForNewerSeq(seen int64) (bool, error) {
	ctx, release := rc.servers.Bind(rc.Context)
	defer release()
	ctx, cancel := context.WithTimeout(ctx, longPollTimeout)
	defer cancel()
	events, err := rc.Activity.Resume(ctx, rc.company.ID, seen)
	changed := false
	if err == nil {
		for _, err = range events {
			changed = true
			break
		}
	}
	if ctx.Err() != nil { // the wait has ended, even if that interrupted a read
		return false, nil
	}
	return changed, err
}
