package client

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"iter"
	"math/rand/v2"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/paperclip/paperclip/api/internal/wire"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/backoff"
)

const (
	// pageSize is the largest page size that every list allows.
	pageSize = 500
	// The delay before a retry starts at initialBackoff and doubles. A request is not retried if the
	// server asks for a delay above maxBackoff.
	initialBackoff = 200 * time.Millisecond
	maxBackoff     = 10 * time.Second
)

// Do calls any JSON route. path is below /api, is escaped and may have a query; a leading "~"
// stands for /companies/{CompanyID}. in is a struct or a map, which becomes the query of a GET or
// DELETE and otherwise the body. The response is decoded into out. Either may be nil.
func (c *Client) Do(ctx context.Context, method, path string, in, out any) (err error) {
	var body []byte
	switch {
	case in == nil:
	case method == http.MethodGet || method == http.MethodDelete:
		var query url.Values
		query, err = encodeQuery(in)
		path = withQuery(path, query)
	default:
		body, err = encodeBody(in)
	}
	if err != nil {
		return err
	}
	repeatable := method == http.MethodGet || hasIdempotencyKey(in)
	for try := 0; ; try++ {
		res, err := c.send(ctx, method, path, http.Header{"Content-Type": {"application/json"}}, bytes.NewReader(body)) //nolint:bodyclose // readResponse and send close it
		if err == nil {
			return readResponse(res, out, getRawJSONDestination(ctx))
		}
		wait, passing := retryAfter(res, try)
		if !passing || !repeatable || try >= c.retries {
			return err
		}
		if err := sleepContext(ctx, wait); err != nil {
			return err
		}
	}
}

// Raw calls a route whose request or response body is not JSON, with a path as for [Client.Do],
// and never retries. An error status is returned as an error. Otherwise the caller closes the
// response's Body.
func (c *Client) Raw(ctx context.Context, method, path string, header http.Header, body io.Reader) (*http.Response, error) {
	res, err := c.send(ctx, method, path, header.Clone(), body)
	if err != nil {
		return nil, err
	}
	return res, nil
}

// send makes one request. For an error status it also returns the response, closed.
func (c *Client) send(ctx context.Context, method, path string, header http.Header, body io.Reader) (*http.Response, error) {
	if rest, ok := strings.CutPrefix(path, "~"); ok {
		path = c.companyPath(c.CompanyID, rest)
	}
	if err := checkPath(path); err != nil {
		return nil, err
	}
	req, err := http.NewRequestWithContext(ctx, method, c.base+path, body)
	if err != nil {
		return nil, err
	}
	if header != nil {
		req.Header = header
	}
	req.Header.Set(wire.MoneyHeader, wire.ExactMoney)
	if c.token != "" {
		req.Header.Set("Authorization", "Bearer "+c.token)
	}
	if !c.RunID.IsZero() {
		req.Header.Set("X-Paperclip-Run-Id", c.RunID.String())
	}
	res, err := c.http.Do(req)
	switch {
	case err != nil:
		return nil, cmp.Or[error](ctx.Err(), core.Detailed(core.ErrUnavailable, err))
	case res.StatusCode >= http.StatusMultipleChoices:
		return res, decodeError(res)
	}
	return res, nil
}

// checkPath rejects a path that a server would shorten into that of another record.
func checkPath(path string) error {
	path, _, _ = strings.Cut(path, "?")
	switch whole := path + "/"; {
	case strings.HasPrefix(whole, "/companies//"):
		return core.Invalid("companyId", "is required")
	case !strings.HasPrefix(path, "/"):
		return core.Invalid("path", "must start with / or ~, not %.200q", path)
	case strings.Contains(whole, "//"), strings.Contains(whole, "/./"), strings.Contains(whole, "/../"):
		return core.Invalid("path", "%.200q lacks an id or a name", path)
	}
	return nil
}

