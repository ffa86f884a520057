package plugin

import (
	"context"
	"sync"
	"time"

	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/backoff"
)

// A worker that fails is not restarted for minBackoff, which doubles up to maxBackoff until a worker has run
// for that long.
const (
	minBackoff = time.Second
	maxBackoff = 5 * time.Minute
)

// Health is the state of a plugin's worker for one company on this node.
type Health struct {
	Running bool `json:"running"`
	// Failures counts consecutive worker failures, and Error is the cause of the last.
	Failures int    `json:"failures"`
	Error    string `json:"error"`
	// RestartAt is the earliest time at which the next worker starts.
	RestartAt time.Time `json:"restartAt"`
	// Log is the tail of the last worker's log.
	Log string `json:"log"`
}

// workerPool holds the workers of a started engine.
type workerPool struct {
	s         *Service
	inProcess map[string]InProcess
	ctx       context.Context
	cancel    context.CancelCauseFunc
	workers   sync.WaitGroup

	mu    sync.Mutex
	slots map[EnablementID]*workerSlot
}

// workerSlot holds the current worker and the restart state of one enablement.
type workerSlot struct {
	// worker is the latest, which may have ended.
	worker    *worker
	failures  int
	restartAt time.Time
}

func newWorkerPool(s *Service) *workerPool {
	pool := &workerPool{s: s, inProcess: map[string]InProcess{}, slots: map[EnablementID]*workerSlot{}}
	pool.ctx, pool.cancel = context.WithCancelCause(context.Background())
	return pool
}

// stopAll ends all workers, and waits for them.
func (pool *workerPool) stopAll() {
	pool.mu.Lock()
	pool.cancel(errStopped)
	pool.mu.Unlock()
	pool.workers.Wait()
}

// stopWorker ends an enablement's worker, and resets its failure count. pool may be nil.
func (pool *workerPool) stopWorker(id EnablementID) {
	if pool == nil {
		return
	}
	pool.mu.Lock()
	defer pool.mu.Unlock()
	if slot := pool.slots[id]; slot != nil {
		slot.worker.end(errStopped)
		delete(pool.slots, id)
	}
}

// health returns the state of an enablement's worker. pool may be nil.
func (pool *workerPool) health(id EnablementID) (h Health) {
	if pool == nil {
		return h
	}
	pool.mu.Lock()
	defer pool.mu.Unlock()
	if slot := pool.slots[id]; slot != nil {
		h = Health{Running: slot.worker.ctx.Err() == nil, Failures: slot.failures, RestartAt: slot.restartAt, Log: slot.worker.log.String()}
		if err := slot.worker.failure(); err != nil {
			h.Error = err.Error()
		}
	}
	return h
}

// getOrStartWorker returns e's worker, which it starts if necessary. The worker may not be ready yet.
func (pool *workerPool) getOrStartWorker(e Enablement) (*worker, error) {
	pool.mu.Lock()
	defer pool.mu.Unlock()
	slot, now := pool.slots[e.ID], pool.s.k.Now()
	switch {
	case pool.ctx.Err() != nil:
		return nil, newPluginError(e.Name, errStopped)
	case slot == nil:
		slot = &workerSlot{}
	case slot.worker.e.UpdatedAt.Before(e.UpdatedAt) || slot.worker.e.Revision < e.Revision: // changed on another node
		slot.worker.end(errStopped)
		slot = &workerSlot{}
	case slot.worker.ctx.Err() == nil:
		return slot.worker, nil
	default:
		pool.recordExit(slot)
		if now.Before(slot.restartAt) {
			return nil, core.Errorf(core.ErrPlugin, "the plugin %s is down until %s: %v", e.Name, slot.restartAt.Format(time.TimeOnly+" MST"), slot.worker.failure())
		}
	}
	w := pool.s.newWorker(pool.ctx, e, pool.inProcess[e.Name])
	slot.worker, pool.slots[e.ID] = w, slot
	pool.workers.Go(func() {
		w.run(w.superviseHealth)
		pool.mu.Lock()
		defer pool.mu.Unlock()
		if slot.worker == w {
			pool.recordExit(slot)
		}
	})
	return w, nil
}

// recordExit counts the failure of a slot's worker, once.
func (pool *workerPool) recordExit(slot *workerSlot) {
	w, now := slot.worker, slot.worker.endedAt()
	if w.exitRecorded {
		return
	}
	w.exitRecorded = true
	if w.failure() == nil || now.Sub(w.started) >= maxBackoff {
		slot.failures = 0
	}
	if w.failure() != nil {
		slot.failures, slot.restartAt = slot.failures+1, now.Add(backoff.Delay(minBackoff, maxBackoff, slot.failures))
		pool.s.k.Log.Warn("a plugin's worker failed", "plugin", w.e.Name, "company", w.e.CompanyID, "err", w.failure(), "restartAt", slot.restartAt)
	}
}

// getReadyWorker returns the ready worker of a plugin that is enabled. Its errors are ErrPlugin, or ctx's.
func (s *Service) getReadyWorker(ctx context.Context, e Enablement) (*worker, error) {
	pool := s.currentPool()
	if pool == nil {
		return nil, core.Errorf(core.ErrPlugin, "plugins run only while the engine is started")
	}
	w, err := pool.getOrStartWorker(e)
	if err != nil {
		return nil, err
	}
	select {
	case <-w.ready:
		return w, nil
	case <-w.ctx.Done():
		return nil, w.endedError()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// call calls a plugin's worker with the configured timeout. result may be nil.
func (s *Service) call(ctx context.Context, e Enablement, method string, params, result any) error {
	w, err := s.getReadyWorker(ctx, e)
	if err != nil {
		return err
	}
	return w.call(ctx, s.deps.Timeout, method, params, result)
}
