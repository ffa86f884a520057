package postgres

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/uptrace/bun"
	"github.com/uptrace/bun/driver/pgdriver"
	"golang.org/x/time/rate"

	"github.com/paperclip/paperclip/core"
)

const channel = "paperclip"

// How long a listener waits: for proof that it is subscribed, between such proofs,
// and before connecting again.
const (
	probeWait     = 100 * time.Millisecond
	probeInterval = 30 * time.Second
	reconnectWait = 250 * time.Millisecond
)

// A store sends a notification with each commit, up to notifyBurst in a row and then one per notifyInterval.
// Each makes all nodes look for work, and Postgres serializes the commits of transactions that notify.
const (
	notifyBurst    = 20
	notifyInterval = 100 * time.Millisecond
	// maxCompaniesPerNotification keeps the payload within Postgres's limit of 8,000 bytes.
	maxCompaniesPerNotification = 200
)

// notifier announces commits to other stores, with the payload "sender company...".
type notifier struct {
	db      *bun.DB
	self    string
	limiter *rate.Limiter

	mu sync.Mutex
	// watchers counts the active calls of watch. Without one nothing is deferred, so that no timer outlives an
	// engine.
	watchers int
	deferred map[core.CompanyID]bool // nil unless timer is set
	timer    *time.Timer
	sending  sync.WaitGroup
}

func newNotifier(db *bun.DB) *notifier {
	return &notifier{db: db, self: rand.Text(), limiter: rate.NewLimiter(rate.Every(notifyInterval), notifyBurst)}
}

func (h *notifier) notify(company core.CompanyID, own bool) (statement string, afterCommit func()) {
	sender := "host"
	if own {
		sender = h.self
		if !h.limiter.Allow() && h.hasWatchers() {
			return "", func() { h.deferNotification(company) }
		}
	}
	return fmt.Sprintf("NOTIFY %s, '%s %s';\n", channel, sender, company), nil
}

func (h *notifier) hasWatchers() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.watchers > 0
}

// deferNotification adds company to the next notification that the rate limit allows.
func (h *notifier) deferNotification(company core.CompanyID) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.watchers == 0 {
		return // the poll covers a loss
	}
	if h.deferred == nil {
		h.sending.Add(1)
		h.deferred, h.timer = map[core.CompanyID]bool{}, time.AfterFunc(h.limiter.Reserve().Delay(), h.sendDeferred)
	}
	h.deferred[company] = true
}

// addWatcher counts a watcher. Removing the last one sends the deferred notifications.
func (h *notifier) addWatcher() (remove func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.watchers++
	return func() {
		h.mu.Lock()
		h.watchers--
		last := h.watchers == 0
		early := last && h.deferred != nil && h.timer.Stop()
		h.mu.Unlock()
		if early {
			h.sendDeferred()
		}
		if last {
			h.sending.Wait()
		}
	}
}

func (h *notifier) sendDeferred() {
	defer h.sending.Done()
	h.mu.Lock()
	companies := slices.Collect(maps.Keys(h.deferred))
	h.deferred = nil
	h.mu.Unlock()
	for some := range slices.Chunk(companies, maxCompaniesPerNotification) {
		words := []string{h.self}
		for _, company := range some {
			words = append(words, company.String())
		}
		_, _ = h.db.ExecContext(context.Background(), "NOTIFY "+channel+", ?", strings.Join(words, " ")) // the poll covers a loss
	}
}

func (h *notifier) watch(ctx context.Context, hint func(core.CompanyID)) {
	if _, ok := h.db.Driver().(pgdriver.Driver); !ok {
		return
	}
	defer h.addWatcher()()
	for ctx.Err() == nil {
		h.listen(ctx, hint)
		select {
		case <-ctx.Done():
		case <-time.After(reconnectWait):
		}
	}
}

// listen forwards notifications until the connection fails. Listen returns before the server has subscribed,
// so it notifies itself until it receives that notification, and then calls hint with the zero id to cover any
// that were missed.
func (h *notifier) listen(ctx context.Context, hint func(core.CompanyID)) {
	l := pgdriver.NewListener(h.db)
	closed := make(chan struct{})
	ctx, cancel := context.WithCancel(ctx)
	context.AfterFunc(ctx, func() { // only Close ends a Receive
		_ = l.Close()
		close(closed)
	})
	defer func() {
		cancel()
		<-closed
	}()
	if l.Listen(ctx, channel) != nil {
		return
	}
	probe, wait := "probe"+rand.Text(), time.Millisecond
	for {
		_, payload, err := l.ReceiveTimeout(ctx, wait)
		sender, companyIDs, _ := strings.Cut(payload, " ")
		switch {
		case errors.Is(err, os.ErrDeadlineExceeded):
			wait = min(max(2*wait, probeWait), probeInterval)
			if pgdriver.Notify(ctx, h.db, channel, probe) != nil {
				return
			}
		case err != nil:
			return
		case sender == probe:
			wait = probeInterval
			hint(core.CompanyID{})
		case sender != h.self && !strings.HasPrefix(sender, "probe"):
			for id := range strings.SplitSeq(companyIDs, " ") {
				company, _ := core.ParseID[core.CompanyID](id) // zero means any
				hint(company)
			}
		}
	}
}