// readResponse decodes a response into out, stores its body in *raw, and closes it. out and raw may be nil.
func readResponse(res *http.Response, out any, raw *json.RawMessage) error {
	defer func() { _ = res.Body.Close() }()
	data, err := io.ReadAll(res.Body)
	if err != nil {
		return core.Detailed(core.ErrUnavailable, err)
	}
	if raw != nil {
		*raw = data
	}
	if out == nil || res.StatusCode == http.StatusNoContent {
		return nil
	}
	if err := decodeBody(data, out); err != nil {
		return fmt.Errorf("client: the answer is not that of a Paperclip server: %w", err)
	}
	return nil
}

// retryAfter returns the delay before a rejected request is retried, and whether to retry it.
func retryAfter(res *http.Response, try int) (time.Duration, bool) {
	if res == nil || res.StatusCode != http.StatusTooManyRequests && res.StatusCode != http.StatusServiceUnavailable {
		return 0, false
	}
	if seconds, err := strconv.ParseUint(res.Header.Get("Retry-After"), 10, 32); err == nil {
		wait := time.Duration(seconds) * time.Second
		return wait, wait <= maxBackoff
	}
	return jitterBackoff(try), true
}

func jitterBackoff(try int) time.Duration {
	d := backoff.Delay(initialBackoff, maxBackoff, try)
	return d/2 + rand.N(d/2) //nolint:gosec // jitter needs no secure source
}

func sleepContext(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err()
}

// formatPath fills each %s of a path with an id or a name, escaped.
func formatPath(format string, parts ...any) string {
	escaped := make([]any, len(parts))
	for i, part := range parts {
		escaped[i] = url.PathEscape(fmt.Sprint(part))
	}
	return fmt.Sprintf(format, escaped...)
}

// companyPath returns a path below a company, or below the client's own for the zero id.
func (c *Client) companyPath(company core.CompanyID, path string) string {
	return "/companies/" + cmp.Or(company, c.CompanyID).String() + path
}

func withQuery(path string, query url.Values) string {
	switch {
	case len(query) == 0:
		return path
	case strings.Contains(path, "?"):
		return path + "&" + query.Encode()
	}
	return path + "?" + query.Encode()
}

func doRequest[T any](ctx context.Context, c *Client, method, path string, in any) (out T, err error) {
	err = c.Do(ctx, method, path, in, &out)
	return out, err
}

func get[T any](ctx context.Context, c *Client, path string) (T, error) {
	return doRequest[T](ctx, c, http.MethodGet, path, nil)
}

func post[T any](ctx context.Context, c *Client, path string, in any) (T, error) {
	return doRequest[T](ctx, c, http.MethodPost, path, in)
}

func patch[T any](ctx context.Context, c *Client, path string, in any) (T, error) {
	return doRequest[T](ctx, c, http.MethodPatch, path, in)
}

func remove[T any](ctx context.Context, c *Client, path string) (T, error) {
	return doRequest[T](ctx, c, http.MethodDelete, path, nil)
}

// listByID reads a list that is paged by id.
func listByID[T core.Row](ctx context.Context, c *Client, path string, q any) iter.Seq2[T, error] {
	return listByCursor(ctx, c, path, q, "afterId", func(row T) any {
		id, _ := row.Key()
		return core.ID[T](id)
	})
}

// listByCursor reads a list whose parameter cursor takes the position of a page's last row.
func listByCursor[T any](ctx context.Context, c *Client, path string, q any, cursor string, position func(T) any) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		query, err := encodeQuery(q)
		left, _ := strconv.Atoi(query.Get("limit"))
		for all := left == 0; err == nil; {
			size := min(left, pageSize)
			if all {
				size = pageSize
			}
			query.Set("limit", strconv.Itoa(size))
			var rows []T
			if rows, err = get[[]T](ctx, c, withQuery(path, query)); err != nil {
				break
			}
			if !yieldPage(ctx, rows, yield) {
				return
			}
			left -= size
			if len(rows) < size || left == 0 {
				return
			}
			query.Set(cursor, fmt.Sprint(position(rows[len(rows)-1])))
			query.Del("offset")
		}
		yield(*new(T), err)
	}
}

// Collect reads a whole list. With an error it returns the rows before it.
func Collect[T any](list iter.Seq2[T, error]) ([]T, error) {
	rows := []T{}
	for row, err := range list {
		if err != nil {
			return rows, err
		}
		rows = append(rows, row)
	}
	return rows, nil
}
