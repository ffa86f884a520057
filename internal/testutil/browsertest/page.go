package browsertest

import (
	"context"
	_ "embed" // for the scripts
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

const (
	// patience bounds each action and each wait.
	patience = 20 * time.Second
	pollGap  = 20 * time.Millisecond
	// nextTask is a script that lets the page do what it has queued, such as submitting a form.
	nextTask = "new Promise(done => setTimeout(done))"
)

//go:embed page.js
var helpers string

// script returns the call of a function of page.js.
func script(name string, args ...string) string {
	encoded, _ := json.Marshal(args) // strings always encode
	return fmt.Sprintf("(%s).%s(...%s)", helpers, name, encoded)
}

// Click clicks, with the mouse, on the first visible link, button, summary or label whose text or
// aria-label is target. If there is none, target is a CSS selector, and failing that a part of such a text.
func (b *Browser) Click(target string) {
	b.t.Helper()
	var at struct{ X, Y float64 }
	b.await(fmt.Sprintf("%q to be clickable", target), script("aim", target), &at)
	b.input("clicking "+target, chromedp.MouseClickXY(at.X, at.Y))
}

// Fill gives the first visible input, textarea or select that matches a value, and leaves the focus
// in it. A select takes an option's value or text, and a checkbox "true" or "false".
func (b *Browser) Fill(selector, value string) {
	b.t.Helper()
	b.await(fmt.Sprintf("%q to take %q", selector, value), script("fill", selector, value), nil)
	b.input("filling " + selector)
}

// Press types a character, or the key with a name such as "Enter", "Escape" or "ArrowDown".
func (b *Browser) Press(key string) {
	b.t.Helper()
	for r, k := range kb.Keys {
		if k.Key == key {
			b.input("pressing "+key, chromedp.KeyEvent(string(r)))
			return
		}
	}
	b.t.Fatalf("there is no key %q", key)
}

// WaitText waits until the page shows a text. Any white space counts as one space.
func (b *Browser) WaitText(text string) {
	b.t.Helper()
	b.await(fmt.Sprintf("the text %q", text), script("shows", text), nil)
}

// WaitGone waits until the page does not show a text.
func (b *Browser) WaitGone(text string) {
	b.t.Helper()
	b.await(fmt.Sprintf("the text %q to go", text), "!"+script("shows", text), nil)
}

// Text waits for an element that matches, and returns its text, or a field's value.
func (b *Browser) Text(selector string) string {
	b.t.Helper()
	var found struct{ Text string }
	b.await(fmt.Sprintf("an element %q", selector), script("text", selector), &found)
	return found.Text
}

// Count returns how many elements match now.
func (b *Browser) Count(selector string) (n int) {
	b.t.Helper()
	b.await(fmt.Sprintf("a count of %q", selector), script("count", selector), &n)
	return n
}

// URL returns the page's address.
func (b *Browser) URL() (address string) {
	b.t.Helper()
	b.await("the page to load", "location.href", &address)
	return address
}

// Eval runs a script once, awaits its result, and decodes that as JSON into out, which may be nil.
func (b *Browser) Eval(js string, out any) {
	b.t.Helper()
	b.await("the page to load", "true", nil)
	b.must("evaluating "+js, func(ctx context.Context) error {
		result, err := evaluate(ctx, js)
		if err != nil || out == nil || len(result) == 0 { // undefined leaves out as it is
			return err
		}
		return json.Unmarshal(result, out)
	})
}

func evaluate(ctx context.Context, js string) ([]byte, error) {
	return chromedp.Run(ctx, chromedp.Evaluate[[]byte](js, chromedp.EvalAwaitPromise))
}

// await evaluates an expression on a loaded page until it is not false, and decodes it into out.
func (b *Browser) await(what, expression string, out any) {
	b.t.Helper()
	b.must("waiting for "+what, func(ctx context.Context) error {
		poll := time.NewTicker(pollGap)
		defer poll.Stop()
		for {
			if !b.loading.Load() {
				result, err := evaluate(ctx, `document.readyState === "complete" && `+expression)
				_, thrown := errors.AsType[*chromedp.ExceptionError](err)
				switch {
				case thrown:
					return err
				case err != nil || string(result) == "false": // a navigation fails the script that it interrupts
				case out == nil:
					return nil
				default:
					return json.Unmarshal(result, out)
				}
			}
			select {
			case <-poll.C:
			case <-ctx.Done():
				return ctx.Err()
			}
		}
	})
}

// input is do for what may start a navigation, which has begun when it returns.
func (b *Browser) input(what string, steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	b.do(what, chromedp.Steps(steps...), chromedp.Func(func(ctx context.Context, _ *chromedp.Target) error {
		_, _ = evaluate(ctx, nextTask) // that navigation may interrupt it
		return nil
	}))
}

func (b *Browser) do(what string, steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	b.must(what, func(ctx context.Context) error { return chromedp.Do(ctx, steps...) })
}

// must fails the test, with what the page shows, unless act succeeds in time.
func (b *Browser) must(what string, act func(context.Context) error) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	err := act(ctx)
	if err == nil {
		return
	}
	ctx, cancel = context.WithTimeout(b.ctx, patience/4)
	defer cancel()
	shown, unread := chromedp.Run(ctx, chromedp.Evaluate[string](`location.href + "\n" + document.body?.innerText`))
	if unread != nil {
		shown = "a page that cannot be read: " + unread.Error()
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.t.Fatalf("%s: %v\nproblems: %q\nat %.6000s", what, err, b.problems, shown)
}
