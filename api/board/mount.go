package board

import (
	"net/http"
	"net/url"
	"path"
	"strings"
)

// splitMountPath splits the path of r into the escaped prefix at which browsers see the board, without
// a final slash, and the clean path below it.
func (s *server) splitMountPath(r *http.Request) (prefix, below string) {
	below = r.URL.Path
	if asked, err := url.ParseRequestURI(r.RequestURI); err == nil && strings.HasSuffix(asked.Path, below) {
		prefix = strings.TrimSuffix(asked.Path, below) // what has been stripped
	}
	// The pattern's segments were matched against the whole path, or against what a strip left of it.
	_, pattern, _ := strings.Cut(r.Pattern, "/")
	switch {
	case s.options.Prefix != "":
		prefix = path.Clean("/" + s.options.Prefix)
		if rest, ok := strings.CutPrefix(below+"/", prefix+"/"); ok {
			below = rest
		}
	case prefix == "" || strings.HasPrefix(below, "/"+pattern) && !strings.HasSuffix(prefix+"/", "/"+pattern):
		segments := strings.Split(strings.TrimPrefix(below, "/"), "/")
		n := min(strings.Count(pattern, "/"), len(segments))
		prefix, below = prefix+"/"+strings.Join(segments[:n], "/"), strings.Join(segments[n:], "/")
	}
	// Cleaning also keeps a prefix such as "//example.com" from becoming a link to another host.
	prefix = (&url.URL{Path: path.Clean("/" + prefix)}).EscapedPath()
	return strings.TrimSuffix(prefix, "/"), path.Clean("/" + below)
}

// basePath returns the path to which the links of a page are relative: the company's, or else the board's.
func (rc *requestContext) basePath() string {
	if rc.company.IssuePrefix == "" {
		return rc.prefix + "/"
	}
	return rc.prefix + "/" + companyPath(rc.company)
}

// currentURL returns the URL of the request with some parameters replaced, given as alternating
// names and values. An empty value removes its parameter.
func (rc *requestContext) currentURL(pairs ...string) string {
	query := rc.r.URL.Query()
	for i := 0; i+1 < len(pairs); i += 2 {
		query.Del(pairs[i])
		if pairs[i+1] != "" {
			query.Set(pairs[i], pairs[i+1])
		}
	}
	return rc.prefix + (&url.URL{Path: rc.r.URL.Path, RawQuery: query.Encode()}).String()
}

// localAddress returns the path and query of an address if that is one of the board's, and otherwise "".
func (rc *requestContext) localAddress(address string) string {
	u, err := url.Parse(address)
	if err != nil || u.Host != "" && u.Host != rc.r.Host {
		return ""
	}
	if at := path.Clean("/" + u.EscapedPath()); strings.HasPrefix(at+"/", rc.prefix+"/") && u.Path != "" {
		return (&url.URL{Path: path.Clean("/" + u.Path), RawQuery: u.RawQuery}).String()
	}
	return ""
}

// absoluteURL returns the absolute URL of a path below the board, for a user to share.
func (rc *requestContext) absoluteURL(below string) string {
	scheme := "http://"
	if rc.isHTTPS() {
		scheme = "https://"
	}
	return scheme + rc.r.Host + rc.prefix + below
}

// isHTTPS reports whether the browser uses HTTPS, perhaps to a proxy. It is for writes, which carry an Origin.
func (rc *requestContext) isHTTPS() bool {
	return rc.r.TLS != nil || strings.HasPrefix(rc.r.Header.Get("Origin"), "https://")
}
