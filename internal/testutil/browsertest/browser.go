// Package browsertest drives a real headless Chromium against a test's own server.
//
// The methods of a [Browser] fail the test by themselves, with the page's URL and text.
// Those that look for something wait for it, through any navigation.
package browsertest

import (
	"context"
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"
)

// Browser is one tab of a Chromium with an empty profile.
type Browser struct {
	t   testing.TB
	ctx context.Context
	// loading says that the tab is between two pages.
	loading atomic.Bool

	mu       sync.Mutex
	origin   string // of the latest Open
	problems []string
}

// New starts a browser with a light window of 1360 by 860, which the test's end closes.
// The program is PAPERCLIP_TEST_CHROMIUM, or one on PATH. Without one the test is skipped,
// or with PAPERCLIP_TEST_REQUIRE_CHROMIUM=1 fails.
func New(t testing.TB) *Browser {
	t.Helper()
	// As root, and only then, chromedp adds --no-sandbox.
	options := append(slices.Clone(chromedp.DefaultExecAllocatorOptions[:]),
		chromedp.ExecPath(program(t)), chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("hide-scrollbars", true),
		// Whatever a page names, nothing but loopback is reached.
		chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE ::1, EXCLUDE localhost"),
	)
	ctx, stop := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, closeTab := chromedp.NewContext(ctx)
	b := &Browser{t: t, ctx: ctx}
	var watching sync.WaitGroup
	t.Cleanup(func() {
		closeTab()
		stop()
		watching.Wait()
	})
	if err := chromedp.Listen(ctx, b.hear); err != nil {
		t.Fatalf("starting Chromium: %v", err)
	}
	messages, dialogs := chromedp.Console(ctx), chromedp.Events(ctx, page.JavascriptDialogOpening)
	watching.Go(func() {
		for m, err := range messages {
			if err != nil {
				return
			}
			if m.Type == chromedp.ConsoleError || m.IsException() {
				b.note("%s (%s)", m, m.URL)
			}
		}
	})
	watching.Go(func() {
		for d, err := range dialogs {
			if err != nil {
				return
			}
			if d.Type != "confirm" {
				b.note("unexpected %s dialog: %s", d.Type, d.Message)
			}
			// It fails only if the dialog has gone.
			_, _ = chromedp.Call(ctx, page.HandleJavaScriptDialog, page.HandleJavaScriptDialogParams{Accept: true})
		}
	})
	b.Resize(1360, 860)
	b.Dark(false)
	return b
}

func program(t testing.TB) string {
	t.Helper()
	if path := os.Getenv("PAPERCLIP_TEST_CHROMIUM"); path != "" {
		return path
	}
	for _, name := range []string{"chromium", "chromium-browser", "google-chrome"} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	const missing = "no Chromium on PATH or in PAPERCLIP_TEST_CHROMIUM"
	if os.Getenv("PAPERCLIP_TEST_REQUIRE_CHROMIUM") == "1" {
		t.Fatal(missing)
	}
	t.Skip(missing)
	return ""
}

func (b *Browser) hear(event any) {
	switch e := event.(type) {
	case *page.EventFrameStartedLoading:
		b.loading.Store(true)
	case *page.EventFrameStoppedLoading:
		b.loading.Store(false)
	case *network.EventRequestWillBeSent:
		b.mu.Lock()
		own := b.origin
		b.mu.Unlock()
		if u, err := url.Parse(e.Request.URL); err == nil && u.Host != "" && u.Scheme+"://"+u.Host != own {
			b.note("request to another origin: %s", u)
		}
	}
}

func (b *Browser) note(format string, args ...any) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.problems = append(b.problems, fmt.Sprintf(format, args...))
}

// Problems returns what has gone wrong since it was last called: console errors, which include
// responses with an error status and violations of the content policy, uncaught exceptions,
// dialogs other than confirm(), and requests to an origin other than that of the latest Open.
func (b *Browser) Problems() []string {
	b.t.Helper()
	b.Eval(nextTask, nil)
	b.mu.Lock()
	defer b.mu.Unlock()
	problems := b.problems
	b.problems = nil
	return problems
}

// Open goes to an address on loopback, and waits for the page's load event.
func (b *Browser) Open(address string) {
	b.t.Helper()
	u, err := url.Parse(address)
	if err != nil || u.Hostname() != "localhost" && !net.ParseIP(u.Hostname()).IsLoopback() {
		b.t.Fatalf("%q is not an address on loopback", address)
		return
	}
	b.mu.Lock()
	b.origin = u.Scheme + "://" + u.Host
	b.mu.Unlock()
	b.must("opening "+address, func(ctx context.Context) error {
		went, err := chromedp.Call(ctx, page.Navigate, page.NavigateParams{URL: address})
		if err == nil && went.ErrorText != "" {
			err = fmt.Errorf("the browser says %s", went.ErrorText)
		}
		return err
	})
	b.await(address+" to load", "true", nil)
}

// Resize sets the size of the window's content, in CSS pixels.
func (b *Browser) Resize(width, height int) {
	b.t.Helper()
	b.do("resizing", chromedp.EmulateViewport(int64(width), int64(height)))
}

// Dark sets whether the user prefers a dark colour scheme.
func (b *Browser) Dark(dark bool) {
	b.t.Helper()
	scheme := emulation.MediaFeature{Name: "prefers-color-scheme", Value: "light"}
	if dark {
		scheme.Value = "dark"
	}
	b.must("setting the colour scheme", func(ctx context.Context) error {
		_, err := chromedp.Call(ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{&scheme}})
		return err
	})
}
