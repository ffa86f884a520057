package opencode

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/internal/testutil/adaptertest"
)

func TestRateLimitWaitTimesOut(t *testing.T) {
	const logged = `timestamp=2027-01-02T16:25:14.796Z level=ERROR message="stream error" providerID=local modelID=m small=false error.error="AI_APICallError: mock: `
	synctest.Test(t, func(t *testing.T) {
		stopped := make(chan struct{}, 9)
		log := &errorLog{stop: func() { stopped <- struct{}{} }}
		logErrorAndWait := func(message string, wait time.Duration) {
			log.scanChunk([]byte(logged + message + "\"\n"))
			synctest.Sleep(wait)
		}
		logErrorAndWait("Too Many Requests", rateLimitTimeout-time.Second)
		logErrorAndWait("Too Many Requests", rateLimitTimeout-time.Second)
		log.recordActivity(true)
		logErrorAndWait("Too Many Requests", time.Hour) // read late, while a tool runs
		log.recordActivity(false)
		logErrorAndWait("Internal Server Error", time.Hour)
		if len(stopped) != 0 {
			t.Fatal("it was stopped too soon")
		}
		logErrorAndWait("Too Many Requests", 0)
		<-stopped
		adaptertest.AssertFailure(t, log.finalFailure(), adapter.Quota, "Too Many Requests")
	})
}
